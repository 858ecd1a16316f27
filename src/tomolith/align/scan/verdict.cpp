#include "tomolith/align/scan/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/core/statistics.hpp"
#include "tomolith/tomo/angles.hpp"

namespace tomolith::scan {
namespace {

/// Scores below this are what noise gives.
constexpr double chance = 0.1;
/// Shifts below this, RMS in pixels, do a volume less harm than resampling does.
constexpr double negligible = 0.05;

template <class Value>
std::vector<double> of_used(const Alignment& alignment, Value value) {
  std::vector<double> values;
  for (Index v = 0; v < std::ssize(alignment.views); ++v) {
    if (alignment.views[v].used) values.push_back(value(v));
  }
  return values;
}

double root_mean_square(const std::vector<double>& values) {
  double squares = 0;
  for (const double value : values) squares += value * value;
  return std::sqrt(squares / static_cast<double>(values.size()));
}

Point median_errors(const std::vector<Match>& matches, const Alignment& alignment) {
  return {median(of_used(alignment, [&](Index v) { return matches[v].errors.x; })),
          median(of_used(alignment, [&](Index v) { return matches[v].errors.y; }))};
}

}  // namespace

std::vector<Index> hopeless_views(const std::vector<Match>& matches, std::span<const double> angles,
                                  const Alignment& alignment) {
  const std::vector<double> usual =
      local_medians(of_used(alignment, [&](Index v) { return matches[v].score; }),
                    of_used(alignment, [&](Index v) { return angles[v]; }));
  std::vector<Index> views;
  for (Index v = 0, k = 0; v < std::ssize(matches); ++v) {
    if (!alignment.views[v].used) continue;
    const double near = usual[k++];
    const double score = matches[v].score;
    if (near > 2 * chance && (score < 0.4 * near || 1 - score > 5 * (1 - near) + chance)) views.push_back(v);
  }
  return views;
}

double quality_of(const std::vector<Match>& matches, const Alignment& alignment) {
  if (matches.empty()) return 0;
  return std::max(0.0, median(of_used(alignment, [&](Index v) { return matches[v].score; })));
}

void rescore(const std::vector<Match>& matches, Alignment& alignment) {
  for (std::size_t v = 0; v < matches.size(); ++v) alignment.views[v].score = matches[v].score;
  alignment.quality = quality_of(matches, alignment);
}

void free_what_is_fixed(const std::vector<Match>& matches, const Alignment& alignment, Point scale,
                        Freedom& freedom) {
  if (quality_of(matches, alignment) < chance) return;
  const Point errors = median_errors(matches, alignment);
  freedom.across = freedom.across || errors.x < scale.x / 2;
  freedom.along = freedom.along || errors.y < scale.y / 2;
}

void judge(const std::vector<Match>& matches, std::span<const double> angles, Freedom freedom,
           const Alignment& start, Alignment& alignment, Monitor& monitor) {
  rescore(matches, alignment);
  const Point errors = median_errors(matches, alignment);
  const auto is_real = [&](double error, const auto& value) {
    const std::vector<double> values = of_used(alignment, value);
    const auto [low, high] = std::ranges::minmax(values);
    const double least = std::max(negligible, 2.5 * error);
    return root_mean_square(values) > least || std::max(-low, high) > 5 * least;
  };
  const bool across =
      freedom.across && is_real(errors.x, [&](Index v) { return alignment.aligned_shift(v).x; });
  const bool along =
      freedom.along && is_real(errors.y, [&](Index v) { return alignment.aligned_shift(v).y; });
  // How far a turn moves a typical pixel. The object follows most of the axis's, and over a short arc nearly
  // all.
  const double lever = std::hypot(alignment.rows, alignment.columns) / 4;
  const double axis_lever = lever / (shows_center(angles) ? 3 : 8);
  const double error = std::min(errors.x, errors.y);
  const bool tilted =
      is_real(error, [&](Index) { return (alignment.axis_angle - start.axis_angle) * axis_lever; });
  const bool turned = is_real(
      error, [&](Index v) { return (alignment.views[v].motion.angle - alignment.axis_angle) * lever; });

  const double axis_angle = tilted ? alignment.axis_angle : start.axis_angle;
  for (Index v = 0; v < std::ssize(matches); ++v) {
    ViewAlignment& view = alignment.views[v];
    view.motion.angle = axis_angle + (turned && view.used ? view.motion.angle - alignment.axis_angle : 0);
    const Point shift = view.used ? alignment.aligned_shift(v) : Point{};
    alignment.set_aligned_shift(v, {across ? shift.x : 0, along ? shift.y : 0});
  }
  alignment.axis_angle = axis_angle;
  if (!freedom.across) alignment.center = start.center;
  if (!freedom.across && !freedom.along) {
    alignment.quality = alignment.angle_offset = alignment.x_tilt = 0;
    monitor.warn("the views show too few features to align, so they are left as they are");
  } else if (!freedom.across || (!freedom.along && alignment.aligned_shape().y >= fewest_rows)) {
    monitor.warn(
        fmt::format("the views show too few features to fix their shifts {} the axis, so those are 0",
                    freedom.across ? "along" : "across"));
  } else if (!across && !along) {
    monitor.note("the shifts are within their own errors, so none is applied");
  }
}

}  // namespace tomolith::scan
