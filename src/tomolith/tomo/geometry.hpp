#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tomolith/core/range.hpp"

namespace tomolith {

struct Vec3 {
  double x = 0;
  double y = 0;
  double z = 0;

  friend Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
  friend Vec3 operator*(double factor, Vec3 a) { return {factor * a.x, factor * a.y, factor * a.z}; }
  bool operator==(const Vec3&) const = default;
};

/// One view. Lengths are millimetres, or pixels where no size is known. The rotation axis is the z axis.
struct Pose {
  Vec3 ray;       ///< The direction of the beam.
  Vec3 detector;  ///< The centre of the pixel in row 0 and column 0.
  Vec3 column;    ///< From one column to the next.
  Vec3 row;       ///< From one row to the next.

  /// The rotation, in radians, of the standard view with this ray.
  double angle() const;
  /// The column that `point` falls on.
  double column_of(Vec3 point) const;
  /// The distance between the rays of neighbouring columns.
  double pitch() const;
};

/// The voxels of a volume `(z, y, x)`.
struct Grid {
  Shape shape;
  Vec3 voxel{1, 1, 1};
  Vec3 origin;  ///< The centre of the first voxel.

  /// With its middle at the origin of space.
  static Grid centered(Shape shape, Vec3 voxel = {1, 1, 1});
  /// The same voxels over other closed ranges, which may reach outside this grid.
  Grid part(Range z, Range y, Range x) const;
};

struct Detector {
  Index rows = 1;
  Index columns = 1;
  double pixel_size = 1;
  std::optional<double> center;  ///< The column of the rotation axis. The default is the middle.
};

/// A value that says where the rays and the voxels are.
class Geometry {
 public:
  /// Limits far above real scans, which keep positions exact and sizes within 32 bits for each axis.
  static constexpr Index most_views = 1'000'000;
  static constexpr Index longest_side = 131'072;

  Geometry(Grid volume, Index rows, Index columns, std::vector<Pose> views);

  /// In view `a`, a point falls on column `center + x cos(a) - y sin(a)`. The volume is `default_volume()`.
  static Geometry parallel(std::span<const double> angles, const Detector& detector);

  const Grid& volume() const { return volume_; }
  const std::vector<Pose>& views() const { return views_; }
  Shape projection_shape() const { return {std::ssize(views_), rows_, columns_}; }
  std::vector<double> angles() const;

  /// The radius of the cylinder that the detector's farther edge sweeps.
  double field_radius() const;
  /// A slice for each row and a voxel for each column, round the axis. For a full turn with the axis over a
  /// tenth of the width off the middle, it is as wide as all that was seen.
  Grid default_volume() const;

  // These leave the rest as it is, so a point keeps its place.
  Geometry with_volume(const Grid& volume) const { return {volume, rows_, columns_, views_}; }
  Geometry take_views(std::span<const Index> views) const;
  Geometry crop(Range rows, Range columns) const;
  /// Joins pixels from the first on, and drops those left over.
  Geometry bin(Index rows, Index columns) const;

  /// For views whose content has moved by so many columns and rows each. An empty list moves none.
  Geometry shift_content(std::span<const double> columns, std::span<const double> rows = {}) const;
  /// The mirror image: columns run the other way, and the axis keeps its column.
  Geometry flip_columns() const;
  /// Where rows are slices: the same rays and voxels for `count` slices.
  Geometry with_slices(Index count) const;
  /// The same volume, seen by one detector row for each of its slices.
  Geometry with_rows_on_slices() const;

 private:
  template <class Change>
  Geometry changed(Index rows, Index columns, Change change) const;

  Grid volume_;
  Index rows_;
  Index columns_;
  std::vector<Pose> views_;
};

/// How much of a slab that is `thickness` deep along y the rays cross, along x. At most three fields.
double slab_width(const Geometry& geometry, double thickness);

}  // namespace tomolith
