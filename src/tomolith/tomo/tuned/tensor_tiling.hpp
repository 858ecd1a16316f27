#pragma once

// How a gather is laid on tensor cores.
//
// A block computes 256 outputs in up to 128 slices. Each of its 16 summing warps has 16 outputs: 8 columns in
// 2 rows backwards, 16 columns of one view forwards. Four warps make a tile, for which one term is a product
// of 64 x 16 weights and 16 samples x the slices, repeated until the tile's window of samples is covered. A
// cell is one sample in 8 slices, 16 bytes in half precision; a group is those 8 slices.

#include <optional>

#include "tomolith/tomo/gather.hpp"

namespace tomolith::tensor {

inline constexpr int summing_warps = 16;
inline constexpr int tile_warps = 4;
inline constexpr int step_samples = 16;
inline constexpr int cell_bytes = 16;
inline constexpr int cell_slices = 8;
inline constexpr int run_cells = 8;  ///< Cells of one group that lie together in the packed input.
inline constexpr int stage_terms = 2;
inline constexpr int order_bytes = 32;
inline constexpr int most_stages = 8;
inline constexpr int barrier_bytes = 128;  ///< Two barriers, padded to keep the cells aligned.

inline constexpr int header_bytes = barrier_bytes + stage_terms * summing_warps * order_bytes;

struct Tiling {
  int warp_rows;    ///< 2 backwards and 1 forwards.
  int warps_down;   ///< Warps above each other in a block; the rest stand side by side.
  int used_groups;  ///< In one pass.
  int groups;       ///< Those and perhaps an empty one, since they are stored in pairs.
  int pitch;        ///< Cells that a stage holds for one term and group.
  int stages;

  constexpr int warp_columns() const { return 16 / warp_rows; }
  constexpr int block_rows() const { return warp_rows * warps_down; }
  constexpr int block_columns() const { return warp_columns() * (summing_warps / warps_down); }
  constexpr int term_bytes() const { return groups * pitch * cell_bytes; }
  constexpr int stage_bytes() const { return header_bytes + stage_terms * term_bytes(); }
  constexpr int shared_bytes() const { return stages * stage_bytes(); }
};

struct TiledPlan {
  Tiling tiling;
  GatherPlan plan;  ///< Forwards, with filler rows, so that the views of a block lie close together.
};

/// The cheapest tiling within `shared_bytes`, if any fits.
std::optional<TiledPlan> tile(const GatherPlan& plan, int shared_bytes);

}  // namespace tomolith::tensor
