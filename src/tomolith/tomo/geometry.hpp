#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tomolith/core/grid.hpp"

namespace tomolith {

struct Detector {
  Index rows = 1;
  Index columns = 1;
  double pixel_size = 1;
  std::optional<double> center;  ///< The column of the rotation axis. The default is the middle.
};

/// The views of a scanner that turns about the z axis. Throws for values that no scanner has.
std::vector<Pose> orbit_poses(std::span<const double> angles, const Detector& detector, const Setup& setup);

/// A value that says where the rays and the voxels are.
class Geometry {
 public:
  /// Limits far above real scans, which keep positions exact and sizes within 32 bits for each axis.
  static constexpr Index most_views = 1'000'000;
  static constexpr Index longest_side = 131'072;

  /// Refuses only what no part of a scan can have, such as a degenerate pose; see `check`. All views have a
  /// source, or none. Where a view with a source has a `ray` of 0, it is aimed at the detector's middle.
  Geometry(Grid volume, Index rows, Index columns, std::vector<Pose> views);

  /// In view `a`, a point falls on column `center + x cos(a) - y sin(a)`. The volume is `default_volume()`.
  static Geometry parallel(std::span<const double> angles, const Detector& detector);

  // These are checked, and their volume is `default_volume()` unless one is given.
  /// Cone beam or, with one row, fan beam. The source is at `source_axis_distance * (sin a, cos a, 0)`.
  static Geometry cone(std::span<const double> angles, const Detector& detector, double source_axis_distance,
                       double source_detector_distance);
  /// Parallel or cone beam on a circle or a helix, laminography, and turned detectors.
  static Geometry orbit(std::span<const double> angles, const Detector& detector, const Setup& setup,
                        const std::optional<Grid>& volume = {});
  /// Free poses.
  static Geometry from_poses(Index rows, Index columns, std::vector<Pose> views,
                             const std::optional<Grid>& volume = {});

  /// For a whole scan: throws if any of the volume is not in front of a source, or if no ray through the
  /// volume reaches the detector.
  void check() const;

  const Grid& volume() const { return volume_; }
  const std::vector<Pose>& views() const { return views_; }
  Shape projection_shape() const { return {std::ssize(views_), rows_, columns_}; }
  std::vector<double> angles() const;
  bool is_cone() const { return views_.front().source.has_value(); }
  /// Whether the beam is parallel, rays and columns are level, and all views share their rows. Slices are
  /// then apart, and all have the same weights.
  bool is_level_parallel() const;

  /// The radius of the cylinder that the detector's farther edge sweeps, in the row of the pivot.
  double field_radius() const;
  /// A slice for each row and a voxel for each column, round the axis and as large as they are there. For a
  /// full turn with the axis over a tenth of the width off the middle, it is as wide as all that was seen.
  /// For a helix it is as long as the way of the middle row.
  Grid default_volume() const;

  // What `part` can reach with a footprint of 2 voxels and 2 pixels to each side. Either may be empty.
  /// The closed range of rows, over all views.
  Range rows_reached(const Grid& part) const;
  /// The views, in their order.
  std::vector<Index> views_reached(const Grid& part) const;

  // These leave the rest as it is, so a point keeps its place.
  Geometry with_volume(const Grid& volume) const { return {volume, rows_, columns_, views_}; }
  Geometry take_views(std::span<const Index> views) const;
  Geometry crop(Range rows, Range columns) const;
  /// Joins pixels from the first on, and drops those left over.
  Geometry bin(Index rows, Index columns) const;

  /// For views whose content has moved by so many columns and rows each. An empty list moves none.
  Geometry shift_content(std::span<const double> columns, std::span<const double> rows = {}) const;
  /// The mirror image: columns run the other way, and the axis keeps its place in every row.
  Geometry flip_columns() const;
  // Only for a level parallel beam.
  /// Where rows are slices: the same rays and voxels for `count` slices.
  Geometry with_slices(Index count) const;
  /// The same volume, seen by one detector row for each of its slices.
  Geometry with_rows_on_slices() const;

  bool operator==(const Geometry&) const = default;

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
