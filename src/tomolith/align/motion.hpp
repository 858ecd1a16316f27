#pragma once

// Points of an image are (x, y) = (column, row), at the pixels' centres.

#include <optional>
#include <span>

#include "tomolith/compute/array.hpp"

namespace tomolith {

struct Point {
  double x = 0;
  double y = 0;
};

/// `p -> (xx p.x + xy p.y + x, yx p.x + yy p.y + y)`
struct Affine {
  double xx = 1, xy = 0, x = 0;
  double yx = 0, yy = 1, y = 0;

  static Affine shift(double x, double y) { return {1, 0, x, 0, 1, y}; }

  Point operator()(Point p) const { return {xx * p.x + xy * p.y + x, yx * p.x + yy * p.y + y}; }
  /// First `inner`, then this.
  Affine operator*(const Affine& inner) const;
  Affine inverse() const;
  bool operator==(const Affine&) const = default;
};

/// How the content of an image has moved: turned about the image's middle, and then shifted.
struct Motion {
  double x = 0;
  double y = 0;
  double angle = 0;  ///< Radians, from x towards y.

  /// Where a point of the unmoved image now lies, in frames of `shape`.
  Affine map(Shape shape) const;
  /// First `inner`, then this.
  Motion operator*(const Motion& inner) const;
  Motion inverse() const;
};

/// The share of a sample at this distance in a cubic convolution.
double cubic_weight(double distance);

/// `out(p) = in(maps[frame](p))` by cubic convolution, so `Motion::map` undoes a motion. `in` has as many
/// frames as `out`, or one for all. Beyond its edge lies `fill`, or else the nearest pixel.
void resample(const View<const float>& in, std::span<const Affine> maps, const View<float>& out,
              std::optional<float> fill = {});

/// A smooth field for each frame, given at the nodes of a regular mesh of at least 2 x 2.
struct Displacements {
  View<const float> nodes;  ///< For each frame, a plane of x and one of y.
  Affine place;             ///< From a pixel to its place among the nodes. It does not turn.
};

/// `out(p) = in(maps[frame](p + first(p)))`
void resample(const View<const float>& in, std::span<const Affine> maps, const Displacements& first,
              const View<float>& out);

/// 1 where `resample` reads at least `margin` inside frames of `in`, fading to 0 over one pixel. Frames of
/// one row have no margin above or below.
void mark_covered(Shape in, std::span<const Affine> maps, double margin, const View<float>& out);

}  // namespace tomolith
