#include "tomolith/tomo/fbp.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/tomo/fbp/method.hpp"
#include "tomolith/tomo/field.kernel.hpp"
#include "tomolith/tomo/footprint.hpp"
#include "tomolith/tomo/padding.hpp"

namespace tomolith {
namespace {

/// How far from the axis voxels are computed.
double radius_of(const Geometry& geometry, const FbpOptions& options) {
  if (!options.no_mask) return geometry.field_radius();
  const Grid& grid = geometry.volume();
  const auto farthest = [](double origin, double voxel, Index count) {
    return std::max(-origin, origin + voxel * (count - 1)) + voxel;
  };
  return std::max(geometry.field_radius(), std::hypot(farthest(grid.origin.x, grid.voxel.x, grid.shape.x),
                                                      farthest(grid.origin.y, grid.voxel.y, grid.shape.y)));
}

analytic::Task task_of(const Geometry& geometry, const FbpOptions& options) {
  validated(Both<FilterOptions, PaddingOption>{options, {options.padding}});
  const double radius = radius_of(geometry, options);
  return {geometry, options, radius,
          options.no_mask ? dialect::Field{} : field_of(geometry.volume(), radius)};
}

std::unique_ptr<analytic::Plan> plan_for(const analytic::Task& task) {
  if (task.geometry.is_level_parallel()) return plan_level(task);
  if (task.options.gridding) {
    throw InputError(fmt::format(
        "--method fourier needs a level parallel beam, but this scan has {}; use --method fbp or an "
        "iterative method",
        task.geometry.is_cone() ? "a fan or cone beam"
                                : "tilted rays, a turned detector or views that move along the axis"));
  }
  if (auto plan = plan_helix(task)) return plan;
  return plan_circle(task);
}

}  // namespace

void FbpOptions::declare(Options& options) {
  FilterOptions::declare(options);
  options.group("Method");
  declare_precision(options, precision);
  declare_padding(options, padding);
  options.group("Output");
  options.add("no-mask", no_mask, codec::flag(),
              "Keep the values outside the cylinder that the detector's farther edge sweeps");
}

struct Fbp::Parts {
  void require_fit(const View<const float>& projections, Index views, const View<const float>& volume) const {
    require_shape("the projections", projections.shape(), {views, data_shape.y, data_shape.x});
    require_shape("the volume", volume.shape(), volume_shape);
    require_device(projections.device(), device);
    require_device(volume.device(), device);
  }

  void mask(const View<float>& volume) const {
    if (field) launch(device, kernels::clear_outside, volume.shape(), volume, *field);
  }

  Device device;
  Shape data_shape;
  Shape volume_shape;
  std::optional<dialect::Field> field;
  std::unique_ptr<analytic::Method> method;
  Array<float> masked;  ///< For the adjoint.
};

Fbp::Fbp(const Device& device, const Geometry& geometry, const FbpOptions& options) {
  const analytic::Task task = task_of(geometry, options);
  // NOLINTNEXTLINE(modernize-make-unique): an aggregate.
  parts_.reset(new Parts{device, geometry.projection_shape(), geometry.volume().shape,
                         options.no_mask ? std::nullopt : std::optional(task.field),
                         plan_for(task)->make(device)});
}

Fbp::Fbp(Fbp&&) noexcept = default;
Fbp::~Fbp() = default;

void Fbp::run(const View<const float>& projections, const View<float>& volume) const {
  parts_->require_fit(projections, parts_->data_shape.z, volume);
  parts_->method->run(projections, volume);
  parts_->mask(volume);
}

void Fbp::add(Range views, const View<const float>& projections, const View<float>& volume) const {
  views = views.within(parts_->data_shape.z, "views");
  if (views.step != 1)
    throw InputError("views " + to_string(views) + " are not neighbours, so they cannot be added at once");
  parts_->require_fit(projections, views.size(), volume);
  parts_->method->add(views.begin, projections, volume);
  parts_->mask(volume);
}

void Fbp::run_adjoint(const View<const float>& volume, const View<float>& projections) const {
  parts_->require_fit(projections, parts_->data_shape.z, volume);
  const View<float> masked = parts_->masked.reserve(parts_->device, volume.shape());
  copy(volume, masked);
  parts_->mask(masked);
  parts_->method->run_adjoint(masked, projections);
}

std::string Fbp::weighting(const Geometry& geometry, const FbpOptions& options) {
  return plan_for(task_of(geometry, options))->weighting();
}

bool Fbp::adds_views(const Geometry& geometry) { return plan_for(task_of(geometry, {}))->adds_views(); }

Range Fbp::rows_needed(const Geometry& geometry, const Grid& part) {
  return plan_for(task_of(geometry, {}))->rows_needed(part);
}

Range Fbp::views_needed(const Geometry& geometry, const Grid& part) {
  return plan_for(task_of(geometry, {}))->views_needed(part);
}

Index Fbp::memory(const Device& device, const Geometry& geometry, const FbpOptions& options) {
  return plan_for(task_of(geometry, options))->memory(device);
}

Array<float> fbp(const View<const float>& projections, const Geometry& geometry, const FbpOptions& options) {
  Array<float> volume(projections.device(), geometry.volume().shape);
  Fbp(projections.device(), geometry, options).run(projections, volume);
  return volume;
}

void mask_cylinder(const View<float>& volume, const Grid& grid, double radius) {
  launch(volume.device(), kernels::clear_outside, volume.shape(), volume, field_of(grid, radius));
}

}  // namespace tomolith
