#include "tomolith/tasks/recon_slabs.hpp"

#include <algorithm>
#include <cmath>

#include "tomolith/compute/elementwise.hpp"
#include "tomolith/correct/flat_field.hpp"
#include "tomolith/linalg/map.hpp"
#include "tomolith/tasks/recon_slabs.kernel.hpp"
#include "tomolith/tomo/gather.hpp"
#include "tomolith/tomo/geometry_reach.hpp"
#include "tomolith/tomo/row_map.hpp"

namespace tomolith {
namespace {

Index reading_memory(const ReconPlan& plan, const Sinograms& sinograms, const Geometry& slab) {
  const Index slices = slab.volume().shape.z;
  if (rows_are_slices(plan.geometry)) return sinograms.memory(plan.selection, slices);
  const double rows_per_slice = std::abs(slab.volume().voxel.z / plan.geometry.views().front().row.z);
  const Index rows = std::min<Index>(plan.selection.shape().y, std::ceil(slices * rows_per_slice) + 3);
  return sinograms.memory(plan.selection, rows) + slab.projection_shape().size() * Index{sizeof(float)};
}

}  // namespace

SinogramSlabs::SinogramSlabs(const ReconPlan& plan, std::span<const Device> devices, const Memory& more,
                             Monitor& monitor)
    : plan_(plan),
      sinograms_(plan.sinograms.staged(plan.selection, rows_seeing_volume(plan.geometry), false, devices[0],
                                       plan.options.resources, repairs_, monitor)),
      height_(plan.geometry.volume().shape.z) {
  const Index slices = height_;
  const Index sharers = std::ssize(devices);
  for (const Device& device : devices) {
    // Sharing by speed takes many slabs.
    const Index most =
        std::min(best_slice_count(device), sharers > 1 ? divide_up(slices, 8 * sharers) : slices);
    height_ =
        std::min(height_, plan.options.resources.piece_size(device, slices, most, "slice", [&](Index count) {
          const Geometry slab = plan.geometry.with_slices(count);
          return sharers * (reading_memory(plan, sinograms_, slab) + more(device, slab));
        }));
  }
  for (Index first = 0; first < slices; first += height_) rows_.push_back(rows_seeing_volume(slab_at(first)));
  shares_.emplace(std::ssize(rows_), devices.size());
}

Geometry SinogramSlabs::slab_at(Index first) const {
  const Grid& grid = plan_.geometry.volume();
  return plan_.geometry.with_volume(
      grid.part({first, std::min(first + height_, grid.shape.z)}, {0, grid.shape.y}, {0, grid.shape.x}));
}

std::optional<Index> SinogramSlabs::first_slice(std::size_t worker, Index i) {
  const std::optional<Index> slab = shares_->piece(worker, i);
  return slab ? std::optional(*slab * height_) : std::nullopt;
}

Graph::Node SinogramSlabs::add_to(Graph& graph, std::size_t worker, std::string name, Use use) {
  const auto rows = [this, worker](Index i) {
    const std::optional<Index> first = first_slice(worker, i);
    return first ? std::optional(Sinograms::Piece{rows_[*first / height_]}) : std::nullopt;
  };
  const auto task = [this, worker, use = std::move(use)](Ports& ports) {
    Array<float> resampled;
    for (Index i = 0; const Slab* slab = ports.pull(); ++i) {
      const Index first = *first_slice(worker, i);
      const Geometry geometry = slab_at(first).crop(rows_[first / height_], {});
      const Geometry slices = geometry.with_rows_on_slices();
      View<float> sinograms = slab->floats().on(ports.device());
      if (!rows_are_slices(geometry)) {
        sinograms = resampled.reserve(ports.device(), slices.projection_shape());
        RowMap(ports.device(), geometry, RowModel::interpolation, RowMap::To::slices)
            .run(slab->floats(), sinograms);
      }
      use(ports, first, slices, sinograms);
      shares_->finish(worker);
    }
  };
  return graph.add(std::move(name), task, {sinograms_.add_to(graph, plan_.selection, rows, repairs_)});
}

Domain::Domain(const Geometry& wanted, const ReconPlan& plan) : geometry(wanted) {
  const Grid& grid = wanted.volume();
  const Grid usual = plan.frame ? *plan.frame : wanted.default_volume();
  // The centres of the outer voxels.
  Vec3 low = usual.corners(0)[0];
  Vec3 high = usual.corners(0)[7];
  if (const std::optional<Index> thickness = plan.options.slab.thickness) {
    const double depth = *thickness * (plan.frame ? usual.voxel.x : plan.pixel_size());
    high.x = (slab_width(wanted, depth) - grid.voxel.x) / 2;
    high.y = (depth - grid.voxel.y) / 2;
    low.x = -high.x, low.y = -high.y;
  }
  if (const std::optional<double> padding = plan.options.fbp.padding) {
    // What lies outside the field then has voxels of its own, and is not heaped on the rim.
    const double margin = *padding * wanted.projection_shape().x * wanted.views().front().pitch();
    const Vec3 more{margin, plan.options.slab.thickness ? 0 : margin, 0};
    low = low - more, high = high + more;
  }
  const auto span = [](double from, double to, double origin, double side, Index count) {
    return Range{std::min<Index>(0, std::llround((from - origin) / side)),
                 std::max<Index>(count, std::llround((to - origin) / side) + 1)};
  };
  const Range y = span(low.y, high.y, grid.origin.y, grid.voxel.y, grid.shape.y);
  const Range x = span(low.x, high.x, grid.origin.x, grid.voxel.x, grid.shape.x);
  Range z{0, grid.shape.z};
  const bool is_level = wanted.is_level_parallel();
  if (!is_level) {
    // A sample may be longer than the usual volume, unless that was given or the sample is a plate.
    const Metadata& scan = plan.sinograms.scan().metadata;
    const double more = scan.volume || scan.setup.lamino_angle.value_or(0) != 0 ? 0 : high.z - low.z;
    const auto [bottom, top] = heights_crossed(wanted, std::max({-low.x, -low.y, high.x, high.y}));
    const double rounding = 0.499 * grid.voxel.z;
    z = span(std::max(bottom - rounding, low.z - more), std::min(top + rounding, high.z + more),
             grid.origin.z, grid.voxel.z, grid.shape.z);
  }
  geometry = wanted.with_volume(grid.part(z, y, x));
  if (is_level) {
    geometry = geometry.with_rows_on_slices();
  } else {
    geometry.check();
  }
  corner = {-z.begin, -y.begin, -x.begin};
}

void Domain::cut(const View<const float>& solved, const View<float>& wanted, const ReconPlan& plan) const {
  copy_box(solved, {0, corner.y, corner.x}, wanted, {}, wanted.shape());
  if (!plan.options.fbp.no_mask) mask_field(wanted, plan.geometry);
}

Vector<float> prepare_data(const ReconPlan& plan, const Vector<float>& b, Monitor& monitor) {
  if (plan.options.method == Method::mlem && needs_logarithm(*plan.sinograms.scan().metadata.values)) {
    monitor.note("counts above the flat are noise, and give MLEM an attenuation of 0");
    map(kernels::clamp_at_zero, b);
  }
  if (!plan.options.statistical_weights) return {};
  const Vector<float> weights = b.like();
  map(kernels::transmission_of, weights, b);
  return weights;
}

}  // namespace tomolith
