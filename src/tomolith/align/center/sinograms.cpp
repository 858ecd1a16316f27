#include "tomolith/align/center/sinograms.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

namespace tomolith::align {
namespace {

constexpr double turn = 2 * std::numbers::pi;
/// Views from which a row's stripes and roughness are judged.
constexpr Index sampled_views = 24;
/// The widest stripe that is found, in columns.
constexpr Index stripe_width = 7;
/// A stripe stands out by this many times the mean step between columns.
constexpr double stripe_height = 2;
/// The least roughness relative to the values. It keeps their rounding under `Sinograms::resolution`.
constexpr double least_roughness = 1e-4;

/// Replaces each run of non-finite values by a straight line between its neighbours.
void bridge(std::vector<double>& values) {
  const Index size = std::ssize(values);
  for (Index begin = 0; begin < size; ++begin) {
    if (std::isfinite(values[begin])) continue;
    Index end = begin;
    while (end < size && !std::isfinite(values[end])) ++end;
    const double next = end < size ? values[end] : 0;
    const double left = begin > 0 ? values[begin - 1] : next;
    const double slope = end < size ? (next - left) / (end - begin + 1) : 0;
    for (Index i = begin; i < end; ++i) values[i] = left + slope * (i - begin + 1);
  }
}

double median(std::span<double> values) {
  std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
  return values[values.size() / 2];
}

/// The median of a column's neighbourhood, which follows slopes and edges but not stripes.
double surroundings(const std::vector<double>& values, Index column) {
  std::array<double, 2 * stripe_width + 1> near{};
  for (Index i = 0; i < std::ssize(near); ++i) {
    near[i] = values[std::clamp<Index>(column + i - stripe_width, 0, std::ssize(values) - 1)];
  }
  return median(near);
}

}  // namespace

Sinograms::Sinograms(View<const float> projections, std::span<const double> angles, Monitor& monitor)
    : projections_(std::move(projections)), monitor_(monitor), rows_(rows()) {
  sort_views(angles);
  projections_.device().parallel_for(rows(), [&](Index row) { rows_[row] = inspect(row); });
}

void Sinograms::sort_views(std::span<const double> angles) {
  const auto wrapped = [&](Index view) { return std::remainder(angles[view], turn); };
  order_.resize(angles.size());
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::sort(order_, {}, [&](Index view) { return std::pair(wrapped(view), view); });

  Index first = 0;
  double widest = wrapped(order_.front()) + turn - wrapped(order_.back());
  for (Index i = 1; i < std::ssize(order_); ++i) {
    const double gap = wrapped(order_[i]) - wrapped(order_[i - 1]);
    if (gap > widest) first = i;
    widest = std::max(widest, gap);
  }
  for (Index i = 0; i < std::ssize(order_); ++i)
    angles_.push_back(wrapped(order_[i]) + (i < first ? turn : 0));
  std::ranges::rotate(order_, order_.begin() + first);
  std::ranges::rotate(angles_, angles_.begin() + first);
}

std::span<const float> Sinograms::line(Index view, Index row) const {
  return {projections_.data() + (order_[view] * rows() + row) * columns(),
          static_cast<std::size_t>(columns())};
}

Sinograms::Row Sinograms::inspect(Index row) const {
  monitor_.check();
  const Index views = std::ssize(order_);
  const Index count = std::min(sampled_views, views);
  std::vector<std::vector<double>> samples(count);
  double roughness = 0;
  double largest = 0;
  for (Index i = 0; i < count; ++i) {
    const auto source = line((2 * i + 1) * views / (2 * count), row);
    std::vector<double>& sample = samples[i];
    sample.assign(source.begin(), source.end());
    bridge(sample);
    for (Index column = 1; column < columns(); ++column) {
      roughness += std::abs(sample[column] - sample[column - 1]);
      largest = std::max(largest, std::abs(sample[column]));
    }
  }
  roughness = std::max(roughness / (count * (columns() - 1)), least_roughness * largest);

  // A stripe is its own mirror image and would pass for the axis. Unlike the object's details, it stands out
  // in most views.
  Row result{roughness > 0 ? 1 / roughness : 0, std::vector<bool>(columns())};
  for (Index column = 0; column < columns(); ++column) {
    Index quiet = 0;
    for (Index i = 0; i < count && 2 * quiet < count; ++i) {
      if (std::abs(samples[i][column] - surroundings(samples[i], column)) <= stripe_height * roughness)
        ++quiet;
    }
    result.striped[column] = 2 * quiet < count;
  }
  return result;
}

bool Sinograms::keep_stripes() {
  bool any = false;
  for (Row& row : rows_) {
    any = any || std::ranges::count(row.striped, true) > 0;
    row.striped.assign(columns(), false);
  }
  return any;
}

Profile Sinograms::blend_row(const Blend& shares, Index row) const {
  monitor_.check();
  std::vector<double> sum(columns());
  double total = 0;
  for (const auto& [view, weight] : shares) {
    const auto source = line(view, row);
    for (Index column = 0; column < std::ssize(sum); ++column) sum[column] += weight * source[column];
    total += weight;
  }
  bridge(sum);
  Profile profile(columns());
  const double scale = rows_[row].scale / total;
  const double level = sum[columns() / 2];
  for (Index column = 0; column < columns(); ++column) {
    profile[column] =
        ((rows_[row].striped[column] ? surroundings(sum, column) : sum[column]) - level) * scale;
  }
  return profile;
}

Profiles Sinograms::blend(std::span<const Blend> blends) const {
  Profiles profiles(std::ssize(blends) * rows());
  projections_.device().parallel_for(
      std::ssize(profiles), [&](Index i) { profiles[i] = blend_row(blends[i / rows()], i % rows()); });
  return profiles;
}

}  // namespace tomolith::align
