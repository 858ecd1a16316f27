#pragma once

#include <span>
#include <vector>

#include "tomolith/align/center/profiles.hpp"
#include "tomolith/compute/fft.hpp"

namespace tomolith::align {

using Spectrum = std::vector<Complex>;

/// Fourier transforms of profiles, padded so that a convolution of two does not wrap.
class Transform {
 public:
  Transform(const Device& device, Index columns);

  const Device& device() const { return device_; }
  Index columns() const { return columns_; }
  Index size() const { return shape_.x; }

  Spectrum forward(std::span<const float> profile) const;
  /// The first `count` values.
  Profile inverse(Spectrum spectrum, Index count) const;
  /// The sum over `u` of `a[u] b[t - u]`, for every `t` at which they overlap.
  Profile convolve(std::span<const float> a, std::span<const float> b) const;

 private:
  Device device_;
  Index columns_;
  Shape shape_;
  Fft fft_;
};

/// The details of one size: a profile's second derivative after a Gaussian blur. That is blind to a level or
/// tilted background, and symmetric, so mirror images stay mirror images.
class Octave {
 public:
  /// `blur` is the Gaussian's standard deviation, in columns.
  Octave(const Transform& transform, double blur);

  /// From the finest details that sampling leaves intact to the coarsest that the detector holds.
  static std::vector<Octave> all(const Transform& transform);

  const Transform& transform() const { return *transform_; }
  double blur() const { return blur_; }
  /// Columns for each independent value.
  double grain() const;
  /// From 0 at the detector's edges, where details depend on what was not seen, to 1 inside.
  double weight(double column) const;
  Profile weights() const;

  Profiles details(Profiles profiles) const;

 private:
  void remove_background(Profile& profile) const;

  const Transform* transform_;
  double blur_;
  std::vector<float> response_;
};

}  // namespace tomolith::align
