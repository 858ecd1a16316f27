#pragma once

// Three ways to a first guess of the angle. They take standardised frames.

#include "tomolith/align/correlate/overlap.hpp"

namespace tomolith {

/// A guess at the motion of one of the images.
struct Guess {
  Index image;
  Match match;
};

/// Half the size, rounded up, with the same middle.
Array<float> halve(const View<const float>& frames);
constexpr Shape halved(Shape shape) { return {shape.z, (shape.y + 1) / 2, (shape.x + 1) / 2}; }
Array<float> gather(const View<const float>& frames, const std::vector<Index>& list);

/// Turns about one point: rings round it are correlated along the angle.
class RingSearch {
 public:
  /// The rings cover `arc`, after which the frames repeat, and count by their length if `mask` is given.
  RingSearch(const View<const float>& reference, const View<const float>& mask, Index batch, Point center,
             double arc, double max_angle);

  std::vector<Match> find(const View<const float>& images) const;
  static Index memory(Shape images, double arc);

 private:
  Array<float> sample(const View<const float>& frames) const;

  Point center_;
  Shape rings_;
  double step_;
  Array<dialect::Float2> directions_;
  OverlapSearch search_;
  OverlapSearch::References reference_;
};

/// Turns of the amplitude spectrum, which a shift leaves alone. It sees fine detail, but cannot tell a half
/// turn.
class SpectrumSearch {
 public:
  SpectrumSearch(const View<const float>& reference, Index batch, double max_angle);

  std::vector<Match> find(const View<const float>& images) const { return rings_.find(amplitudes(images)); }
  static Index memory(Shape images);

 private:
  Array<float> amplitudes(const View<const float>& frames) const;

  Shape padded_;
  Fft fft_;
  RingSearch rings_;
};

/// Every shift at every angle, which only small frames can afford.
class FullSearch {
 public:
  FullSearch(const View<const float>& reference, const View<const float>& mask, Index batch, Point max_shift,
             double max_angle);

  /// For each image, the few angles that score higher than their neighbours and not far below the best.
  std::vector<Guess> find(const View<const float>& images) const;
  static Index memory(Shape images, Point max_shift, double max_angle);

 private:
  std::vector<double> angles_;
  bool wraps_;
  OverlapSearch search_;
  OverlapSearch::References references_;
};

}  // namespace tomolith
