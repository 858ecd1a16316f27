#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "tomolith/linalg/matrix_operator.hpp"

namespace tomolith {

/// Positions in a vector, usually each of them once.
using Order = std::vector<std::uint32_t>;

/// Real compressed rows on the host: what a sparse operator is built from. Columns may repeat.
template <class T>
struct SparseRows {
  struct Entry {
    std::uint32_t column;
    T value;
  };

  /// Leaves the entries uninitialised. `lengths` holds that of each row, and one more element.
  SparseRows(const Device& cpu, Index column_count, std::vector<Index> lengths);

  Index size() const { return std::ssize(offsets) - 1; }
  std::span<Entry> operator[](Index row) const {
    return {entries.data() + offsets[row], entries.data() + offsets[row + 1]};
  }

  Device host;  ///< Its threads do the work.
  Index columns;
  std::vector<Index> offsets;
  Array<Entry> entries;
};

/// A valid sparse matrix, with columns in C order. With `options.complex`, an entry becomes a 2 x 2 block.
template <class T>
SparseRows<T> to_rows(const Device& host, const Matrix& matrix, Shape shape, const MatrixOptions& options);

/// The transpose, in which column `c` becomes row `places[c]` and row `order[r]` becomes column `r`. An empty
/// list changes no number. Each row of the result is sorted.
template <class T>
SparseRows<T> transpose(const SparseRows<T>& rows, const Order& order = {}, const Order& places = {});

/// Calls `body(first, last)` for consecutive runs of `count` items, on the threads of `device`.
template <class Body>
void parallel_runs(const Device& device, Index count, Index run, const Body& body) {
  device.parallel_for(divide_up(count, run),
                      [&](Index part) { body(part * run, std::min(count, (part + 1) * run)); });
}

/// The position in C order of the voxel that a matrix calls `column`.
inline Index voxel_of(Index column, Shape shape, ColumnOrder order) {
  if (order == ColumnOrder::c) return column;
  return (column % shape.z * shape.y + column / shape.z % shape.y) * shape.x + column / (shape.z * shape.y);
}

/// The shape of a vector of `shape` numbers.
inline Shape in_parts(Shape shape, bool is_complex) {
  return {shape.z, shape.y, shape.x * (is_complex ? 2 : 1)};
}

}  // namespace tomolith
