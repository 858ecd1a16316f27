#include "tomolith/tomo/angles.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

constexpr double turn = 2 * std::numbers::pi;
/// A gap over this many ordinary ones is missing data. Uniformly random angles lose 0.3% of their arc to it.
constexpr double widest_gap = 4;
/// Angles closer than this are equal; float32 degrees differ by less.
constexpr double same_angle = 1e-5;

double wrapped(double angle, double period) {
  return angle - period * std::floor((angle + same_angle) / period);
}

/// From each view of `order` to the next, round the circle.
std::vector<double> gaps_after(std::span<const double> angles, std::span<const Index> order, double period) {
  std::vector<double> gaps(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) {
    const bool last = i + 1 == order.size();
    gaps[i] = wrapped(angles[order[last ? 0 : i + 1]], period) + (last ? period : 0) -
              wrapped(angles[order[i]], period);
  }
  return gaps;
}

/// The gap that a random angle is expected to lie in, with the missing parts left out. Weighting gaps by
/// their length makes repeated angles count for nothing.
double ordinary_gap(std::vector<double> gaps) {
  std::erase_if(gaps, [](double gap) { return gap < same_angle; });
  std::ranges::sort(gaps);
  const std::size_t fewest = gaps.size() - std::max<std::size_t>(1, gaps.size() / 10);
  double squares = 0;
  double total = 0;
  for (std::size_t i = 0;
       i < gaps.size() && (i < std::max<std::size_t>(fewest, 1) || gaps[i] <= widest_gap * squares / total);
       ++i) {
    squares += gaps[i] * gaps[i];
    total += gaps[i];
  }
  return squares / total;
}

}  // namespace

std::vector<double> even_angles(Index count, double arc) {
  std::vector<double> angles(count);
  for (Index view = 0; view < count; ++view) angles[view] = arc * view / count;
  return angles;
}

void require_radians(std::span<const double> angles) {
  if (angles.size() < 2) return;
  const auto [low, high] = std::ranges::minmax(angles);
  const double span = high - low;
  const auto is_turn = [](double arc) { return std::abs(arc - 180) < 0.01 || std::abs(arc - 360) < 0.01; };
  const bool whole = std::ranges::all_of(angles, [](double angle) { return angle == std::round(angle); });
  if (span > turn &&
      (whole || is_turn(span) || is_turn(span + span / static_cast<double>(angles.size() - 1)))) {
    throw InputError(
        fmt::format("the angles run from {:g} to {:g}, which looks like degrees; give radians", low, high));
  }
}

std::vector<Index> angle_order(std::span<const double> angles, double period) {
  std::vector<Index> order(angles.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index view) { return wrapped(angles[view], period); });
  return order;
}

std::vector<double> angle_weights(std::span<const double> angles, double period) {
  const std::vector<Index> order = angle_order(angles, period);
  std::vector<double> gaps = gaps_after(angles, order, period);
  const double ordinary = ordinary_gap(gaps);
  std::ranges::replace_if(gaps, [&](double gap) { return gap > widest_gap * ordinary; }, ordinary);

  std::vector<double> weights(angles.size());
  for (std::size_t first = 0, end = 0; first < order.size(); first = end) {
    double interval = gaps[(first + order.size() - 1) % order.size()] / 2;
    for (end = first + 1; end < order.size() && gaps[end - 1] < same_angle; ++end) interval += gaps[end - 1];
    interval += gaps[end - 1] / 2;
    for (std::size_t i = first; i < end; ++i) weights[order[i]] = interval / static_cast<double>(end - first);
  }
  return weights;
}

double covered_arc(std::span<const double> angles) {
  std::vector<double> gaps = gaps_after(angles, angle_order(angles, turn), turn);
  double& widest = *std::ranges::max_element(gaps);
  const double arc = turn - std::exchange(widest, 0);
  return *std::ranges::max_element(gaps) < same_angle ? 0 : std::min(turn, arc + ordinary_gap(gaps));
}

bool is_full_turn(std::span<const double> angles) {
  const std::vector<double> gaps = gaps_after(angles, angle_order(angles, turn), turn);
  return std::ranges::max(gaps) <= std::min(turn / 3, widest_gap * ordinary_gap(gaps));
}

bool shows_center(std::span<const double> angles) {
  return covered_arc(angles) >= 169.999 * std::numbers::pi / 180;
}

}  // namespace tomolith
