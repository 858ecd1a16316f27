#include "tomolith/tomo/tuned/tensor_tiling.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "tomolith/tomo/tuned/tensor_gather.hpp"

namespace tomolith::tensor {
namespace {

using dialect::Footprint;
using dialect::Gather;

/// Fewer stages cannot hide the time that a load takes.
constexpr int fewest_stages = 3;

double real(Index fixed) { return static_cast<double>(fixed) * 0x1p-32; }

/// The samples that `columns` outputs in `rows` lines of one view touch, at most.
double window(const Footprint& f, int columns, int rows) {
  return std::abs(real(f.step)) * (columns - 1) + std::abs(real(f.line_step)) * (rows - 1) + 2 * f.reach +
         1.01;
}

/// The views of one block. Their positions are linear in the column and the term, so they lie farthest apart
/// at a corner of those.
class Bundle {
 public:
  void add(const Footprint& f, const Gather& g, const Tiling& tiling) {
    const Index last_column = round_up(g.columns, tiling.block_columns()) - 1;
    for (std::size_t corner = 0; corner < low_.size(); ++corner) {
      const double position = real(f.origin) + (corner % 2 == 1 ? last_column * real(f.step) : 0) +
                              (corner > 1 ? (g.terms - 1) * real(f.line_step) : 0);
      low_[corner] = count > 0 ? std::min(low_[corner], position) : position;
      high_[corner] = count > 0 ? std::max(high_[corner], position) : position;
      spread = std::max(spread, high_[corner] - low_[corner]);
    }
    width = std::max(width, window(f, tiling.block_columns(), 1));
    ++count;
  }

  int count = 0;
  double width = 0;   ///< Of one view's window.
  double spread = 0;  ///< Between the views.

 private:
  std::array<double, 4> low_{};
  std::array<double, 4> high_{};
};

int pitch_for(double window, const Gather& g) {
  const double loaded = std::min<double>(window, g.samples + step_samples);
  return static_cast<int>(round_up(static_cast<Index>(loaded) + run_cells - 1, step_samples));
}

constexpr int block_tiles = summing_warps / tile_warps;

/// Roughly the cycles of one block and term on an H100: the longer of its products and its loads.
double cycles(double tile_window, double block_window, int groups) {
  const double products = block_tiles * std::ceil(tile_window / step_samples) * std::max(4 * groups, 24);
  return std::max(products, block_window * groups * cell_bytes / 16);
}

struct Candidate {
  TiledPlan tiled;
  double cost = 0;
};

Candidate tile_back(const GatherPlan& plan, Tiling tiling) {
  double widest = 0;
  for (const Footprint& f : plan.footprints)
    widest = std::max(widest, window(f, tiling.block_columns(), tiling.block_rows()));
  tiling.pitch = pitch_for(widest, plan.gather);
  return {{tiling, plan}, cycles(widest / 2, widest, tiling.groups)};
}

/// Fills each block with successive views for as long as their window stays within `most_pitch`.
Candidate tile_forward(const GatherPlan& plan, Tiling tiling, int most_pitch) {
  const Gather& g = plan.gather;
  Candidate result{{tiling, {g, {}}}};
  std::vector<Footprint>& rows = result.tiled.plan.footprints;
  for (auto next = plan.footprints.begin(); next != plan.footprints.end();) {
    Bundle bundle;
    for (; next != plan.footprints.end() && bundle.count < tiling.block_rows(); ++next) {
      Bundle larger = bundle;
      larger.add(*next, g, tiling);
      if (bundle.count > 0 && pitch_for(larger.width + larger.spread, g) > most_pitch) break;
      bundle = larger;
      rows.push_back(*next);
    }
    Footprint filler = rows.back();
    filler.view = -1;
    rows.resize(round_up(std::ssize(rows), tiling.block_rows()), filler);
    result.tiled.tiling.pitch =
        std::max(result.tiled.tiling.pitch, pitch_for(bundle.width + bundle.spread, g));

    const double usual_spread = bundle.spread / 3;
    const int tile_rows = std::min(tiling.warps_down, tile_warps);
    const double tile_window =
        bundle.width * tiling.warps_down / tile_rows / block_tiles +
        usual_spread * (std::min(tile_rows, bundle.count) - 1) / std::max(bundle.count - 1, 1);
    result.cost +=
        divide_up(g.columns, tiling.block_columns()) *
        (cycles(tile_window, bundle.width + usual_spread, tiling.groups) + bundle.width + usual_spread);
  }
  result.tiled.plan.gather.rows = static_cast<int>(rows.size());
  return result;
}

}  // namespace

std::optional<TiledPlan> tile(const GatherPlan& plan, int shared_bytes) {
  std::optional<Candidate> best;
  for (Index most = tensor_slices; most >= 2 * cell_slices; most /= 2) {
    const Index passes = divide_up(plan.gather.slices, most);
    const int used = static_cast<int>(divide_up(plan.gather.slices, passes * cell_slices));
    const int groups = static_cast<int>(round_up(used, 2));
    const int most_pitch =
        (shared_bytes / fewest_stages - header_bytes) / (stage_terms * groups * cell_bytes);
    const auto consider = [&](Candidate candidate) {
      Tiling& tiling = candidate.tiled.tiling;
      tiling.stages = std::min(most_stages, shared_bytes / tiling.stage_bytes());
      candidate.cost *= static_cast<double>(passes);
      if (tiling.pitch <= most_pitch && (!best || candidate.cost < best->cost)) best = std::move(candidate);
    };
    if (plan.gather.forward == 0) {
      consider(tile_back(plan, {2, summing_warps / 2, used, groups, 0, 0}));
      continue;
    }
    for (int views = summing_warps; views > 0; views /= 2)
      consider(tile_forward(plan, {1, views, used, groups, 0, 0}, most_pitch));
  }
  return best ? std::optional(std::move(best->tiled)) : std::nullopt;
}

}  // namespace tomolith::tensor
