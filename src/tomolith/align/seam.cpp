#include "tomolith/align/seam.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "tomolith/align/kriging.hpp"

namespace tomolith::align {
namespace {

constexpr double quarter_turn = std::numbers::pi / 2;
/// On each side of the seam.
constexpr Index least_bins = 3;
constexpr Index most_bins = 10;
/// How far the edge of the field may move between views, in units of the blur, for details to be followed.
constexpr double longest_move = 4;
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
      end.bins.emplace_back();
      end.side.distances.push_back(0);
    }
    end.bins.back().push_back({view, 1});
    end.side.distances.back() += (distance - end.side.distances.back()) / end.bins.back().size();
  }
  for (const Blend& bin : end.bins) end.side.noise.push_back(1.0 / bin.size());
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

Profiles combine(const Profiles& details, const std::vector<double>& weights) {
  const Index rows = std::ssize(details) / std::ssize(weights);
  Profiles sums(rows, Profile(details.front().size()));
  for (Index i = 0; i < std::ssize(details); ++i) add(sums[i % rows], weights[i / rows], details[i]);
  return sums;
}

}  // namespace

std::optional<Mirror> compare_across_seam(const Sinograms& sinograms, const Octave& octave) {
  // The angle in which the edge of the field moves by the blur. Within half of it, views are alike.
  const double unit = octave.blur() / (sinograms.columns() / 2.0);
  End first = bin_views(sinograms.angles(), 1, unit / 2);
  End last = bin_views(sinograms.angles(), -1, unit / 2);
  if (std::min(std::ssize(first.bins), std::ssize(last.bins)) < least_bins) return {};
  const std::vector<double>& after = first.side.distances;
  const std::vector<double>& before = last.side.distances;
  if (std::max({after[0] + before[0], after[1] - after[0], before[1] - before[0]}) > longest_move * unit)
    return {};

  for (End* end : {&first, &last}) {
    end->details = octave.details(sinograms.blend(end->bins));
    end->side.steps = step_products(end->details, sinograms.rows(), octave);
  }
  const Junction junction = join(first.side, last.side, unit / 2);
  return Mirror{&octave, combine(first.details, junction.front), combine(last.details, junction.back),
                junction.error};
}

}  // namespace tomolith::align
