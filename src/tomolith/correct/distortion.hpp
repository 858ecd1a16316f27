#pragma once

#include <array>

#include "tomolith/compute/array.hpp"

namespace tomolith {

/// Rows and columns of the detector.
using Area = std::array<Range, 2>;

/// A lens's radial distortion, in Discorpy's backward model: what belongs `r` pixels from `(x, y)` was
/// recorded `r * (factors[0] + factors[1] * r + ...)` from there.
struct Distortion {
  double x = 0;
  double y = 0;
  std::vector<double> factors;

  /// Throws unless the recorded radius grows with the true one all over frames of `shape`.
  void require_valid(Shape shape) const;
  /// The recorded pixels of such frames that make those of `area`.
  Area source(const Area& area, Shape shape) const;
};

/// Resamples one area of each frame linearly. What would lie beyond the frame is its edge.
class Undistorter {
 public:
  Undistorter(const Device& device, const Distortion& distortion, const Area& area, const Area& source,
              Shape shape);

  /// From `source`, which holds the pixels that make the area, to the area.
  void run(const View<const float>& in, const View<float>& out) const;

  static constexpr Index floats_per_pixel = 4;

 private:
  Shape source_;
  Array<std::byte> taps_;
};

}  // namespace tomolith
