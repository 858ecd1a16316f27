#include "tomolith/tomo/projector.hpp"

#include <algorithm>
#include <map>
#include <numbers>

#include "tomolith/tomo/angles.hpp"
#include "tomolith/tomo/footprint.hpp"
#include "tomolith/tomo/rays/passes.hpp"
#include "tomolith/tomo/row_map.hpp"

namespace tomolith {
namespace {

struct Workspace {
  Array<std::byte> gather;
  Array<float> sinograms;  ///< One for each slice, where those are not the detector's rows.
};

Shape sinogram_shape(const Geometry& geometry) {
  return {geometry.projection_shape().z, geometry.volume().shape.z, geometry.projection_shape().x};
}

/// An order in which neighbours see nearly the same voxels. Views that already follow each other closely keep
/// theirs, so the turns of a helix stay apart.
std::vector<Index> nearby_order(const std::vector<double>& angles) {
  constexpr double turn = 2 * std::numbers::pi;
  double way = 0;
  for (std::size_t view = 1; view < angles.size(); ++view)
    way += std::abs(std::remainder(angles[view] - angles[view - 1], turn));
  return way < 0.1 * std::ssize(angles) ? Range{0, std::ssize(angles)}.indices() : angle_order(angles, turn);
}

}  // namespace

struct Projector::Parts {
  void plan_sweeps(const Projector& a) {
    const std::vector<Index> views = nearby_order(a.geometry().angles());
    for (const rays::Sweep& sweep : rays::joseph_sweeps(a.geometry(), views))
      sweeps.emplace_back(a.device(), sweep, a.range(), a.precision());
  }

  /// For any geometry but a level parallel beam, which has the gatherers instead.
  std::vector<rays::Passes> sweeps;
  std::vector<std::unique_ptr<Gatherer>> forward;
  std::unique_ptr<Gatherer> back;
  std::optional<RowMap> to_rows;
  std::optional<RowMap> from_rows;
  std::shared_ptr<Workspace> workspace = std::make_shared<Workspace>();
  std::map<Index, std::shared_ptr<Projector>> slabs;
};

Projector::Projector(const Device& device, Geometry geometry, Precision precision, RayShares shares)
    : Operator(device, geometry.volume().shape, geometry.projection_shape()),
      geometry_(std::move(geometry)),
      precision_(precision),
      shares_(shares),
      parts_(std::make_unique<Parts>()) {
  if (!geometry_.is_level_parallel()) {
    parts_->plan_sweeps(*this);
    return;
  }
  for (const GatherPlan& plan : plan_projection(geometry_))
    parts_->forward.push_back(make_gatherer(device, plan, precision));
  parts_->back = make_gatherer(device, plan_adjoint(geometry_), precision);
  if (!rows_are_slices(geometry_)) {
    parts_->to_rows.emplace(device, geometry_, RowModel::projection, RowMap::To::rows);
    parts_->from_rows.emplace(device, geometry_, RowModel::projection, RowMap::To::slices);
  }
}

Projector::Projector(Projector&&) noexcept = default;
Projector::~Projector() = default;

void Projector::multiply(const Vector<const float>& x, const Vector<float>& y) const {
  Workspace& workspace = *parts_->workspace;
  if (!parts_->back) {
    fill(y, 0);
    for (const rays::Passes& sweep : parts_->sweeps) sweep.project(x.block(), y.block(), workspace.gather);
    return;
  }

  const View<float> sinograms =
      parts_->to_rows ? workspace.sinograms.reserve(device(), sinogram_shape(geometry_)) : y.block();
  for (const auto& gatherer : parts_->forward) gatherer->run(x.block(), sinograms, workspace.gather);
  if (parts_->to_rows) parts_->to_rows->run(sinograms, y.block());
}

void Projector::multiply_adjoint(const Vector<const float>& y, const Vector<float>& x) const {
  Workspace& workspace = *parts_->workspace;
  if (!parts_->back) {
    fill(x, 0);
    for (const rays::Passes& sweep : parts_->sweeps) sweep.adjoint(y.block(), x.block(), workspace.gather);
    return;
  }

  View<const float> sinograms = y.block();
  if (parts_->from_rows) {
    const View<float> mixed = workspace.sinograms.reserve(device(), sinogram_shape(geometry_));
    parts_->from_rows->run(y.block(), mixed);
    sinograms = mixed;
  }
  parts_->back->run(sinograms, x.block(), workspace.gather);
}

std::shared_ptr<Projector> Projector::relative(Geometry geometry) const {
  auto projector = std::make_shared<Projector>(device(), std::move(geometry), precision_, shares_);
  if (!parts_->back && projector->parts_->back) {
    // A few views may be level where the whole scan is not. They keep the whole's weights.
    projector->parts_ = std::make_unique<Parts>();
    projector->parts_->plan_sweeps(*projector);
  }
  projector->parts_->workspace = parts_->workspace;
  return projector;
}

const Projector& Projector::slab(Index slices) const {
  if (!parts_->back || parts_->to_rows || slices == domain().z) return *this;
  std::shared_ptr<Projector>& part = parts_->slabs[slices];
  if (!part) part = relative(geometry_.with_slices(slices));
  return *part;
}

Vector<float> Projector::row_sums() const { return shares_.row_sums(slab(1)); }

Vector<float> Projector::column_sums() const { return shares_.column_sums(slab(1)); }

std::vector<Operator::Subset> Projector::deal(Index count) const {
  const std::vector<Index> by_angle = angle_order(geometry_.angles(), std::numbers::pi);
  // Steps of the golden ratio keep each subset far from all the recent ones.
  const std::vector<Index> visits = angle_order(even_angles(count, count * std::numbers::phi), 1);
  std::vector<std::vector<Index>> lists(count);
  for (Index place = 0; place < std::ssize(by_angle); ++place)
    lists[visits[place % count]].push_back(by_angle[place]);
  std::vector<Subset> subsets;
  subsets.reserve(lists.size());
  for (const std::vector<Index>& views : lists) {
    subsets.push_back({relative(geometry_.take_views(views)), [views](const Vector<const float>& whole) {
                         const Vector<float> part =
                             whole.like({std::ssize(views), whole.shape().y, whole.shape().x});
                         const Array<float> view(whole.device(), {1, whole.shape().y, whole.shape().x});
                         for (Index k = 0; k < std::ssize(views); ++k) {
                           whole.read(views[k], 0, view);
                           part.write(k, 0, view);
                         }
                         return part;
                       }});
  }
  return subsets;
}

Index Projector::memory(const Device& device, const Geometry& geometry) {
  const Shape volume = geometry.volume().shape;
  if (!geometry.is_level_parallel()) {
    const Shape data = geometry.projection_shape();
    const double reach = rays::widest_reach(geometry);
    Index most = rays::workspace_bytes(device, {data.z, data.x, data.y});
    for (const Shape planes : {Shape{volume.y, volume.x, volume.z}, {volume.x, volume.y, volume.z}, volume})
      most = std::max(most, rays::workspace_bytes(device, planes, reach));
    return most + 3 * data.z * Index{sizeof(dialect::Term)};
  }
  const Shape sinograms = sinogram_shape(geometry);
  return gather_workspace_bytes(device, volume.z, std::max(volume.frame_size(), sinograms.z * sinograms.x)) +
         (rows_are_slices(geometry) ? 0 : sinograms.size() * Index{sizeof(float)});
}

}  // namespace tomolith
