#include "tomolith/align/center/mirror.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "tomolith/align/center/sinograms.hpp"

namespace tomolith::align {
namespace {

/// No single match counts for more than this correlation.
constexpr double best_correlation = 0.99;
/// An overlap with less than this share of the usual energy in each column holds nothing.
constexpr double faint = 1e-4;
/// Sectors show the same object, so no more than this many count as independent.
constexpr float independent_sectors = 4;
/// The rounding in a convolution, relative to its peak, with a margin.
constexpr double rounding = 1e-5;
/// Below this correlation of the slopes, a step would follow noise.
constexpr double least_correlation = 0.3;
/// Interpolation errs by about this, in columns.
constexpr double least_error = 1e-3;

Profile times(Profile a, const Profile& b) {
  std::ranges::transform(a, b, a.begin(), std::multiplies());
  return a;
}

double sum(const Profile& profile) { return std::accumulate(profile.begin(), profile.end(), 0.0); }

double mismatch_floor(const Mirror& mirror) {
  return mirror.model_error + Sinograms::resolution * Sinograms::resolution;
}

/// In each column, summed over the sectors. Rows may be copies of each other, so they count as one sample.
struct Power {
  Profile total;
  Profile squares;
};

Power power_of(const Mirror& mirror) {
  const Index columns = mirror.octave->transform().columns();
  const Index rows = std::ssize(mirror.front) / mirror.sectors;
  Power power{Profile(columns), Profile(columns)};
  for (Index first = 0; first < std::ssize(mirror.front); first += rows) {
    Profile sector(columns);
    for (Index pair = first; pair < first + rows; ++pair) {
      add(sector, 0.5, times(mirror.front[pair], mirror.front[pair]));
      add(sector, 0.5, times(mirror.back[pair], mirror.back[pair]));
    }
    add(power.total, 1, sector);
    add(power.squares, 1, times(sector, sector));
  }
  for (Index u = 0; u < columns; ++u) {
    power.squares[u] = std::max(power.squares[u], power.total[u] * power.total[u] / independent_sectors);
  }
  return power;
}

/// The values at `center - reach` to `center + reach`, by cubic interpolation.
std::vector<double> around(const Profile& profile, double center, Index reach) {
  const double f = center - std::floor(center);
  const float* first = profile.data() + static_cast<Index>(center) - reach;
  std::vector<double> values(2 * reach + 1);
  const double before = -f * (f - 1) * (f - 2) / 6;
  const double left = (f + 1) * (f - 1) * (f - 2) / 2;
  const double right = -(f + 1) * f * (f - 2) / 2;
  const double after = (f + 1) * f * (f - 1) / 6;
  for (Index i = 0; i < std::ssize(values); ++i) {
    values[i] = before * first[i - 1] + left * first[i] + right * first[i + 1] + after * first[i + 2];
  }
  return values;
}

/// Products of the two sides' difference and mean slope.
struct Moments {
  double difference_squared = 0;
  double difference_slope = 0;
  double slope_squared = 0;
  double slope_product = 0;  ///< Of one side's slope and the other's, to which noise adds nothing.
};

/// At each distance from `center`, summed over the pairs. The first and last stay zero.
std::vector<Moments> moments_around(const Mirror& mirror, double center, Index reach) {
  std::vector<Moments> moments(2 * reach + 1);
  for (Index pair = 0; pair < std::ssize(mirror.front); ++pair) {
    const std::vector<double> front = around(mirror.front[pair], center, reach);
    std::vector<double> back = around(mirror.back[pair], center, reach);
    std::ranges::reverse(back);
    for (Index i = 1; i < 2 * reach; ++i) {
      const double difference = front[i] - back[i];
      const double front_slope = (front[i + 1] - front[i - 1]) / 2;
      const double back_slope = (back[i + 1] - back[i - 1]) / 2;
      const double slope = (front_slope + back_slope) / 2;
      moments[i].difference_squared += difference * difference;
      moments[i].difference_slope += difference * slope;
      moments[i].slope_squared += slope * slope;
      moments[i].slope_product += front_slope * back_slope;
    }
  }
  return moments;
}

}  // namespace

Evidence evidence(const Mirror& mirror) {
  const Transform& transform = mirror.octave->transform();
  const Index columns = transform.columns();
  const Profile weights = mirror.octave->weights();

  // Mirroring in column `t / 2` takes `u` to `t - u`, so each sum over the overlap is a convolution.
  Profile cross(2 * columns - 1);
  for (Index pair = 0; pair < std::ssize(mirror.front); ++pair) {
    add(cross, 1, transform.convolve(times(mirror.front[pair], weights), times(mirror.back[pair], weights)));
  }
  const Power power = power_of(mirror);
  const Profile squared_weights = times(weights, weights);
  const Profile overlap = transform.convolve(weights, weights);
  Profile energy = transform.convolve(times(power.total, weights), weights);
  const Profile squares = transform.convolve(times(power.squares, squared_weights), squared_weights);
  const double total = sum(power.total);
  const double total_squares = sum(power.squares);
  const double floor = faint * total / columns + mismatch_floor(mirror) / 2;

  Profile likelihood(cross.size());
  for (Index t = 0; t < std::ssize(likelihood); ++t) {
    const bool matches = cross[t] > 0 && energy[t] > 0 && total_squares > 0;
    if (!matches) continue;
    const double limit = energy[t] + floor * std::abs(overlap[t]) + rounding * total;
    const double correlation = std::min(cross[t] / limit, best_correlation);
    // Kish's effective sample size: empty columns do not count, so one blob that matches another is little.
    const double occupied = std::pow(energy[t], 2) / (std::abs(squares[t]) + rounding * total_squares);
    const double samples = occupied / mirror.octave->grain();
    likelihood[t] = -samples / 2 * std::log1p(-correlation * correlation);
  }
  return {std::move(cross), std::move(energy), std::move(likelihood)};
}

std::optional<Estimate> improve(const Mirror& mirror, double center) {
  const Octave& octave = *mirror.octave;
  const double room = std::min(center - 1, octave.transform().columns() - 3 - center);
  if (!(room >= 2 * octave.blur())) return {};
  const auto reach = static_cast<Index>(room);
  const std::vector<Moments> moments = moments_around(mirror, center, reach);
  const auto weighted_sum = [&](auto term) {
    double total = 0;
    for (Index i = -reach; i <= reach; ++i) {
      const double weight = octave.weight(center + i) * octave.weight(center - i);
      total += weight * std::invoke(term, moments[i + reach]);
    }
    return total;
  };

  const double slopes = weighted_sum(&Moments::slope_squared);
  const double signal = weighted_sum(&Moments::slope_product);
  if (!(signal > least_correlation * (2 * slopes - signal))) return {};
  const double shift = weighted_sum(&Moments::difference_slope) / slopes;

  // What mismatch remains gives the shift's variance in two ways: as noise spread evenly, and by White's
  // sandwich formula, which sees mismatch that sits on the object's edges or repeats in every row.
  const double width = weighted_sum([](const Moments&) { return 1.0; });
  const double mismatch = weighted_sum(&Moments::difference_squared) - shift * shift * slopes;
  const double even = mismatch / (width * std::ssize(mirror.front));
  const double sandwich = weighted_sum(
      [&](const Moments& at) { return std::pow(at.difference_slope - shift * at.slope_squared, 2); });
  const double variance =
      (octave.grain() * std::max(even, sandwich / signal) + mismatch_floor(mirror) * width / 2) / signal;
  // A mirror image moves twice as far as the axis.
  return Estimate{center - shift / 2, variance / 4 + least_error * least_error};
}

}  // namespace tomolith::align
