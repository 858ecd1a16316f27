#include <algorithm>
#include <cmath>

#include "tomolith/align/corners/search.hpp"

namespace tomolith::corners {

std::vector<Corner> spread_out(std::span<const Corner> corners, Shape frame, double distance, Index most) {
  if (corners.empty()) return {};
  // Whatever is too close to a corner is in its own bin or one of the eight round it. There are no more bins
  // than corners, apart from a border of empty ones.
  const double sparse =
      std::sqrt(static_cast<double>(frame.frame_size()) / static_cast<double>(corners.size()));
  const auto side = static_cast<int>(std::ceil(std::max(distance, sparse)));
  const Index across = divide_up(frame.x, side) + 2;
  constexpr int none = -1;
  std::vector<int> latest(across * (divide_up(frame.y, side) + 2), none);
  std::vector<int> earlier;  // For each corner kept, the one before it in its bin.
  std::vector<Corner> kept;
  const auto is_crowded = [&](const Corner& corner, Index bin) {
    for (Index k = 0; k < 9; ++k) {
      for (int i = latest[bin + (k / 3 - 1) * across + k % 3 - 1]; i != none; i = earlier[i]) {
        const double x = kept[i].x - corner.x;
        const double y = kept[i].y - corner.y;
        if (x * x + y * y < distance * distance) return true;
      }
    }
    return false;
  };
  for (const Corner& corner : corners) {
    if (std::ssize(kept) == most) break;
    const Index bin = (corner.y / side + 1) * across + corner.x / side + 1;
    if (is_crowded(corner, bin)) continue;
    earlier.push_back(std::exchange(latest[bin], static_cast<int>(kept.size())));
    kept.push_back(corner);
  }
  return kept;
}

}  // namespace tomolith::corners
