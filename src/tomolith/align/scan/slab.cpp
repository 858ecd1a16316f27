#include "tomolith/align/scan/slab.hpp"

#include <algorithm>
#include <cmath>

#include "tomolith/align/shift.hpp"
#include "tomolith/compute/elementwise.hpp"
#include "tomolith/core/statistics.hpp"

namespace tomolith::scan {
namespace {

constexpr Index blocks_a_side = 6;

/// The middle of a profile's excess over its lower quartile, from the profile's middle, and that excess.
std::array<double, 2> centroid(const std::vector<double>& profile) {
  std::vector<double> sorted = profile;
  std::ranges::sort(sorted);
  double mass = 0;
  double moment = 0;
  for (std::size_t y = 0; y < profile.size(); ++y) {
    const double excess = std::max(0.0, profile[y] - sorted[sorted.size() / 4]);
    mass += excess;
    moment += excess * (static_cast<double>(y) - 0.5 * static_cast<double>(profile.size() - 1));
  }
  return {mass > 0 ? moment / mass : 0, mass};
}

}  // namespace

void chain_neighbours(const Level& level, std::span<const double> angles, Alignment& alignment) {
  std::vector<Index> order = Range{0, std::ssize(angles)}.indices();
  std::erase_if(order, [&](Index view) { return !alignment.views[view].used; });
  std::ranges::stable_sort(order, {}, [&](Index view) { return angles[view]; });
  const Index flattest =
      std::ranges::max_element(order, {}, [&](Index view) { return std::cos(angles[view]); }) - order.begin();

  const Device& device = level.frames.device();
  const Shape shape{1, level.shape(alignment).y, level.shape(alignment).x};
  const Window window = level.window(alignment);
  const Array<float> inner(device, shape);
  const Array<float> outer(device, shape);
  const ShiftSearch search(device, shape,
                           {0.4 * static_cast<double>(shape.x), 0.4 * static_cast<double>(shape.y)});
  // The raw view turned upright, and narrowed about the axis.
  const Alignment upright = alignment;
  const auto take = [&](Index view, double share, const View<float>& out) {
    const Affine stretch{share, 0, upright.center * (1 - share), 0, 1, 0};
    const std::array maps{level.raw_window().map().inverse() * upright.map(view) * stretch * window.map()};
    resample(level.frames.frames(view, 1), maps, out, 0);
  };
  for (const Index step : {-1, 1}) {
    for (Index place = flattest + step; place >= 0 && place < std::ssize(order); place += step) {
      Interruptible::monitor().check();
      const Index before = order[place - step];
      const Index view = order[place];
      const double ratio = std::cos(angles[view]) / std::cos(angles[before]);
      const double share = ratio > 0.5 && ratio < 2 ? ratio : 1;
      take(before, 1, inner);
      take(view, share, outer);
      const Motion found = search.find(inner, outer).front().motion;
      const Point so_far = alignment.aligned_shift(before);
      alignment.set_aligned_shift(
          view, {share * (so_far.x + found.x * window.scale.x), so_far.y + found.y * window.scale.y});
    }
  }
}

void level_slab(const Predictor& predictor, std::span<const double> angles, Alignment& alignment) {
  const Point scale = predictor.level().window(alignment).scale;
  const Shape volume = predictor.energies().shape();
  // Only what every view sees.
  const Shape field{volume.z, volume.y, predictor.level().shape(alignment).x};
  const Array<float> middle(predictor.energies().device(), field);
  copy_box(predictor.energies(), {0, 0, (volume.x - field.x) / 2}, middle, {}, field);
  const std::vector<float> energies = to_host(middle);

  std::vector profiles(blocks_a_side * blocks_a_side, std::vector<double>(field.y));
  for (Index i = 0; i < field.size(); ++i) {
    const Index block = i / field.frame_size() * blocks_a_side / field.z * blocks_a_side +
                        i % field.x * blocks_a_side / field.x;
    profiles[block][i / field.x % field.y] += energies[i];
  }
  std::vector<std::vector<double>> terms(3);
  std::vector<double> depths;
  std::vector<double> weights;
  for (Index block = 0; block < std::ssize(profiles); ++block) {
    const auto place = [](Index k, Index size) {
      return ((static_cast<double>(k) + 0.5) / blocks_a_side - 0.5) * static_cast<double>(size);
    };
    const auto [depth, mass] = centroid(profiles[block]);
    terms[0].push_back(1);
    terms[1].push_back(place(block % blocks_a_side, field.x) * scale.x);
    terms[2].push_back(field.z < blocks_a_side ? 0 : place(block / blocks_a_side, field.z) * scale.y);
    depths.push_back(depth * scale.x);
    weights.push_back(mass);
  }
  const LinearFit plane = fit_terms(terms, depths, weights);
  const auto certain = [&](std::size_t k) {
    return std::abs(plane.factors[k]) > 3 * plane.errors[k] ? plane.factors[k] : 0;
  };
  alignment.angle_offset = std::atan(certain(1));
  alignment.x_tilt = std::atan(certain(2) * std::cos(alignment.angle_offset));
  for (Index v = 0; v < std::ssize(angles); ++v) {
    const Point shift = alignment.aligned_shift(v);
    alignment.set_aligned_shift(v, {shift.x - certain(0) * std::sin(angles[v]), shift.y});
  }
}

}  // namespace tomolith::scan
