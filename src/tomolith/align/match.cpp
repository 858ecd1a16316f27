#include "tomolith/align/match.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "tomolith/align/match.kernel.hpp"
#include "tomolith/compute/frame_sums.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

constexpr double unknown = std::numeric_limits<double>::infinity();
constexpr Match hopeless{.uncertainty = unknown, .errors = {unknown, unknown}};
/// Of the slopes' mean square. It leaves a direction that nothing fixes where it is.
constexpr double damping = 1e-4;
/// The linear model holds for about this many pixels.
constexpr double longest_step = 1;

using Triple = std::array<double, 3>;

double determinant(const std::array<Triple, 3>& m) {
  return m[0][0] * (m[1][1] * m[2][2] - m[1][2] * m[2][1]) -
         m[0][1] * (m[1][0] * m[2][2] - m[1][2] * m[2][0]) +
         m[0][2] * (m[1][0] * m[2][1] - m[1][1] * m[2][0]);
}

/// Cramer's rule.
double solved(std::array<Triple, 3> matrix, const Triple& right, std::size_t k) {
  const double whole = determinant(matrix);
  matrix.at(k) = right;
  return determinant(matrix) / whole;
}

/// The smaller eigenvalue of a symmetric 2 x 2 matrix.
double weakest(double xx, double xy, double yy) { return (xx + yy) / 2 - std::hypot((xx - yy) / 2, xy); }

/// With the image scaled to the reference, solves `sum g (m + h . step - r) = 0`. The noise in g and h is
/// independent, so it does not shorten the steps as it would in `sum g g`.
Match match_of(std::span<const double> sums, Shape shape, const RefineOptions& options) {
  const auto three = [&](std::size_t first) { return Triple{sums[first], sums[first + 1], sums[first + 2]}; };
  const auto [w, r, m] = three(0);
  const double rr = sums[3] - r * r / w;
  const double mm = sums[4] - m * m / w;
  const double rm = sums[5] - r * m / w;
  // Below this a variance is the rounding of its sums.
  constexpr double flat = 1e-6;
  const bool has_contrast = w > 0 && rr > flat * sums[3] && mm > flat * sums[4];
  if (!has_contrast) return hopeless;
  const double score = std::clamp(rm / std::sqrt(rr) / std::sqrt(mm), -1.0, 1.0);

  // The gain that the slopes see, for an image with less contrast than noise too.
  const double gain = rm / rr;
  const double radius = std::hypot(shape.x, shape.y) / 2;
  const Triple units{options.shift ? 1.0 : 0, options.shift && shape.y > 1 ? 1.0 : 0,
                     options.rotation && shape.y > 1 ? 1 / radius : 0};
  const auto [xx, xy, yy] = three(15);
  const auto [xt, yt, tt] = three(18);
  std::array<Triple, 3> matrix{{{xx, xy, xt}, {xy, yy, yt}, {xt, yt, tt}}};
  Triple right{};
  for (std::size_t i = 0; i < 3; ++i) {
    const double g = sums[6 + i];
    right.at(i) = units.at(i) * (gain * (sums[9 + i] - g * r / w) - (sums[12 + i] - g * m / w));
    for (std::size_t j = 0; j < 3; ++j) matrix.at(i).at(j) *= units.at(i) * units.at(j);
    matrix.at(i).at(i) += damping * (xx + yy);
  }
  const bool is_peak = score > 0 && xx + yy > 0 && determinant(matrix) > 0 &&
                       weakest(matrix[0][0], matrix[0][1], matrix[1][1]) > 0;
  const auto error = [&, least = damping * std::abs(xx + yy)](double slopes, double curvature) {
    const double noise = mm * (1 - score * score) / w;
    return curvature > least ? std::sqrt(noise * std::max(slopes, 0.0)) / curvature : unknown;
  };
  const auto [gxx, gxy, gyy] = three(21);
  const Point errors{error(gxx, xx), error(gyy, yy)};
  if (!is_peak) return {{}, score, unknown, errors};

  const Triple step{solved(matrix, right, 0), solved(matrix, right, 1), solved(matrix, right, 2)};
  const double share = std::min(1.0, longest_step / std::hypot(step[0], step[1], step[2]));

  return {{share * step[0] * units[0], share * step[1] * units[1], share * step[2] * units[2]},
          score,
          shape.y > 1 ? error(weakest(gxx, gxy, gyy), weakest(xx, xy, yy)) : errors.x,
          errors};
}

/// Differences of neighbours understate the slopes of the finest detail, whose steps so overshoot by up to
/// their whole length. A step that turns back shows by how much.
struct Stride {
  Triple last{};
  double share = 1;

  Motion shorten(const Motion& full, double radius) {
    const Triple step{full.x, full.y, radius * full.angle};
    const double along = std::inner_product(step.begin(), step.end(), last.begin(), 0.0);
    const double before = std::inner_product(last.begin(), last.end(), last.begin(), 0.0);
    if (along < 0) share = std::max(share / (1 - along / before), 0.3);
    last = step;
    return {share * full.x, share * full.y, share * full.angle};
  }
};

}  // namespace

std::vector<Match> compare_frames(const View<const float>& references, const View<const float>& images,
                                  const View<const float>& weights, const RefineOptions& options) {
  const Shape shape = images.shape();
  require_shape("the references", references.shape(),
                {references.shape().z == 1 ? 1 : shape.z, shape.y, shape.x});
  require_shape("the weights", weights.shape(), shape);
  std::vector<Match> matches(shape.z, hopeless);
  if (shape.x < 3 || shape.size() == 0) return matches;
  const Shape bands{shape.z, divide_up(shape.y, dialect::match_rows), shape.x - 2};
  const Array<float> parts(images.device(), {shape.z * dialect::match_sums, bands.y, bands.x});
  launch(images.device(), kernels::sum_match, bands, parts, references, images, weights,
         {shape, references.shape().z > 1 ? shape.frame_size() : 0});
  const std::vector<double> sums = frame_sums(parts);
  for (Index k = 0; k < shape.z; ++k)
    matches[k] =
        match_of(std::span(sums).subspan(k * dialect::match_sums, dialect::match_sums), shape, options);
  return matches;
}

std::vector<Match> refine_motions(const View<const float>& references, const View<const float>& images,
                                  std::span<const Motion> starts, const RefineOptions& options,
                                  const View<const float>& mask) {
  const Device& device = images.device();
  const Shape shape = images.shape();
  if (std::ssize(starts) != shape.z)
    throw InputError(fmt::format("{} images need as many motions, not {}", shape.z, starts.size()));
  if (mask.size() > 0) require_shape("the mask", mask.shape(), {1, shape.y, shape.x});
  const Array<float> moved(device, shape);
  const Array<float> weights(device, shape);
  std::vector<Match> matches(shape.z);
  for (Index k = 0; k < shape.z; ++k) matches[k].motion = starts[k];
  std::vector<bool> settled(shape.z);
  std::vector<Stride> strides(shape.z);
  std::vector<Affine> maps(shape.z);
  const double radius = std::hypot(shape.x, shape.y) / 2;
  for (Index step = 0; step < options.most_steps && std::ranges::count(settled, false) > 0; ++step) {
    for (Index k = 0; k < shape.z; ++k) maps[k] = matches[k].motion.map(shape);
    resample(images, maps, moved);
    mark_covered(shape, maps, 2, weights);
    if (mask.size() > 0) launch(device, kernels::weigh_by_mask, shape, weights, mask, shape.x);
    const std::vector<Match> steps = compare_frames(references, moved, weights, options);
    // A settled image stays, so that its result does not depend on the others.
    for (Index k = 0; k < shape.z; ++k) {
      if (settled[k]) continue;
      const Motion small = strides[k].shorten(steps[k].motion, radius);
      matches[k] = {matches[k].motion * small, steps[k].score, steps[k].uncertainty, steps[k].errors};
      settled[k] = std::hypot(small.x, small.y, radius * small.angle) < options.tolerance;
    }
  }
  return matches;
}

}  // namespace tomolith
