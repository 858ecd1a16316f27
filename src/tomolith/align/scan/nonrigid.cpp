#include "tomolith/align/scan/nonrigid.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "tomolith/align/arap.hpp"
#include "tomolith/align/blur.hpp"
#include "tomolith/align/corners.hpp"
#include "tomolith/align/scan/nonrigid.kernel.hpp"
#include "tomolith/align/shift.hpp"
#include "tomolith/compute/elementwise.hpp"

namespace tomolith::scan {
namespace {

// In pixels of the level.
constexpr Index cell = 10;
constexpr Index patch = 15;
constexpr Index reach = patch / 2;
constexpr double smoothing = 0.7;
constexpr double farthest = 4;

constexpr double least_score = 0.4;
constexpr Index rounds = 6;
/// Warps below this, RMS in pixels of the level, are the matches' own errors.
constexpr double negligible = 0.15;

/// A pin from the prediction to the view for each corner of a view that matches there.
std::vector<std::vector<Pin>> match_corners(const View<float>& predicted, const View<float>& measured,
                                            bool searches) {
  const Device& device = measured.device();
  for (const View<float>& frames : {predicted, measured}) {
    blur(frames, smoothing, frames);
    keep_details(frames);
  }
  CornerOptions choice{.cell = cell, .max_fraction = 1};
  choice.threshold = std::sqrt(dot(measured, measured) / static_cast<double>(measured.size()));
  choice.geometric_threshold = 18;  // Of 25, so blunt corners count too.
  std::vector<std::vector<Pin>> pins(measured.shape().z);
  if (choice.threshold == 0) return pins;
  std::vector<Shape> places;
  for (Index frame = 0; const std::vector<Corner>& corners : susan(measured, choice).to_host()) {
    for (const Corner& corner : corners) places.push_back({frame, corner.y - reach, corner.x - reach});
    ++frame;
  }
  if (places.empty()) return pins;

  const Array<Shape> firsts = to_device(device, places);
  const auto patches_of = [&](const View<float>& frames) {
    Array<float> patches(device, {std::ssize(places), patch, patch});
    launch(device, kernels::cut_patches, patches.shape(), patches, frames, frames.shape(), firsts);
    return patches;
  };
  const Array<float> references = patches_of(predicted);
  const Array<float> images = patches_of(measured);
  std::vector<Motion> starts(places.size());
  if (searches)
    std::ranges::transform(find_shifts(references, images, {farthest, farthest}), starts.begin(),
                           &Match::motion);
  for (std::size_t k = 0;
       const Match& match : refine_motions(references, images, starts, {.most_steps = 3})) {
    const Shape place = places[k++];
    const auto& [x, y, angle] = match.motion;
    if (match.score < least_score || match.uncertainty > 1 || std::hypot(x, y) > farthest) continue;
    const Point source{static_cast<double>(place.x + reach), static_cast<double>(place.y + reach)};
    pins[place.z].push_back({source, {source.x + x, source.y + y}, match.score * match.score});
  }
  return pins;
}

/// Of a plane of nodes.
double between(const float* nodes, const ArapMeshes& meshes, Point p) {
  const double x = p.x / static_cast<double>(meshes.spacing);
  const double y = p.y / static_cast<double>(meshes.spacing);
  const Index column = std::clamp<Index>(static_cast<Index>(x), 0, meshes.columns - 2);
  const Index row = std::clamp<Index>(static_cast<Index>(y), 0, meshes.rows - 2);
  const auto along = [&](const float* line) {
    return std::lerp(line[column], line[column + 1], x - static_cast<double>(column));
  };
  return std::lerp(along(nodes + row * meshes.columns), along(nodes + (row + 1) * meshes.columns),
                   y - static_cast<double>(row));
}

}  // namespace

void match_warps(Predictor& predictor, Index spacing, Alignment& alignment, Monitor& monitor) {
  const Shape shape = predictor.level().shape(alignment);
  const Window window = predictor.level().window(alignment);
  const double scale = window.scale.x;
  ArapMeshes meshes{divide_up(shape.y - 1, spacing) + 1, divide_up(shape.x - 1, spacing) + 1, spacing};
  const Index nodes = meshes.rows * meshes.columns;
  alignment.mesh = {meshes.rows, meshes.columns, window.first, scale * static_cast<double>(spacing)};
  for (ViewAlignment& view : alignment.views) view.warp.assign(2 * nodes, 0);

  std::vector<float> last(2 * nodes * shape.z);
  for (Index round = 0; round < rounds; ++round) {
    predictor.predict(alignment);
    meshes.pins.clear();
    predictor.for_pairs(
        alignment, [&](Range, const View<float>& predicted, const View<float>& measured, const View<float>&) {
          std::ranges::move(match_corners(predicted, measured, round == 0), std::back_inserter(meshes.pins));
        });
    // The targets lie in views that are warped already.
    for (Index v = 0; v < shape.z; ++v) {
      const float* warp = alignment.views[v].warp.data();
      for (auto& [source, target, weight] : meshes.pins[v]) {
        target = {target.x + between(warp, meshes, target) / scale,
                  target.y + between(warp + nodes, meshes, target) / scale};
      }
    }
    const ArapResult result =
        solve_arap(predictor.energies().device(), meshes, {.fit_weight = 1, .rigidity_weight = 0.05});
    // As for the shifts, momentum gains on what the reconstruction follows.
    const float momentum = round + 1 < rounds ? static_cast<float>(round) / static_cast<float>(round + 3) : 0;
    for (Index v = 0; v < shape.z; ++v) {
      for (Index k = 0; k < 2 * nodes; ++k) {
        const auto [row, column] = std::div(k % nodes, meshes.columns);
        const Point place = result.position(v, row, column);
        const auto move =
            static_cast<float>(scale * (k < nodes ? place.x - static_cast<double>(column * spacing)
                                                  : place.y - static_cast<double>(row * spacing)));
        alignment.views[v].warp[k] = move + momentum * (move - std::exchange(last[2 * nodes * v + k], move));
      }
    }
    monitor.progress(static_cast<double>(round + 1) / rounds);
  }

  double squares = 0;
  for (const ViewAlignment& view : alignment.views)
    squares += std::inner_product(view.warp.begin(), view.warp.end(), view.warp.begin(), 0.0);
  if (std::sqrt(squares / static_cast<double>(2 * nodes * shape.z)) > negligible * scale) return;
  monitor.note("the warps are within their own errors, so none is applied");
  alignment.mesh = {};
  for (ViewAlignment& view : alignment.views) view.warp.clear();
}

}  // namespace tomolith::scan
