#pragma once

#include <memory>

#include "tomolith/align/match.hpp"

namespace tomolith {

enum class Freedom { shift, rotation, both };

struct AlignerOptions {
  Freedom motion = Freedom::both;
  std::optional<double> max_shift;  ///< Along each axis. The default is just under a quarter of that side.
  std::optional<double> max_angle;  ///< Either way, in radians. The default is any angle.

  void declare(Options& options);
};

/// Holds one reference on its device, and finds how images have moved against it, to a fraction of a pixel.
class Aligner {
 public:
  /// Plans for `batch` images at a time, though `find` takes any count. Only those pixels of the reference
  /// count where `mask`, if it is given, is not 0.
  Aligner(const View<const float>& reference, Index batch, const AlignerOptions& options = {},
          const View<const float>& mask = {});

  const Device& device() const;

  /// The uncertainty is infinite where the match cannot be trusted. An image that matches no better than
  /// noise gets no motion, and one that is not finite also scores NaN.
  std::vector<Match> find(const View<const float>& images) const;

  /// The most bytes that one of these needs for a batch of `images`, beside its arguments.
  static Index memory(Shape images, const AlignerOptions& options);

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// Moves each image back onto the reference. Beyond its edge lies `fill`, or else the nearest pixel.
void undo_motions(const View<const float>& images, std::span<const Match> matches, const View<float>& aligned,
                  std::optional<float> fill = {});

/// The mean of aligned images that come in batches, summed in double.
class Average {
 public:
  Average(const Device& device, Shape frame);

  /// Leaves out the images that score NaN.
  void add(const View<const float>& aligned, std::span<const Match> matches);
  void write(const View<float>& mean) const;

 private:
  Array<double> sums_;
  Index count_ = 0;
};

}  // namespace tomolith
