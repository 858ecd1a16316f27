// A median across sorted columns removes stripes, but also the wall of a tube round the axis. So a stripe
// must show that it is one: the profile goes on beyond it as it began, whereas any ring in the object leaves
// a step, since the rays inside it cross it too. What remains is smoothed only as far as its noise reaches.

#include "tomolith/correct/stripes/estimate.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>

namespace tomolith::stripes {
namespace {

/// The window of the medians that pass over stripes of one or two columns, and of those for a neighbourhood.
constexpr Index narrow = 5;
constexpr Index nearby = 11;

/// The lower and the higher of the medians before and after each column.
std::vector<std::pair<double, double>> sides_of(const Profile& profile) {
  const Profile medians = running_median(profile, nearby);
  const Index last = std::ssize(profile) - 1;
  const Index away = std::min(nearby / 2 + 1, last / 2);
  std::vector<std::pair<double, double>> sides(profile.size());
  for (Index x = 0; x <= last; ++x)
    sides[x] = std::minmax(medians[x >= away ? x - away : x + away],
                           medians[x + away <= last ? x + away : x - away]);
  return sides;
}

/// Columns that hardly respond, that flicker, or whose error changes from view to view.
Marks dead_columns(const Columns& columns) {
  const Profile& level = columns.level;
  const Index count = std::ssize(level);
  Profile scatter(count);
  for (Index x = 1; x + 1 < count; ++x) {
    const double usual = level[x] - (level[x - 1] + level[x + 1]) / 2;
    // The margin covers the rounding of the sums.
    scatter[x] = std::sqrt(std::max(0.0, columns.bend[x] - 1.001 * usual * usual));
  }
  const auto changes = sides_of(columns.change);
  const auto scatters = sides_of(scatter);
  const Profile raised = level - running_median(level, nearby);
  const double least = 1e-4 * spread(level, 0, count);
  Marks dead(count);
  for (Index x = 0; x < count; ++x) {
    const double change = columns.change[x];
    const auto [low, high] = changes[x];
    const bool is_stuck = change < 0.4 * low && low > least;
    // The rays along a dense wall are noisy too, but by less than they are raised.
    const bool flickers = change > 2.5 * high && change > high + 0.1 * std::abs(raised[x]) + least;
    // At an edge that wobbles, the neighbours differ as much.
    const bool strays =
        scatter[x] > std::max({3 * scatters[x].second, 1.5 * std::sqrt(columns.slope[x]), least});
    dead[x] = is_stuck || flickers || strays;
  }
  return dead;
}

/// Columns that lie on one side of a profile's running median.
struct Run {
  Index begin;
  Index end;
  double peak;  ///< The largest distance, with its sign.
  double step;  ///< How far the median moves meanwhile, beyond its trend.
};

struct Departures {
  Profile baseline;
  std::vector<Run> runs;
};

// On a slope a median follows every stripe, so the trend is taken out first.
Departures departures_of(const Profile& profile, double noise, Index window) {
  const Index count = std::ssize(profile);
  const Profile slopes = running_median(differences(profile), std::max(window, nearby));
  Profile trend(count);
  std::partial_sum(slopes.begin(), slopes.end(), trend.begin() + 1);
  const Profile level = running_median(profile - trend, window);
  const Profile distance = profile - trend - level;
  Departures found{profile - distance};
  for (Index begin = 0, end = 1; begin < count; begin = end++) {
    const double sign = distance[begin] < 0 ? -1 : 1;
    double peak = sign * distance[begin];
    if (peak <= 1.5 * noise) continue;
    for (; end < count && sign * distance[end] > 1.5 * noise; ++end)
      peak = std::max(peak, sign * distance[end]);
    if (peak <= 3.5 * noise) continue;
    Run run{begin, end, sign * peak};
    while (window > narrow && sign * distance[run.begin] < 0.1 * peak) ++run.begin;
    while (window > narrow && sign * distance[run.end - 1] < 0.1 * peak) --run.end;
    run.step = spread(level, run.begin - 2, run.end + 2);
    found.runs.push_back(run);
  }
  return found;
}

/// Some columns, against the parabola through those on both sides.
struct Bump {
  Profile parabola;
  double height;  ///< The mean distance from it.
  double misfit;  ///< The variance of the sides about it.
};

std::optional<Bump> bump_of(const Profile& profile, Index begin, Index end) {
  const Index side = std::min({std::max<Index>(6, (end - begin) / 2), begin, std::ssize(profile) - end});
  if (side < 3) return {};
  const double middle = static_cast<double>(begin + end - 1) / 2;
  const auto mean_of = [&](const auto& term) {
    double total = 0;
    for (Index k = 0; k < 2 * side; ++k) {
      const Index x = k < side ? begin - side + k : end - side + k;
      total += term(static_cast<double>(x) - middle, profile[x]);
    }
    return total / static_cast<double>(2 * side);
  };
  // The sides are symmetric, so 1, t and t^2 less its mean are orthogonal on them.
  const double square = mean_of([](double t, double) { return t * t; });
  const double level = mean_of([](double, double y) { return y; });
  const double slope = mean_of([](double t, double y) { return t * y; }) / square;
  const double curve = mean_of([&](double t, double y) { return (t * t - square) * y; }) /
                       mean_of([&](double t, double) { return (t * t - square) * (t * t - square); });
  const auto at = [&](double t) { return level + slope * t + curve * (t * t - square); };
  Bump bump{{}, 0, mean_of([&](double t, double y) { return (y - at(t)) * (y - at(t)); })};
  for (Index x = begin; x < end; ++x) {
    bump.parabola.push_back(at(static_cast<double>(x) - middle));
    bump.height += (profile[x] - bump.parabola.back()) / static_cast<double>(end - begin);
  }
  return bump;
}

/// Finds the stripes that stand out from the noise of the columns' levels, the narrow ones first.
class Search {
 public:
  Search(Columns& columns, Marks dead, double center)
      : marks(std::move(dead)),
        noise(noise_of(columns.level)),
        columns_(columns),
        rest_(columns.level),
        wide_(marks.size()),
        center_(center) {}

  void mark_narrow() {
    const Departures found = departures_of(rest_, noise, narrow);
    for (const Run& run : found.runs) {
      if (std::abs(run.peak) > 3 * (run.step - 2 * noise))
        mark(run.begin, run.end, &found.baseline[run.begin]);
    }
  }

  /// Two sharp steps that undo each other give a stripe's height, so what lies under it can stay.
  void lower_plateaus(Index widest) {
    const Profile steps = differences(rest_);
    Index begin = 0;
    double rise = 0;
    for (Index end = 3; end + 1 < std::ssize(steps); ++end) {
      std::array around{steps[end - 3], steps[end - 2], steps[end], steps[end + 1]};
      std::ranges::sort(around);
      const double fall = (around[1] + around[2]) / 2 - steps[end - 1];
      if (std::abs(fall) <= std::max(7 * noise, 3 * (around[3] - around[0] - 5 * noise))) continue;
      const bool is_pair = rise * fall > 0 && end - begin > 2 && end - begin <= widest &&
                           std::abs(rise - fall) < 0.2 * std::abs(rise + fall) + 4 * noise;
      // A rod on the axis is its own mirror image.
      if (is_pair && std::abs(static_cast<double>(begin + end - 1) - 2 * center_) > 3) {
        for (Index x = begin; x < end; ++x)
          lower(x,
                std::lerp(rise, fall, static_cast<double>(x - begin) / static_cast<double>(end - begin - 1)));
        rise = 0;
      } else {
        begin = end;
        rise = -fall;
      }
    }
  }

  void mark_wide(Index window) {
    for (const Run& run : departures_of(rest_, noise, window).runs) {
      std::optional<Bump> best;
      Index first = 0;
      for (const Index margin : {1, 2, 4}) {
        const std::optional<Bump> bump = bump_of(rest_, run.begin - margin, run.end + margin);
        if (bump && bump->height * run.peak > 0 && is_stripe(*bump, run.begin - margin, run.end + margin) &&
            (!best ||
             bump->misfit * best->height * best->height < best->misfit * bump->height * bump->height)) {
          best = bump;
          first = run.begin - margin;
        }
      }
      if (!best) continue;
      mark(first, first + std::ssize(best->parabola), best->parabola.data());
      std::fill_n(wide_.begin() + first, best->parabola.size(), true);
    }
  }

  Marks marks;
  double noise;

 private:
  void mark(Index begin, Index end, const double* baseline) {
    std::copy_n(baseline, end - begin, rest_.begin() + begin);
    std::fill(marks.begin() + begin, marks.begin() + end, true);
  }

  void lower(Index x, double height) {
    rest_[x] -= height;
    columns_.level[x] -= height;
    for (Profile& band : columns_.bands) band[x] -= height;
  }

  bool is_stripe(const Bump& bump, Index begin, Index end) const {
    const double height = std::abs(bump.height);
    const auto width = static_cast<double>(end - begin);
    const double misfit = std::sqrt(std::max(0.0, bump.misfit - noise * noise));
    if (height < 4 * noise * std::sqrt(1 / width + 0.2) || height < 12 * misfit ||
        height < std::abs(bump.parabola.back() - bump.parabola.front()) ||
        std::find(wide_.begin() + begin, wide_.begin() + end, true) != wide_.begin() + end)
      return false;
    const Index mirrored = std::llround(2 * center_) - end + 1;
    const std::optional<Bump> opposite = bump_of(rest_, mirrored, mirrored + end - begin);
    if (opposite ? opposite->height / bump.height > 0.5 : height < 48 * misfit) return false;
    // A part of the object that lingers there raises only some of the views.
    return std::ranges::all_of(columns_.bands, [&](const Profile& band) {
      return std::abs(bump_of(band, begin, end)->height / bump.height - 1) < 0.5;
    });
  }

  Columns& columns_;
  Profile rest_;  ///< The levels without the stripes found so far.
  Marks wide_;
  double center_;
};

/// Bounds how fast the offset follows the value, from the middle band outwards. Otherwise rounding would
/// choose among the offsets of bands that coincide.
void limit_slopes(const std::vector<Profile>& bands, std::vector<Profile>& offsets) {
  constexpr double steepest = 1.5;
  const auto follow = [&](Index band, Index inner) {
    for (std::size_t x = 0; x < bands[band].size(); ++x) {
      const double most = steepest * std::abs(bands[band][x] - bands[inner][x]);
      offsets[band][x] = std::clamp(offsets[band][x], offsets[inner][x] - most, offsets[inner][x] + most);
    }
  };
  const Index middle = std::ssize(bands) / 2;
  for (Index band = middle + 1; band < std::ssize(bands); ++band) follow(band, band - 1);
  for (Index band = middle - 1; band >= 0; --band) follow(band, band + 1);
}

}  // namespace

Estimate estimate(Columns columns, Index size, double center) {
  const bool is_full = !columns.bands.empty();
  const Index count = std::ssize(columns.level);
  const Marks dead = is_full ? dead_columns(columns) : Marks(count);
  Estimate found{{}, gaps_of(dead)};
  const Profile level = columns.level = bridged(columns.level, found.dead);
  for (Profile& band : columns.bands) band = bridged(band, found.dead);

  Search search(columns, dead, center);
  // Neighbouring stripes hide each other at first.
  search.mark_narrow();
  search.mark_narrow();
  if (is_full) {
    search.lower_plateaus(3 * size / 2);
    search.mark_wide(size);
    search.mark_wide(3 * size);
  }
  const std::vector<Gap> gaps = gaps_of(search.marks);
  const Profile common = level - smoothed(columns.level, gaps, search.noise, size);
  if (!is_full) found.offsets.push_back(common);

  // A band may differ from that by as much again in a stripe, and elsewhere by what its few views' noise does
  // not explain.
  const double share = static_cast<double>(columns.bands.size()) / static_cast<double>(columns.views);
  for (const Profile& band : columns.bands) {
    const Profile own = band - columns.level;
    const double noise = noise_of(own);
    Profile& offsets = found.offsets.emplace_back(own - smoothed(own, gaps, noise, size));
    for (Index x = 0; x < count; ++x) {
      const double unexplained = noise * noise - share * columns.change[x] * columns.change[x];
      const double most =
          (search.marks[x] ? std::abs(common[x]) : 0) + 2 * std::sqrt(std::max(0.0, unexplained));
      offsets[x] = common[x] + std::clamp(offsets[x], -most, most);
    }
  }
  limit_slopes(columns.bands, found.offsets);
  return found;
}

}  // namespace tomolith::stripes
