#include "tomolith/tasks/recon_cone.hpp"

#include <algorithm>

#include "tomolith/compute/elementwise.hpp"
#include "tomolith/tomo/gather.hpp"

namespace tomolith {
namespace {

/// Each run passes once over the slab and reads the flats, which so many views outweigh.
constexpr Index longest_run = 256;
/// Slabs share rows, which many thin ones would read many times. A few let writing overlap the rest.
constexpr Index fewest_slabs = 4;

Range all_rows(const Geometry& geometry) {
  const Range rows = Fbp::rows_needed(geometry, geometry.volume());
  return rows.size() > 0 ? rows : Range{0, 1};
}

}  // namespace

ConeSlabs::ConeSlabs(const ReconPlan& plan, std::span<const Device> devices, Monitor& monitor)
    : plan_(plan),
      rows_(all_rows(plan.geometry)),
      sinograms_(plan.sinograms.staged(plan.selection, rows_, true, devices[0], plan.options.resources,
                                       repairs_, monitor)),
      height_(plan.geometry.volume().shape.z) {
  const ResourceOptions& resources = plan.options.resources;
  const Index slices = height_;
  const Index views = plan.geometry.projection_shape().z;
  const Index sharers = std::ssize(devices);
  for (const Device& device : devices) {
    const Index most = sharers > 1 ? divide_up(slices, fewest_slabs * sharers)
                                   : std::max(best_slice_count(device), divide_up(slices, fewest_slabs));
    const auto height_for = [&](Index runs) {
      return resources.piece_size(device, slices, most, "slice",
                                  [&](Index count) { return sharers * memory(device, count, runs); });
    };
    if (Fbp::adds_views(plan.geometry)) {
      // The longest runs that leave the slabs nearly as thick as they can be.
      const Index thickest = height_for(views);
      runs_ = std::max(runs_, divide_up(views, longest_run));
      while (sharers * memory(device, thickest - thickest / 4, runs_) > resources.budget(device) &&
             runs_ < views)
        runs_ = std::min(2 * runs_, views);
    }
    height_ = std::min(height_, height_for(runs_));
  }
  for (Index first = 0; first < slices; first += height_)
    parts_.push_back(part_at(first, std::min(height_, slices - first)));
  shares_.emplace(std::ssize(parts_), devices.size());
}

ConeSlabs::Part ConeSlabs::part_at(Index first, Index height) const {
  const Geometry& whole = plan_.geometry;
  const Shape shape = whole.volume().shape;
  const Grid grid = whole.volume().part({first, first + height}, {0, shape.y}, {0, shape.x});
  const Part part{grid, Fbp::rows_needed(whole, grid), Fbp::views_needed(whole, grid)};
  return part.rows.size() > 0 && part.views.size() > 0
             ? part
             : Part{grid, {rows_.begin, rows_.begin + 1}, {0, runs_}, false};
}

Geometry ConeSlabs::geometry_of(const Part& part) const {
  return plan_.geometry.take_views(part.views.indices()).crop(part.rows, {}).with_volume(part.grid);
}

Range ConeSlabs::run_of(const Part& part, Index run) const {
  return {part.views.size() * run / runs_, part.views.size() * (run + 1) / runs_};
}

// The outer slabs of a cone need the most rows, and the inner ones of a helix the most views.
Index ConeSlabs::memory(const Device& device, Index height, Index runs) const {
  const Index spare = plan_.geometry.volume().shape.z - height;
  Index most = 0;
  for (const Index first : {Index{0}, spare / 2, spare}) {
    const Part part = part_at(first, height);
    Selection run = plan_.selection;
    run.views.resize(divide_up(part.views.size(), runs));
    most = std::max(most, sinograms_.memory(run, part.rows.size()) +
                              Graph::items_in_flight * part.grid.shape.size() * Index{sizeof(float)} +
                              (part.is_seen ? Fbp::memory(device, geometry_of(part), plan_.options.fbp) : 0));
  }
  return most;
}

std::optional<Index> ConeSlabs::first_slice(std::size_t worker, Index i) {
  const std::optional<Index> slab = shares_->piece(worker, i);
  return slab ? std::optional(*slab * height_) : std::nullopt;
}

Graph::Node ConeSlabs::add_to(Graph& graph, std::size_t worker) {
  const auto pieces = [this, worker](Index i) -> std::optional<Sinograms::Piece> {
    const std::optional<Index> slab = shares_->piece(worker, i / runs_);
    if (!slab) return {};
    const Part& part = parts_[*slab];
    const Range run = run_of(part, i % runs_);
    return Sinograms::Piece{part.rows,
                            Range{part.views.begin + run.begin, part.views.begin + run.end}.indices()};
  };
  const auto reconstruct = [this, worker](Ports& ports) {
    std::optional<Slab> volume;
    std::optional<Fbp> fbp;
    for (Index i = 0; const Slab* piece = ports.pull(); ++i) {
      const Index slab = *shares_->piece(worker, i / runs_);
      const Index run = i % runs_;
      const Part& part = parts_[slab];
      if (run == 0) {
        fbp.reset();
        fill(volume.emplace(ports.device(), part.grid.shape).floats(), 0);
        if (part.is_seen) fbp.emplace(ports.device(), geometry_of(part), plan_.options.fbp);
      }
      const View<float> views = piece->floats().on(ports.device());
      if (fbp)
        runs_ > 1 ? fbp->add(run_of(part, run), views, volume->floats()) : fbp->run(views, volume->floats());
      ports.monitor().progress((slab + 0.9 * (run + 1) / runs_) / std::ssize(parts_));
      if (run + 1 < runs_) continue;
      ports.push(std::move(*volume));
      shares_->finish(worker);
    }
  };
  return graph.add("reconstruct", reconstruct, {sinograms_.add_to(graph, plan_.selection, pieces, repairs_)});
}

}  // namespace tomolith
