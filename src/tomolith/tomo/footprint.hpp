#pragma once

// From a geometry whose rays lie in the slices to the gathers that project it.

#include <span>

#include "tomolith/tomo/gather.hpp"
#include "tomolith/tomo/geometry.hpp"

namespace tomolith {

/// A voxel's shadow on the detector, in columns: voxel `(x, y)` falls on `origin + x step_x + y step_y`, and
/// its weight is two boxes convolved, of widths `narrow` and `wide`, with `area` under it.
struct Shadow {
  double origin, step_x, step_y;
  double voxel;  ///< The voxel's side in columns, whatever the angle.
  double narrow = 0, wide = 0, area = 0;

  /// Whether the rays cross each row of the slice, at 45 degrees or less from the y axis.
  bool crosses_rows() const { return std::abs(step_x) >= std::abs(step_y); }
};

/// Where it falls, without its weight. Throws for voxels and volumes out of all proportion to the detector.
Shadow shadow_of(const Grid& grid, const Pose& pose);

/// Throws unless every view's rays and columns are level and all views share their rows.
void require_level(const Geometry& geometry);

/// Throws for a voxel that is too many or too few pixels wide.
void require_voxel_width(double pixels);

/// `A`: one gather for the views that cross the slice's rows, and one for those that cross its columns.
std::vector<GatherPlan> plan_projection(const Geometry& geometry);
/// `A^T`, from the same weights.
GatherPlan plan_adjoint(const Geometry& geometry);
/// The sum of `weights[view]` times each view, interpolated linearly, as filtered back-projection needs it.
GatherPlan plan_interpolation(const Geometry& geometry, std::span<const double> weights);

std::vector<GatherPlan> plan_interpolation_adjoint(const Geometry& geometry, std::span<const double> weights);

/// The circle of `radius` round the axis, in the voxels of `grid`.
dialect::Field field_of(const Grid& grid, double radius);

}  // namespace tomolith
