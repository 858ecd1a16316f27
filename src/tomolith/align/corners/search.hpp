#pragma once

// The two ways to search: rows on the CPU, and tiles in work-groups elsewhere.

#include <span>

#include "tomolith/align/corners.hpp"
#include "tomolith/align/corners/susan.kernel.hpp"

namespace tomolith::corners {

using dialect::Susan;

/// The peaks of some frames, as sorted keys.
struct Peaks {
  Array<Index> keys;            ///< It may be longer than they are.
  std::vector<int> starts;      ///< Of each frame, and then the end.
  Array<int> starts_on_device;  ///< The same.
};

/// The tiles that hold all pixels that can be corners.
Shape tiles_of(Shape images, Index edge);

/// A frame has room for a corner. With a `cell`, only the best of each is kept.
Peaks search_rows(const View<const float>& images, const Susan& susan, std::optional<int> cell);
Peaks search_tiles(const View<const float>& images, const Susan& susan, std::optional<int> cell);

void respond_in_rows(const View<const float>& images, const Susan& susan, const View<float>& response);
void respond_in_tiles(const View<const float>& images, const Susan& susan, const View<float>& response);

/// Up to `most` of the corners, in their order, without those that are closer than `distance` to one kept.
std::vector<Corner> spread_out(std::span<const Corner> corners, Shape frame, double distance, Index most);

}  // namespace tomolith::corners
