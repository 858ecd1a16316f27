#include "tomolith/align/center/opposite.hpp"

#include <algorithm>
#include <numbers>
#include <utility>

namespace tomolith::align {
namespace {

constexpr double half_turn = std::numbers::pi;
constexpr Index least_pairs = 4;
/// Pairs are averaged in this many sectors, which bounds the work and still uses every view.
constexpr Index most_sectors = 16;
/// No view is interpolated in a hole: an interval that exceeds both of these.
constexpr double hole_steps = 4;
constexpr double hole_angle = half_turn / 36;

struct Pairs {
  std::vector<Blend> front;
  std::vector<Blend> back;
};

/// Each view with its opposite, interpolated between the two nearest views.
Pairs find_pairs(const std::vector<double>& angles) {
  const double hole = std::max(hole_angle, hole_steps * (angles.back() - angles.front()) / angles.size());
  Pairs pairs;
  for (Index view = 0; angles[view] + half_turn <= angles.back(); ++view) {
    const double opposite = angles[view] + half_turn;
    const Index next = std::ranges::lower_bound(angles, opposite) - angles.begin();
    const double interval = angles[next] - angles[next - 1];
    if (interval > hole) continue;
    const double share = (opposite - angles[next - 1]) / interval;
    pairs.front.push_back({{view, 1}});
    pairs.back.push_back({{next - 1, 1 - share}, {next, share}});
  }
  return pairs;
}

std::vector<Blend> merge_into_sectors(const std::vector<Blend>& blends) {
  std::vector<Blend> sectors(std::min(most_sectors, std::ssize(blends)));
  for (std::size_t i = 0; i < blends.size(); ++i) {
    Blend& sector = sectors[i * sectors.size() / blends.size()];
    sector.insert(sector.end(), blends[i].begin(), blends[i].end());
  }
  return sectors;
}

/// Subtracts each row's mean over the sectors, and returns those means.
Profiles extract_means(Profiles& profiles, Index rows) {
  const Index count = std::ssize(profiles);
  Profiles means(rows, Profile(profiles.front().size()));
  for (Index i = 0; i < count; ++i) add(means[i % rows], static_cast<double>(rows) / count, profiles[i]);
  for (Index i = 0; i < count; ++i) add(profiles[i], -1, means[i % rows]);
  return means;
}

}  // namespace

std::vector<Mirror> compare_opposite_views(const Sinograms& sinograms, std::span<const Octave> octaves) {
  const Pairs pairs = find_pairs(sinograms.angles());
  if (std::ssize(pairs.front) < least_pairs) return {};
  Profiles front = sinograms.blend(merge_into_sectors(pairs.front));
  Profiles back = sinograms.blend(merge_into_sectors(pairs.back));

  // What changes with the angle is free of stripes, and what does not is all that a cylinder shows.
  // Compared apart, each counts for as much as it matches.
  const Profiles front_means = extract_means(front, sinograms.rows());
  const Profiles back_means = extract_means(back, sinograms.rows());
  const Index sectors = std::ssize(front) / sinograms.rows();
  std::vector<Mirror> mirrors;
  for (const Octave& octave : octaves) {
    mirrors.push_back({&octave, octave.details(front_means), octave.details(back_means)});
    mirrors.push_back({&octave, octave.details(front), octave.details(back), 0, sectors});
  }
  return mirrors;
}

}  // namespace tomolith::align
