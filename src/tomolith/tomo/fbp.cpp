#include "tomolith/tomo/fbp.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/tomo/angles.hpp"
#include "tomolith/tomo/footprint.hpp"
#include "tomolith/tomo/row_map.hpp"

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

std::vector<double> view_weights(const Geometry& geometry) {
  // Opposite views see the same rays and share an interval, unless the filter has shared the rays out itself.
  std::vector<double> weights =
      angle_weights(geometry.angles(), (offset_overlap(geometry) != 0 ? 2 : 1) * std::numbers::pi);
  for (std::size_t view = 0; view < weights.size(); ++view) weights[view] /= geometry.views()[view].pitch();
  return weights;
}

}  // namespace

void FbpOptions::declare(Options& options) {
  FilterOptions::declare(options);
  options.group("Method");
  declare_precision(options, precision);
  options.group("Output");
  options.add("no-mask", no_mask, codec::flag(),
              "Keep the values outside the cylinder that the detector's farther edge sweeps");
}

struct Fbp::Parts {
  void require_fit(const View<const float>& projections, const View<const float>& volume) const {
    require_shape("the projections", projections.shape(), geometry.projection_shape());
    require_shape("the volume", volume.shape(), geometry.volume().shape);
    require_device(projections.device(), device);
    require_device(volume.device(), device);
  }

  Device device;
  Geometry geometry;
  Geometry widened;
  Precision precision;
  ViewFilter filter;
  std::unique_ptr<Gatherer> back;
  std::optional<dialect::Field> field;
  std::optional<RowMap> from_rows;
  Array<float> sinograms;
  Array<float> filtered;
  Array<std::byte> workspace;
  // Made when the adjoint is first used.
  std::vector<std::unique_ptr<Gatherer>> forward;
  std::optional<RowMap> to_rows;
  Array<float> masked;
};

Fbp::Fbp(const Device& device, const Geometry& geometry, const FbpOptions& options) {
  require_level(geometry);
  const Geometry slices = geometry.with_rows_on_slices();
  const double radius = radius_of(geometry, options);
  const Geometry widened = ViewFilter::widened(slices, radius);
  // NOLINTNEXTLINE(modernize-make-unique): an aggregate.
  parts_.reset(new Parts{device, geometry, widened, options.precision, {device, slices, radius, options}});
  GatherPlan plan = plan_interpolation(widened, view_weights(geometry));
  if (!options.no_mask) parts_->field = plan.gather.field = field_of(geometry.volume(), radius);
  parts_->back = make_gatherer(device, plan, options.precision);
  parts_->filtered = Array<float>(device, widened.projection_shape());
  if (!rows_are_slices(geometry)) {
    parts_->from_rows.emplace(device, geometry, RowModel::interpolation, RowMap::To::slices);
    parts_->sinograms = Array<float>(device, slices.projection_shape());
  }
}

Fbp::Fbp(Fbp&&) noexcept = default;
Fbp::~Fbp() = default;

void Fbp::run(const View<const float>& projections, const View<float>& volume) const {
  Parts& parts = *parts_;
  parts.require_fit(projections, volume);
  if (parts.from_rows) parts.from_rows->run(projections, parts.sinograms);
  parts.filter.run(parts.from_rows ? parts.sinograms : projections, parts.filtered);
  parts.back->run(parts.filtered, volume, parts.workspace);
  if (parts.field) launch(parts.device, kernels::clear_outside, volume.shape(), volume, *parts.field);
}

void Fbp::run_adjoint(const View<const float>& volume, const View<float>& projections) const {
  Parts& parts = *parts_;
  parts.require_fit(projections, volume);
  if (parts.forward.empty()) {
    if (parts.from_rows)
      parts.to_rows.emplace(parts.device, parts.geometry, RowModel::interpolation, RowMap::To::rows);
    std::vector<std::unique_ptr<Gatherer>> forward;
    for (const GatherPlan& plan : plan_interpolation_adjoint(parts.widened, view_weights(parts.geometry))) {
      forward.push_back(make_gatherer(parts.device, plan, parts.precision));
    }
    parts.forward = std::move(forward);
  }
  const View<float> masked = parts.masked.reserve(parts.device, volume.shape());
  copy(volume, masked);
  if (parts.field) launch(parts.device, kernels::clear_outside, masked.shape(), masked, *parts.field);
  for (const auto& gatherer : parts.forward) gatherer->run(masked, parts.filtered, parts.workspace);
  parts.filter.run_adjoint(parts.filtered, parts.to_rows ? parts.sinograms : projections);
  if (parts.to_rows) parts.to_rows->run(parts.sinograms, projections);
}

Index Fbp::memory(const Device& device, const Geometry& geometry, const FbpOptions& options) {
  const Geometry slices = geometry.with_rows_on_slices();
  const double radius = radius_of(geometry, options);
  const Shape filtered = ViewFilter::widened(slices, radius).projection_shape();
  const Index floats = filtered.size() + (rows_are_slices(geometry) ? 0 : slices.projection_shape().size());
  return floats * Index{sizeof(float)} + gather_workspace_bytes(device, filtered.y, filtered.z * filtered.x) +
         ViewFilter::memory(device, slices, radius);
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
