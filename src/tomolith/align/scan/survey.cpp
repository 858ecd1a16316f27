#include "tomolith/align/scan/survey.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tomolith/align/center.hpp"
#include "tomolith/core/statistics.hpp"
#include "tomolith/tomo/angles.hpp"

namespace tomolith::scan {
namespace {

/// Air changes less than this share of what the average pixel does, from view to view.
constexpr double quiet_share = 0.2;

/// Aligned views on the host.
struct Frames {
  Frames(const Level& level, const Alignment& alignment) : shape(level.shape(alignment)) {
    const Array<float> views(level.frames.device(), shape);
    level.resample(alignment, {0, shape.z}, level.window(alignment), views);
    samples = to_host(views);
  }

  std::span<const float> view(Index v) const {
    return std::span(samples).subspan(v * shape.frame_size(), shape.frame_size());
  }

  /// Of some columns, in each view.
  std::vector<double> medians(const std::vector<Index>& columns) const {
    std::vector<double> levels(shape.z);
    for (Index v = 0; v < shape.z; ++v) {
      std::vector<double> pixels;
      pixels.reserve(columns.size() * shape.y);
      for (Index k = 0; k < std::ssize(columns) * shape.y; ++k)
        pixels.push_back(view(v)[k % shape.y * shape.x + columns[k / shape.y]]);
      levels[v] = median(pixels);
    }
    return levels;
  }

  /// The mean variance over `views` of the pixels in `columns`, beyond each view's `level`.
  double change(const std::vector<Index>& views, Range columns, const std::vector<double>& levels) const {
    double total = 0;
    for (Index k = 0; k < shape.y * columns.size(); ++k) {
      double sum = 0;
      double squares = 0;
      for (const Index v : views) {
        const double value =
            view(v)[k / columns.size() * shape.x + columns.begin + k % columns.size()] - levels[v];
        sum += value, squares += value * value;
      }
      total += squares - sum * sum / static_cast<double>(views.size());
    }
    return total / static_cast<double>(shape.y * columns.size());
  }

  Shape shape;
  std::vector<float> samples;
};

}  // namespace

Survey survey(const Level& level, const Alignment& alignment, std::span<const double> angles) {
  const Frames frames(level, alignment);
  const Shape shape = frames.shape;
  std::vector<double> means(shape.z);
  std::vector<double> deviations(shape.z);
  for (Index v = 0; v < shape.z; ++v) {
    const auto count = static_cast<double>(shape.frame_size());
    means[v] = std::accumulate(frames.view(v).begin(), frames.view(v).end(), 0.0) / count;
    for (const float value : frames.view(v)) deviations[v] += std::pow(value - means[v], 2) / count;
    deviations[v] = std::sqrt(deviations[v]);
  }
  Survey result{.offsets = means, .contrast = median(deviations)};
  const std::vector<double> usual_means = local_medians(means, angles);
  const std::vector<double> usual = local_medians(deviations, angles);
  std::vector<Index> good;
  for (Index v = 0; v < shape.z; ++v) {
    const bool is_odd = deviations[v] > 4 * usual[v] || deviations[v] < usual[v] / 8 ||
                        std::abs(means[v] - usual_means[v]) > 5 * usual[v] + std::abs(usual_means[v]);
    (is_odd ? result.odd_views : good).push_back(v);
  }

  std::vector<Index> air;
  for (const Index column : {Index{0}, shape.x - 1}) {
    const std::vector<double> levels =
        frames.medians(shape.y > 1 ? std::vector{column} : std::vector<Index>{0, shape.x - 1});
    if (frames.change(good, {column, column + 1}, levels) <=
        quiet_share * frames.change(good, {0, shape.x}, levels))
      air.push_back(column);
  }
  // A full turn sees all of an object that only one edge cuts.
  result.is_truncated = air.size() < (is_full_turn(angles) ? 1U : 2U);
  if (!result.is_truncated) result.offsets = frames.medians(air);
  return result;
}

double guess_center(const Level& level, const Alignment& alignment, std::span<const double> angles) {
  const Frames frames(level, alignment);
  const Shape shape = frames.shape;
  // Sums over bands of rows hardly feel a vertical shift.
  const Index bands = std::clamp<Index>(shape.y / 8, 1, 4);
  std::vector<float> sums;
  std::vector<double> used;
  for (Index v = 0; v < shape.z; ++v) {
    if (!alignment.views[v].used) continue;
    used.push_back(angles[v]);
    sums.resize(used.size() * bands * shape.x);
    const std::span<float> own = std::span(sums).last(bands * shape.x);
    for (Index i = 0; i < shape.frame_size(); ++i)
      own[i / shape.x * bands / shape.y * shape.x + i % shape.x] += frames.view(v)[i];
  }
  const View<const float> rows(Device::cpu(level.frames.device().threads()), sums.data(),
                               {std::ssize(used), bands, shape.x});
  return level.window(alignment).map()({find_center(rows, used).column, 0}).x;
}

}  // namespace tomolith::scan
