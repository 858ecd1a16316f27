#include "tomolith/tomo/footprint.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

using dialect::Footprint;

/// Voxels may be this many times larger or smaller than pixels.
constexpr double widest_ratio = 256;
/// With that ratio, positions along a line stay within 32 bits.
constexpr double farthest_column = 1 << 20;

/// Joseph's weights (1982) where voxels are at least pixels. For smaller voxels one box widens towards the
/// pixel, so that no voxel slips between the rays. The other stays one voxel step, so a uniform line sums
/// exactly.
Shadow ray_shadow(const Grid& grid, const Pose& pose) {
  Shadow shadow = shadow_of(grid, pose);
  shadow.narrow = std::max(std::abs(shadow.step_x), std::abs(shadow.step_y));
  shadow.wide = shadow.narrow + std::max(0.0, 1 - shadow.voxel);
  shadow.area = grid.voxel.x * grid.voxel.y / pose.pitch();
  return shadow;
}

Shadow linear_shadow(const Grid& grid, const Pose& pose, double weight) {
  Shadow shadow = shadow_of(grid, pose);
  shadow.narrow = 1;
  shadow.wide = std::max(1.0, shadow.voxel);  // A large voxel takes the mean over its width.
  shadow.area = weight;
  return shadow;
}

Index to_fixed(double value) { return std::llround(value * 0x1p32); }

/// `sample` is the width of one input sample in detector columns.
Footprint footprint(const Shadow& shadow, double origin, double step, double line_step, double sample,
                    Index view) {
  return {to_fixed(origin),
          to_fixed(step),
          to_fixed(line_step),
          static_cast<float>((shadow.narrow + shadow.wide) / 2 / sample),
          static_cast<float>(sample / shadow.narrow),
          static_cast<float>(shadow.area / shadow.wide),
          static_cast<int>(view)};
}

void add(GatherPlan& plan, const Footprint& f) {
  plan.footprints.push_back(f);
  plan.gather.taps = std::max(plan.gather.taps, static_cast<int>(std::ceil(2 * f.reach)));
}

template <class ShadowOf>
GatherPlan plan_back(const Geometry& geometry, ShadowOf shadow_in) {
  const Shape volume = geometry.volume().shape;
  const Shape data = geometry.projection_shape();
  GatherPlan plan{{.in_term = volume.z * data.x,
                   .in_slice = data.x,
                   .in_sample = 1,
                   .out_row = volume.x,
                   .out_slice = volume.frame_size(),
                   .rows = static_cast<int>(volume.y),
                   .columns = static_cast<int>(volume.x),
                   .slices = static_cast<int>(volume.z),
                   .terms = static_cast<int>(data.z),
                   .samples = static_cast<int>(data.x)}};
  for (Index view = 0; view < data.z; ++view) {
    const Shadow shadow = shadow_in(view);
    add(plan, footprint(shadow, shadow.origin, shadow.step_x, shadow.step_y, 1, view));
  }
  return plan;
}

template <class ShadowOf>
std::vector<GatherPlan> plan_forward(const Geometry& geometry, ShadowOf shadow_in) {
  const Shape volume = geometry.volume().shape;
  const Shape data = geometry.projection_shape();
  std::vector<GatherPlan> plans(2, {{.in_term = volume.x,
                                     .in_slice = volume.frame_size(),
                                     .in_sample = 1,
                                     .out_row = volume.z * data.x,
                                     .out_slice = data.x,
                                     .columns = static_cast<int>(data.x),
                                     .slices = static_cast<int>(volume.z),
                                     .terms = static_cast<int>(volume.y),
                                     .samples = static_cast<int>(volume.x),
                                     .forward = 1}});
  std::swap(plans[1].gather.in_term, plans[1].gather.in_sample);
  std::swap(plans[1].gather.terms, plans[1].gather.samples);
  for (Index view = 0; view < data.z; ++view) {
    const Shadow shadow = shadow_in(view);
    const bool by_rows = shadow.crosses_rows();
    const double along = by_rows ? shadow.step_x : shadow.step_y;
    const double between = by_rows ? shadow.step_y : shadow.step_x;
    add(plans[by_rows ? 0 : 1],
        footprint(shadow, -shadow.origin / along, 1 / along, -between / along, std::abs(along), view));
  }
  std::erase_if(plans, [](const GatherPlan& plan) { return plan.footprints.empty(); });
  for (GatherPlan& plan : plans) {
    // Neighbouring rows then read nearly the same samples.
    std::ranges::stable_sort(plan.footprints, {},
                             [](const Footprint& f) { return std::pair(f.step > 0, f.line_step); });
    plan.gather.rows = static_cast<int>(plan.footprints.size());
  }
  return plans;
}

}  // namespace

Shadow shadow_of(const Grid& grid, const Pose& pose) {
  const double origin = pose.column_of(grid.origin);
  Pose direction = pose;
  direction.detector = {};
  Shadow shadow{origin, direction.column_of({grid.voxel.x, 0, 0}), direction.column_of({0, grid.voxel.y, 0}),
                0};
  shadow.voxel = std::hypot(shadow.step_x, shadow.step_y);
  require_voxel_width(shadow.voxel);
  if (std::abs(origin) + std::abs(shadow.step_x) * grid.shape.x + std::abs(shadow.step_y) * grid.shape.y >
      farthest_column) {
    throw InputError(
        fmt::format("the volume reaches over {} columns from the detector; check the center and the sizes",
                    farthest_column));
  }
  return shadow;
}

void require_voxel_width(double pixels) {
  if (std::isnan(pixels) || pixels > widest_ratio || pixels < 1 / widest_ratio) {
    throw InputError(
        fmt::format("a voxel is {:.3g} pixels wide, outside 1/{} to {}; check the voxel and pixel sizes",
                    pixels, widest_ratio, widest_ratio));
  }
}

void require_level(const Geometry& geometry) {
  const Pose& first = geometry.views().front();
  const double small = 1e-9 * std::abs(first.row.z);
  for (const Pose& pose : geometry.views()) {
    const double tilt = std::abs(pose.ray.z) / std::hypot(pose.ray.x, pose.ray.y) * std::abs(first.row.z);
    if (!(std::max({tilt, std::abs(pose.column.z), std::abs(pose.row.x), std::abs(pose.row.y),
                    std::abs(pose.row.z - first.row.z), std::abs(pose.detector.z - first.detector.z)}) <
          small)) {
      throw InputError(
          fmt::format("view {} is tilted or shifted along the axis; rays and columns must be level, with the "
                      "same rows in every view",
                      &pose - &first));
    }
  }
}

std::vector<GatherPlan> plan_projection(const Geometry& geometry) {
  return plan_forward(geometry,
                      [&](Index view) { return ray_shadow(geometry.volume(), geometry.views()[view]); });
}

GatherPlan plan_adjoint(const Geometry& geometry) {
  return plan_back(geometry,
                   [&](Index view) { return ray_shadow(geometry.volume(), geometry.views()[view]); });
}

GatherPlan plan_interpolation(const Geometry& geometry, std::span<const double> weights) {
  return plan_back(geometry, [&](Index view) {
    return linear_shadow(geometry.volume(), geometry.views()[view], weights[view]);
  });
}

std::vector<GatherPlan> plan_interpolation_adjoint(const Geometry& geometry,
                                                   std::span<const double> weights) {
  return plan_forward(geometry, [&](Index view) {
    return linear_shadow(geometry.volume(), geometry.views()[view], weights[view]);
  });
}

dialect::Field field_of(const Grid& grid, double radius) {
  return {static_cast<float>(-grid.origin.x / grid.voxel.x),
          static_cast<float>(-grid.origin.y / grid.voxel.y), static_cast<float>(grid.voxel.x / radius),
          static_cast<float>(grid.voxel.y / radius)};
}

}  // namespace tomolith
