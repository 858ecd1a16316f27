#pragma once

#include <algorithm>

#include "tomolith/compute/elementwise.hpp"

namespace tomolith::arap {

/// How one value for each node of a batch of meshes, a plane, lies in memory. Zeros follow each row and each
/// mesh and surround the plane, so kernels run over it as one line and read neighbours without a test.
struct Grid {
  explicit Grid(Shape shape) : nodes(shape), pitch(2 * coarser_nodes().x) {
    const Index used = pitch * 2 * coarser_nodes().y;
    // Sums take the lines of a large mesh eight at a time.
    const Index lines = round_up(divide_up(used, 256), used > 16384 ? 8 : 1);
    sites = {nodes.z, lines, round_up(divide_up(used, lines), 32)};
    stride = sites.frame_size();
    margin = round_up(2 * pitch + 2, 32);
    plane = sites.size() + margin;
  }

  /// Every second node, and one beyond where the last is odd.
  Shape coarser_nodes() const { return {nodes.z, nodes.y / 2 + 1, nodes.x / 2 + 1}; }
  Index at(Index mesh, Index row, Index column) const { return mesh * stride + row * pitch + column; }

  /// The floats that hold `count` planes.
  Shape storage(Index count) const { return {1, 1, margin + count * plane}; }
  /// The planes of such a storage from number `first` on.
  template <class T>
  View<T> planes(const View<T>& storage, Index first = 0) const {
    const Index start = margin + first * plane;
    return storage.part(start, {1, 1, storage.size() - start});
  }

  Shape nodes;       ///< `(mesh, row, column)`
  Index pitch;       ///< From a row to the next.
  Shape sites;       ///< What to launch for a plane: lines that fill a work-group, whatever the rows' length.
  Index stride = 0;  ///< From a mesh to the next.
  Index margin = 0;
  Index plane = 0;  ///< From a plane to the next. A vector is two: its x, and then its y.
};

/// Calls `body(i)` for each `i` below `count`, on as many threads as parts of `size` nodes keep busy.
template <class Body>
void for_each_part(const Device& device, Index count, Index size, const Body& body) {
  const Index share = divide_up(Index{1} << 14, size);
  device.parallel_for(divide_up(count, share), [&](Index part) {
    for (Index i = part * share; i < std::min(count, (part + 1) * share); ++i) body(i);
  });
}

inline Array<float> zero_planes(const Device& device, const Grid& grid, Index count) {
  Array<float> storage(device, grid.storage(count));
  fill(storage, 0);
  return storage;
}

}  // namespace tomolith::arap
