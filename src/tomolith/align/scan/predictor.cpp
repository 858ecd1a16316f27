#include "tomolith/align/scan/predictor.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/align/blur.hpp"
#include "tomolith/align/scan/predictor.kernel.hpp"
#include "tomolith/compute/elementwise.hpp"
#include "tomolith/solve/sweep.hpp"
#include "tomolith/tomo/angles.hpp"
#include "tomolith/tomo/fbp.hpp"
#include "tomolith/tomo/gather.hpp"
#include "tomolith/tomo/geometry_reach.hpp"

namespace tomolith::scan {
namespace {

constexpr int sweeps = 2;

/// In units of the level's voxel.
Geometry oblique_geometry(const Level& level, const Alignment& alignment, const Support& support) {
  const Geometry& rays = *support.oblique;
  const Pose& first = rays.views().front();
  const Grid grid = support.volume(level.bin);
  const double scale = 1 / grid.voxel.x;
  const Geometry binned =
      rays.shift_content(std::vector(rays.views().size(), alignment.center - first.column_of(first.pivot())))
          .bin(std::llround(level.bin.y), std::llround(level.bin.x));
  std::vector<Pose> views = binned.views();
  for (Pose& pose : views) {
    pose = {pose.ray, scale * pose.detector, scale * pose.column, scale * pose.row,
            pose.source ? std::optional(scale * *pose.source) : std::nullopt};
  }
  const Shape shape = binned.projection_shape();
  return Geometry::from_poses(shape.y, shape.x, std::move(views),
                              Grid{grid.shape, scale * grid.voxel, scale * grid.origin});
}

Geometry slab_geometry(const Level& level, const Alignment& alignment, std::span<const double> angles,
                       const Support& support) {
  if (support.oblique) return oblique_geometry(level, alignment, support);
  const Shape shape = level.shape(alignment);
  const Window window = level.window(alignment);
  const Index rows = divide_up(shape.y, divide_up(shape.y, best_slice_count(level.frames.device())));
  const Geometry rays =
      Geometry::parallel(angles, {rows, shape.x, 1, (alignment.center - window.first.x) / window.scale.x});
  const Shape slice = support.slice(rays, window.scale, shape);
  return rays.with_volume(Grid::centered({rows, slice.y, slice.x}));
}

}  // namespace

Shape Support::slice(const Geometry& rays, Point bin, Shape aligned) const {
  const double seen = 2 * rays.field_radius();
  const auto count = [](double length) { return static_cast<Index>(std::ceil(length - 1e-6)); };
  if (!thickness) {
    const Index side = count(is_truncated ? 1.5 * seen : seen);
    return {1, side, side};
  }
  // With room for a slab that is some degrees off level.
  const double depth =
      *thickness / bin.x + 0.2 * std::max(seen, static_cast<double>(aligned.y) * bin.y / bin.x);
  return {1, count(depth), count(slab_width(rays, depth))};
}

Grid Support::volume(Point bin) const {
  const Pose& first = oblique->views().front();
  const Vec3 voxel{bin.x * first.pitch(), bin.x * first.pitch(), bin.y * first.row_pitch()};
  double radius = (is_truncated ? 1.5 : 1) * oblique->field_radius();
  for (const Pose& pose : oblique->views()) {
    // The corners stay clear of the source.
    if (pose.source) radius = std::min(radius, 0.6 * std::hypot(pose.source->x, pose.source->y));
  }
  auto [low, high] = heights_crossed(*oblique, radius);
  const Grid usual = oblique->default_volume();
  const double most = std::max(1.5 * usual.shape.z * usual.voxel.z, radius);
  low = std::max(low, usual.middle().z - most) - first.row_pitch() / 2;
  high = std::min(high, usual.middle().z + most) + first.row_pitch() / 2;
  const auto count = [](double sides) { return std::max<Index>(1, std::ceil(sides - 1e-6)); };
  const Index side = count(2 * radius / voxel.x);
  const bool is_one_row = bin.y >= static_cast<double>(oblique->projection_shape().y);
  Grid grid = Grid::centered({is_one_row ? 1 : count((high - low) / voxel.z), side, side}, voxel);
  grid.origin.z = is_one_row ? usual.middle().z : low + voxel.z / 2;
  return grid;
}

Predictor::Predictor(const Level& level, const Alignment& alignment, std::span<const double> angles,
                     const Support& support, const Predictor* coarser)
    : level_(level),
      is_slab_(support.thickness),
      center_(alignment.center),
      projector_(level.frames.device(), slab_geometry(level, alignment, angles, support)),
      subsets_(projector_.split(subset_count(projector_, {}))),
      energies_(level.frames.device(), {support.oblique ? projector_.domain().z : level.shape(alignment).y,
                                        projector_.domain().y, projector_.domain().x}),
      predicted_(level.frames.device(), level.shape(alignment)) {
  for (std::size_t s = 0; s < subsets_.size() && !support.oblique; ++s)
    view_counts_.push_back(subsets_[s].rows->column_sums());
  if (coarser == nullptr) {
    fill(energies_, 0);
    return;
  }
  const Point from = coarser->level_.window(alignment).scale;
  const Point to = level.window(alignment).scale;
  const Index across = std::llround(from.x / to.x);
  launch(energies_.device(), kernels::enlarge_energies, energies_.shape(), energies_, energies_.shape(),
         coarser->energies_, coarser->energies_.shape(), {std::llround(from.y / to.y), across, across});
  mean_energy_ = coarser->mean_energy_;
}

std::vector<Index> Predictor::slab_starts() const {
  const Index height = projector_.domain().z;
  std::vector<Index> starts = Range{0, energies_.shape().z, height}.indices();
  starts.back() = energies_.shape().z - height;
  return starts;
}

Window Predictor::window(const Alignment& alignment, Index first_row) const {
  Window window = level_.window(alignment);
  window.first.x += alignment.center - center_;
  window.first.y += static_cast<double>(first_row) * window.scale.y;
  return window;
}

// SART for the matrix A diag(shares), on the rays that have data.
void Predictor::reconstruct(const Alignment& alignment, bool with_energies, Index first_row,
                            const View<float>& volume) const {
  const Device& device = volume.device();
  const Array<float> shares(device, volume.shape());
  launch(device, kernels::share_by_energy, volume.shape(), shares,
         energies_.frames(first_row, volume.shape().z),
         with_energies && mean_energy_ > 0 ? static_cast<float>(1 / mean_energy_) : 0);
  if (!is_slab_)
    mask_cylinder(shares, projector_.geometry().volume(), 0.5 * static_cast<double>(volume.shape().x + 1));

  std::vector<std::array<Vector<const float>, 2>> parts;
  {
    const Array<float> measured(device, projector_.range());
    const Array<float> weights(device, projector_.range());
    const Array<float> sums(device, projector_.range());
    const Range views{0, measured.shape().z};
    level_.resample(alignment, views, window(alignment, first_row), measured);
    level_.cover(alignment, views, window(alignment, first_row), 0, weights);
    projector_.apply(shares, sums);
    launch(device, kernels::weigh_rays, weights.shape(), weights, sums);
    parts.reserve(subsets_.size());
    for (const Operator::Subset& subset : subsets_)
      parts.push_back({subset.take(measured), subset.take(weights)});
  }

  fill(volume, 0);
  const Array<float> correction(device, volume.shape());
  for (std::size_t step = 0; step < sweeps * subsets_.size(); ++step) {
    Interruptible::monitor().check();
    const std::size_t s = step % subsets_.size();
    const Operator& rows = *subsets_[s].rows;
    const Array<float> miss(device, rows.range());
    rows.apply(volume, miss);
    launch(device, kernels::weighted_miss, miss.shape(), miss, parts[s][0].block(), parts[s][1].block());
    rows.adjoint(miss, correction);
    // Those of oblique rays differ between slices, and are too large to keep.
    const Vector<float> counts = view_counts_.empty() ? rows.column_sums() : view_counts_[s];
    launch(device, kernels::add_shared, volume.shape(), volume, correction, shares, counts.block(),
           volume.shape().x, view_counts_.empty() && counts.shape().z > 1 ? volume.shape().frame_size() : 0);
  }
}

void Predictor::keep(const Alignment& alignment, bool all, Index first_row, const View<float>& volume) const {
  const Device& device = volume.device();
  std::vector<int> wanted(alignment.views.size());
  std::ranges::transform(alignment.views, wanted.begin(),
                         [&](const ViewAlignment& view) { return all || !view.used; });
  const Array<float> slab(device, projector_.range());
  projector_.apply(volume, slab);
  launch(device, kernels::keep_rows, slab.shape(), predicted_, predicted_.shape(), first_row, slab,
         to_device(device, wanted));
}

void Predictor::predict(const Alignment& alignment) {
  const Array<float> volume(energies_.device(), projector_.domain());
  for (const Index first : slab_starts()) {
    reconstruct(alignment, true, first, volume);
    keep(alignment, true, first, volume);
    launch(volume.device(), kernels::square_voxels, volume.shape(), volume);
    blur(volume, 1.0, energies_.frames(first, volume.shape().z));
  }
  mean_energy_ = sum(energies_) / static_cast<double>(energies_.size());
}

void Predictor::cross_predict(const Alignment& alignment) {
  const std::vector<Index> order = angle_order(projector_.geometry().angles(), std::numbers::pi);
  const Array<float> volume(energies_.device(), projector_.domain());
  for (const std::size_t fold : {0, 1}) {
    Alignment half = alignment;
    for (std::size_t place = fold; place < order.size(); place += 2) half.views[order[place]].used = false;
    for (const Index first : slab_starts()) {
      reconstruct(half, false, first, volume);
      keep(half, false, first, volume);
    }
  }
}

void Predictor::for_pairs(const Alignment& alignment, const Pairs& body) const {
  const Device& device = predicted_.device();
  in_runs(device, predicted_.shape(), [&](Range views) {
    const Shape shape{views.size(), predicted_.shape().y, predicted_.shape().x};
    const Array<float> predicted(device, shape);
    const Array<float> measured(device, shape);
    const Array<float> covered(device, shape);
    copy(predicted_.frames(views.begin, views.size()), predicted);
    level_.resample(alignment, views, window(alignment, 0), measured);
    level_.cover(alignment, views, window(alignment, 0), 0, covered);
    launch(device, kernels::fill_gaps, shape, measured, predicted, covered);
    level_.cover(alignment, views, window(alignment, 0), 1, covered);
    body(views, predicted, measured, covered);
  });
}

}  // namespace tomolith::scan
