#include "tomolith/correct/stripes/profile.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <utility>

#include "tomolith/core/statistics.hpp"

namespace tomolith::stripes {
namespace {

/// Minimises `sum trust (curve - profile)^2 + sum stiffness (second difference)^2`. The stiffness of the
/// difference round column `x` is at `x + 1`, with zeros at both ends. The matrix has five diagonals, and is
/// factored as `L D L^T`.
Profile whittaker(const Profile& profile, const Profile& trust, const Profile& stiffness) {
  struct Row {
    double pivot = 0;
    double next = 0;
    double second = 0;
    double solved = 0;
  };
  const Index count = std::ssize(profile);
  std::vector<Row> rows(count + 2);
  for (Index x = 0; x < count; ++x) {
    const Row far = rows[x];
    const Row near = rows[x + 1];
    const double pivot = trust[x] + stiffness[x] + 4 * stiffness[x + 1] + stiffness[x + 2] -
                         far.second * far.second * far.pivot - near.next * near.next * near.pivot;
    const double coupling = -2 * (stiffness[x + 1] + stiffness[x + 2]) - near.next * near.second * near.pivot;
    rows[x + 2] = {pivot, coupling / pivot, stiffness[x + 2] / pivot,
                   trust[x] * profile[x] - near.next * near.solved - far.second * far.solved};
  }
  Profile curve(count + 2);
  for (Index x = count - 1; x >= 0; --x) {
    const Row& row = rows[x + 2];
    curve[x] = row.solved / row.pivot - row.second * curve[x + 2] - row.next * curve[x + 1];
  }
  curve.resize(count);
  return curve;
}

}  // namespace

Profile operator-(Profile a, const Profile& b) {
  std::ranges::transform(a, b, a.begin(), std::minus());
  return a;
}

Profile differences(const Profile& profile) { return Profile(profile.begin() + 1, profile.end()) - profile; }

double spread(const Profile& profile, Index begin, Index end) {
  begin = std::max<Index>(begin, 0);
  const auto [low, high] =
      std::ranges::minmax(std::span(profile).subspan(begin, std::min(end, std::ssize(profile)) - begin));
  return high - low;
}

Profile running_median(const Profile& profile, Index window) {
  const Index last = std::ssize(profile) - 1;
  const Index half = std::min(window / 2, last);
  const auto at = [&](Index x) { return profile[last - std::abs(last - std::abs(x))]; };
  Profile sorted;
  for (Index x = -half; x <= half; ++x) sorted.push_back(at(x));
  std::ranges::sort(sorted);
  Profile medians(profile.size(), sorted[half]);
  for (Index x = 1; x <= last; ++x) {
    const double leaving = at(x - half - 1);
    const double coming = at(x + half);
    Index place = std::ranges::count_if(sorted, [&](double value) { return value < leaving; });
    for (; place < 2 * half && sorted[place + 1] < coming; ++place) sorted[place] = sorted[place + 1];
    for (; place > 0 && sorted[place - 1] > coming; --place) sorted[place] = sorted[place - 1];
    sorted[place] = coming;
    medians[x] = sorted[half];
  }
  return medians;
}

// Third differences hold little of the object, and 20 times the variance of the noise.
double noise_of(const Profile& profile) {
  Profile sizes = differences(differences(differences(profile)));
  for (double& size : sizes) size = std::abs(size);
  return std::max({1.4826 * median(std::move(sizes)) / std::sqrt(20.0),
                   1e-6 * spread(profile, 0, std::ssize(profile)), 1e-60});
}

std::vector<Gap> gaps_of(const Marks& marks) {
  const Index count = std::ssize(marks);
  std::vector<Gap> gaps;
  for (Index begin = 0, end = 0; begin < count; begin = ++end) {
    while (end < count && marks[end]) ++end;
    for (Index x = begin; x < end && end - begin < count; ++x)
      gaps.push_back({x, begin > 0 ? begin - 1 : end, end < count ? end : begin - 1});
  }
  return gaps;
}

Profile bridged(Profile profile, const std::vector<Gap>& gaps) {
  for (const auto [x, left, right] : gaps) {
    profile[x] = profile[left] + (profile[right] - profile[left]) * static_cast<double>(x - left) /
                                     static_cast<double>(std::max<Index>(right - left, 1));
  }
  return profile;
}

// Each round loosens the curve where the last one bent, and stiffens it elsewhere.
Profile smoothed(const Profile& profile, const std::vector<Gap>& gaps, double noise, Index size) {
  constexpr int rounds = 5;
  constexpr double first_stiffness = 3;
  const double least_slack = std::pow(5 / static_cast<double>(size), 4);
  const Profile known = bridged(profile, gaps);
  Profile trust(profile.size(), 1);
  for (const Gap& gap : gaps) trust[gap.column] = 1e-7;
  Profile stiffness(profile.size() + 2);
  std::fill(stiffness.begin() + 2, stiffness.end() - 2, first_stiffness);
  Profile curve = whittaker(known, trust, stiffness);
  for (int round = 1; round < rounds; ++round) {
    for (std::size_t x = 1; x + 1 < curve.size(); ++x) {
      const double bend = (curve[x - 1] - 2 * curve[x] + curve[x + 1]) / noise;
      stiffness[x + 1] = 1 / (least_slack + bend * bend);
    }
    curve = whittaker(known, trust, stiffness);
  }
  // Across a long gap the curve may swing far.
  const auto [low, high] = std::ranges::minmax(profile);
  for (double& value : curve) value = std::clamp(value, low, high);
  return curve;
}

}  // namespace tomolith::stripes
