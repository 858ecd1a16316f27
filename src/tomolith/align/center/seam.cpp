#include "tomolith/align/center/seam.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "tomolith/align/center/kriging.hpp"

namespace tomolith::align {
namespace {

constexpr double quarter_turn = std::numbers::pi / 2;
/// On each side of the seam.
constexpr Index least_bins = 3;
constexpr Index most_bins = 10;
// These two are angles, given as how far the edge of the field moves, in units of the octave's blur.
constexpr double first_bin_width = 0.125;
constexpr double longest_move = 4;  ///< Between views, for details to be followed.
/// Bins widen away from the seam: narrow ones follow quick details, and wide ones average noise.
constexpr double bin_growth = 1.35;
/// A view this far beyond the seam, in radians, is on it.
constexpr double angle_tolerance = 1e-4;

/// The views at one end of the half turn, averaged in bins.
struct End {
  std::vector<Blend> bins;
  Side side;
  Profiles details;
};

/// Takes the first views of the scan's middle half turn if `direction` is 1, and the last if it is -1.
End bin_views(const std::vector<double>& angles, int direction, double bin_width) {
  const double middle = (angles.front() + angles.back()) / 2;
  End end;
  double limit = -quarter_turn;
  for (Index i = 0; i < std::ssize(angles); ++i) {
    const Index view = direction > 0 ? i : std::ssize(angles) - 1 - i;
    const double distance = quarter_turn + direction * (angles[view] - middle);
    if (distance < -angle_tolerance) continue;
    if (distance >= limit) {
      if (std::ssize(end.bins) == most_bins || distance >= quarter_turn) break;
      limit = distance + bin_width;
      bin_width *= bin_growth;
      end.bins.emplace_back();
      end.side.samples.push_back({distance, 0, 0});
    }
    end.bins.back().push_back({view, 1});
    Sample& sample = end.side.samples.back();
    const double offset = distance - sample.place;
    sample.count += 1;
    sample.place += offset / sample.count;
    sample.spread += (offset * (distance - sample.place) - sample.spread) / sample.count;
  }
  return end;
}

/// The products of differences between successive bins, summed over rows and averaged over columns.
Matrix step_products(const Profiles& details, Index rows, const Octave& octave) {
  const Profile weights = octave.weights();
  const double width = std::accumulate(weights.begin(), weights.end(), 0.0);
  const Index count = std::ssize(details) / rows - 1;
  Matrix products(count, std::vector<double>(count));
  octave.transform().device().parallel_for(count, [&](Index i) {
    for (Index j = 0; j <= i; ++j) {
      double sum = 0;
      for (Index row = 0; row < rows; ++row) {
        const auto step = [&](Index bin, Index column) {
          return double{details[(bin + 1) * rows + row][column]} - details[bin * rows + row][column];
        };
        for (Index u = 0; u < std::ssize(weights); ++u) sum += weights[u] * step(i, u) * step(j, u);
      }
      products[i][j] = products[j][i] = sum / width;
    }
  });
  return products;
}

/// Of the one across the seam and the two beside it.
double widest_interval(const std::vector<Sample>& first, const std::vector<Sample>& last) {
  return std::max(
      {first[0].place + last[0].place, first[1].place - first[0].place, last[1].place - last[0].place});
}

Profiles combine(const Profiles& details, const std::vector<double>& weights) {
  const Index rows = std::ssize(details) / std::ssize(weights);
  Profiles sums(rows, Profile(details.front().size()));
  for (Index i = 0; i < std::ssize(details); ++i) add(sums[i % rows], weights[i / rows], details[i]);
  return sums;
}

}  // namespace

std::optional<Mirror> compare_across_seam(const Sinograms& sinograms, const Octave& octave) {
  const double unit = octave.blur() / (sinograms.columns() / 2.0);
  End first = bin_views(sinograms.angles(), 1, first_bin_width * unit);
  End last = bin_views(sinograms.angles(), -1, first_bin_width * unit);
  if (std::min(std::ssize(first.bins), std::ssize(last.bins)) < least_bins) return {};
  for (End* end : {&first, &last}) {
    end->details = octave.details(sinograms.blend(end->bins));
    end->side.steps = step_products(end->details, sinograms.rows(), octave);
  }
  Junction junction = join(first.side, last.side, first_bin_width * unit);

  // Details that jump from view to view pass for noise in the fit. Then only what stands still is reliable.
  if (widest_interval(first.side.samples, last.side.samples) > longest_move * unit) {
    junction.error += (first.side.steps[0][0] + last.side.steps[0][0]) / 2;
  }
  return Mirror{&octave, combine(first.details, junction.front), combine(last.details, junction.back),
                junction.error};
}

}  // namespace tomolith::align
