#pragma once

#include "tomolith/linalg/sparse_rows.hpp"

namespace tomolith {

/// Sparse rows on a device, laid out for one product: sliced ELLPACK with columns
/// coded as 16-bit steps.
///
/// Long rows are cut into pieces, and a lane sums one piece. Within a window of pieces, those of like length
/// form a slice, in which the lanes' entries take turns, on a GPU four at a time. An entry holds the step
/// from the last column and a value. One whose value is zero jumps by 65,536 times its step, or pads the
/// slice.
template <class T>
class SlicedRows {
 public:
  SlicedRows() = default;
  /// Each row must be sorted. With a `unit`, values are kept as 16-bit multiples of it.
  SlicedRows(const Device& device, const SparseRows<T>& rows, T unit);

  /// `y[order[r]]` becomes row `r` times `x`. `pieces` is a workspace.
  void multiply(const View<const T>& x, const View<const std::uint32_t>& order, const View<T>& y,
                Array<T>& pieces) const;
  /// The rows as they were kept.
  SparseRows<T> unpack(const Device& host) const;

 private:
  template <class Value>
  void multiply_on_cpu(const Value* values, const T* x, const View<T>& pieces) const;

  Index columns_ = 0;
  T unit_ = 0;
  Array<Index> firsts_;          ///< The first piece of each row.
  Array<Index> starts_;          ///< The first quad of each slice.
  Array<std::uint16_t> places_;  ///< Each lane's piece, within its window.
  Array<std::uint16_t> steps_;
  Array<std::int16_t> levels_;
  Array<T> values_;
};

/// The least `unit` that reaches every value, or 0 if that would underflow.
template <class T>
T compact_unit(const SparseRows<T>& rows);

}  // namespace tomolith
