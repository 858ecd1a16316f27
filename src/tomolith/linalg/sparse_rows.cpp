#include "tomolith/linalg/sparse_rows.hpp"

#include <numeric>

namespace tomolith {
namespace {

constexpr Index block_size = 4096;

/// A stable counting sort, so its result does not depend on the threads. `produce(first, last, emit)` calls
/// `emit(row, column, value)` for the entries of those `items`.
template <class T, class Produce>
SparseRows<T> sort_into_rows(const Device& host, Index rows, Index columns, Index items, Index entries,
                             const Produce& produce) {
  // Each share counts for every row, so more shares than this would outgrow the matrix.
  const Index shares = std::clamp<Index>(entries / rows, 1, host.threads());
  const Array<Index> cursors(host, {shares, 1, rows});
  const auto each_share = [&](bool counting, const auto& use) {
    host.parallel_for(shares, [&](Index share) {
      Index* own = cursors.data() + share * rows;
      if (counting) std::fill_n(own, rows, 0);
      produce(items * share / shares, items * (share + 1) / shares,
              [&](Index row, Index column, T value) { use(own[row]++, row, column, value); });
    });
  };

  each_share(true, [](Index, Index, Index, T) {});
  std::vector<Index> lengths(rows + 1);
  const auto each_cursor = [&](const auto& change) {
    parallel_runs(host, rows, block_size, [&](Index first, Index last) {
      for (Index share = 0; share < shares; ++share) {
        for (Index row = first; row < last; ++row) change(cursors.data()[share * rows + row], row);
      }
    });
  };
  each_cursor([&](Index& cursor, Index row) { lengths[row] += std::exchange(cursor, lengths[row]); });
  SparseRows<T> result(host, columns, std::move(lengths));
  each_cursor([&](Index& cursor, Index row) { cursor += result.offsets[row]; });
  each_share(false, [out = result.entries.data()](Index cursor, Index, Index column, T value) {
    out[cursor] = {static_cast<std::uint32_t>(column), value};
  });
  return result;
}

/// The rows or columns of the entries from `first` on.
void read_lines(const std::vector<Index>& offsets, Index first, std::span<Index> lines) {
  Index line = std::ranges::upper_bound(offsets, first) - offsets.begin() - 1;
  for (Index& out : lines) {
    while (offsets[line + 1] <= first) ++line;
    out = line;
    ++first;
  }
}

}  // namespace

template <class T>
SparseRows<T>::SparseRows(const Device& cpu, Index column_count, std::vector<Index> lengths)
    : host(cpu), columns(column_count), offsets(std::move(lengths)) {
  std::exclusive_scan(offsets.begin(), offsets.end(), offsets.begin(), Index{0});
  entries = Array<Entry>(host, {1, 1, offsets.back()});
}

template <class T>
SparseRows<T> to_rows(const Device& host, const Matrix& matrix, Shape shape, const MatrixOptions& options) {
  const std::vector<Index> offsets = matrix.offsets.to_vector<Index>();
  Order voxels(options.order == ColumnOrder::c ? 0 : matrix.columns);
  for (Index column = 0; column < std::ssize(voxels); ++column)
    voxels[column] = voxel_of(column, shape, options.order);

  const auto produce = [&](Index first, Index last, const auto& emit) {
    std::vector<Index> rows;
    std::vector<Index> columns;
    std::vector<T> values;
    for (; first < last; first += block_size) {
      const Index count = std::min(block_size, last - first);
      rows.resize(count);
      columns.resize(count);
      values.resize(count * matrix.values.parts());
      matrix.storage == Storage::csr ? read_lines(offsets, first, rows)
                                     : matrix.row_indices.read<Index>(first, rows);
      matrix.storage == Storage::csc ? read_lines(offsets, first, columns)
                                     : matrix.column_indices.read<Index>(first, columns);
      matrix.values.read<T>(first, values);
      for (Index k = 0; k < count; ++k) {
        const Index row = rows[k];
        const Index column = voxels.empty() ? columns[k] : voxels[columns[k]];
        if (!options.complex) {
          emit(row, column, values[k]);
          continue;
        }
        const T real = values[k * matrix.values.parts()];
        emit(2 * row, 2 * column, real);
        emit(2 * row + 1, 2 * column + 1, real);
        if (!matrix.values.is_complex) continue;
        emit(2 * row, 2 * column + 1, -values[2 * k + 1]);
        emit(2 * row + 1, 2 * column, values[2 * k + 1]);
      }
    }
  };
  const Index parts = options.complex ? 2 : 1;
  return sort_into_rows<T>(host, parts * matrix.rows, parts * matrix.columns, matrix.values.size,
                           parts * matrix.values.size, produce);
}

template <class T>
SparseRows<T> transpose(const SparseRows<T>& rows, const Order& order, const Order& places) {
  const auto produce = [&](Index first, Index last, const auto& emit) {
    for (Index r = first; r < last; ++r) {
      for (const auto& [column, value] : rows[order.empty() ? r : order[r]])
        emit(places.empty() ? column : places[column], r, value);
    }
  };
  return sort_into_rows<T>(rows.host, rows.columns, rows.size(), rows.size(), rows.entries.size(), produce);
}

template struct SparseRows<float>;
template struct SparseRows<double>;
template SparseRows<float> to_rows(const Device&, const Matrix&, Shape, const MatrixOptions&);
template SparseRows<double> to_rows(const Device&, const Matrix&, Shape, const MatrixOptions&);
template SparseRows<float> transpose(const SparseRows<float>&, const Order&, const Order&);
template SparseRows<double> transpose(const SparseRows<double>&, const Order&, const Order&);

}  // namespace tomolith
