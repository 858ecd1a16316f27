#pragma once

#include <array>

#include "tomolith/core/pose.hpp"
#include "tomolith/core/range.hpp"

namespace tomolith {

/// The index of the middle of so many pixels or voxels.
constexpr double middle_of(Index count) { return static_cast<double>(count - 1) / 2; }

/// The voxels of a volume `(z, y, x)`.
struct Grid {
  Shape shape;
  Vec3 voxel{1, 1, 1};
  Vec3 origin;  ///< The centre of the first voxel.

  /// With its middle at the origin of space.
  static Grid centered(Shape shape, Vec3 voxel = {1, 1, 1});
  /// The same voxels over other closed ranges, which may reach outside this grid.
  Grid part(Range z, Range y, Range x) const;
  Vec3 middle() const;
  /// Of the box that reaches `margin` voxels beyond the outer voxels' centres. Bit 0 of the index chooses the
  /// end in x, bit 1 in y and bit 2 in z.
  std::array<Vec3, 8> corners(double margin = 0.5) const;

  bool operator==(const Grid&) const = default;
};

}  // namespace tomolith
