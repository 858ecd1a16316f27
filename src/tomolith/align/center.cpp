#include "tomolith/align/center.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "tomolith/align/center/opposite.hpp"
#include "tomolith/align/center/seam.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

using namespace align;

/// Peaks of the evidence this close, in half columns, are one.
constexpr Index peak_reach = 2;
/// The best peak is just trusted when it leads this multiple of the next by this margin.
constexpr double rival_factor = 1.5;
constexpr double trusted_lead = 4;
/// The standard error that is just trusted, in columns. On simulated scans it is about twice the true one.
constexpr double trusted_error = 0.7;
/// Neighbouring octaves share much of their information.
constexpr double octave_overlap = 2;
/// Stripes that move the centre by more than this many columns are not part of the object.
constexpr double kept_stripes_move = 0.5;
/// Below this standard error, in columns, no match is better than another.
constexpr double negligible_error = 0.05;
constexpr int most_steps = 8;
constexpr double settled_step = 2e-3;

void validate(const View<const float>& projections, std::span<const double> angles) {
  if (std::ssize(angles) != projections.shape().z) {
    throw InputError(
        fmt::format("the centre search has {} views but {} angles", projections.shape().z, angles.size()));
  }
  for (std::size_t view = 0; view < angles.size(); ++view) {
    if (!std::isfinite(angles[view])) {
      throw InputError(fmt::format("the angle of view {} is {}", view, angles[view]));
    }
  }
  if (projections.size() > 0 && projections.device().kind() != DeviceKind::cpu) {
    throw InputError("the centre search needs its projections in host memory");
  }
}

std::vector<Mirror> compare(const Sinograms& sinograms, std::span<const Octave> octaves) {
  std::vector<std::optional<Mirror>> seams(octaves.size());
  octaves.front().transform().device().parallel_for(
      std::ssize(octaves), [&](Index i) { seams[i] = compare_across_seam(sinograms, octaves[i]); });
  std::vector<Mirror> mirrors = compare_opposite_views(sinograms, octaves);
  for (std::optional<Mirror>& seam : seams) {
    if (seam) mirrors.push_back(std::move(*seam));
  }
  return mirrors;
}

/// `function` of each mirror, in order, so that sums do not depend on the threads.
template <class Function>
auto map(const std::vector<Mirror>& mirrors, Monitor& monitor, Function function) {
  std::vector<decltype(function(mirrors.front()))> results(mirrors.size());
  mirrors.front().octave->transform().device().parallel_for(std::ssize(mirrors), [&](Index i) {
    monitor.check();
    results[i] = function(mirrors[i]);
  });
  return results;
}

struct Peak {
  double column = 0;
  double lead = 0;   ///< Over any other place, in evidence.
  Profile evidence;  ///< For each half column.
};

/// The likeliest centre anywhere on the detector, to half a column.
Peak search(const std::vector<Mirror>& mirrors, Monitor& monitor) {
  const std::vector<Evidence> parts = map(mirrors, monitor, evidence);
  Profile total(parts.front().likelihood.size());
  for (const Evidence& part : parts) add(total, 1, part.likelihood);

  const Index best = std::ranges::max_element(total) - total.begin();
  float rival = 0;
  for (Index t = 1; t + 1 < std::ssize(total); ++t) {
    const bool peak = total[t] >= std::max(total[t - 1], total[t + 1]);
    if (peak && std::abs(t - best) > peak_reach) rival = std::max(rival, total[t]);
  }

  // A match of a few details counts for less where the rest of the overlap disagrees.
  double cross = 0;
  double energy = 0;
  for (const Evidence& part : parts) {
    cross += part.cross[best];
    energy += part.energy[best];
  }
  return {best / 2.0, cross > 0 && energy > 0 ? cross / energy * (total[best] - rival_factor * rival) : 0,
          total};
}

/// The mean by inverse variance. Its variance grows if the estimates disagree (Birge's ratio).
std::optional<Estimate> pool(std::vector<std::optional<Estimate>> estimates) {
  std::erase(estimates, std::nullopt);
  if (estimates.empty()) return {};
  double precision = 0;
  double mean = 0;
  for (const auto& estimate : estimates) {
    precision += 1 / estimate->variance;
    mean += estimate->column / estimate->variance;
  }
  mean /= precision;
  double scatter = 0;
  for (const auto& estimate : estimates) scatter += std::pow(estimate->column - mean, 2) / estimate->variance;
  scatter /= std::max<Index>(1, std::ssize(estimates) - 1);
  return Estimate{mean, octave_overlap * std::max(1.0, scatter) / precision};
}

/// Nothing if no match holds near `column`. Steps that do not settle show in the variance.
std::optional<Estimate> refine(const std::vector<Mirror>& mirrors, double column, Monitor& monitor) {
  std::optional<Estimate> estimate;
  for (int step = 0; step < most_steps; ++step) {
    estimate = pool(map(mirrors, monitor, [&](const Mirror& mirror) { return improve(mirror, column); }));
    if (!estimate) break;
    const double move = estimate->column - std::exchange(column, estimate->column);
    estimate->variance += move * move;
    if (std::abs(move) < settled_step) break;
  }
  return estimate;
}

/// Either doubt alone, at its limit, brings it down to `Center::trusted`.
double confidence(const Peak& peak, const Estimate& estimate) {
  if (!(peak.lead > 0)) return 0;
  const double place_doubt = std::pow(trusted_lead / peak.lead, 2);
  const double precision_doubt = estimate.variance / (trusted_error * trusted_error);
  return 1 / (1 + place_doubt + precision_doubt);
}

}  // namespace

Center find_center(View<const float> projections, std::span<const double> angles, Monitor& monitor) {
  validate(projections, angles);
  const Index columns = projections.shape().x;
  Center unknown{std::max<Index>(columns - 1, 0) / 2.0, 0};
  if (projections.size() == 0) return unknown;
  const Transform transform(projections.device(), columns);
  const std::vector<Octave> octaves = Octave::all(transform);
  if (octaves.empty()) return unknown;

  Sinograms sinograms(std::move(projections), angles, monitor);
  std::vector<Mirror> mirrors = compare(sinograms, octaves);
  if (mirrors.empty()) return unknown;
  const Peak peak = search(mirrors, monitor);
  std::optional<Estimate> estimate = refine(mirrors, peak.column, monitor);
  if (!estimate) return unknown;

  // The walls of a tube on the axis look like stripes too, but they match each other.
  if (sinograms.keep_stripes()) {
    mirrors.clear();  // Makes room for the second set.
    const std::optional<Estimate> kept = refine(compare(sinograms, octaves), estimate->column, monitor);
    if (kept && kept->variance < std::max(estimate->variance, negligible_error * negligible_error) &&
        std::abs(kept->column - estimate->column) < kept_stripes_move) {
      estimate = kept;
    }
  }
  Center center{estimate->column, confidence(peak, *estimate)};
  center.scores.assign(peak.evidence.begin(), peak.evidence.end());
  for (Index t = 0; t < std::ssize(center.scores); ++t) center.tried_columns.push_back(t / 2.0);
  return center;
}

}  // namespace tomolith
