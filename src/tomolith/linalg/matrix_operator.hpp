#pragma once

#include "tomolith/core/matrix.hpp"
#include "tomolith/linalg/operator.hpp"

namespace tomolith {

/// How the columns of a matrix count the voxels of a volume `(z, y, x)`.
enum class ColumnOrder {
  c,       ///< `x` runs fastest, as in NumPy's `ravel()`.
  matlab,  ///< `z` runs fastest, as in `u(:)` for an array of that size.
};

struct MatrixOptions {
  ColumnOrder order = ColumnOrder::c;
  /// Lets a real matrix act on complex vectors. A complex one always does.
  bool complex = false;
  /// Rounds a sparse matrix's values to multiples of 1/32767 of the largest, which saves a third of the
  /// memory and time in float. The products remain each other's adjoints.
  bool compact = false;
};

/// The operator from volumes of `shape` to `{1, 1, rows}`; if it is complex, both are twice as long in `x`.
/// It validates and copies `matrix`, which may go afterwards. Vectors must not be spilled.
template <class T>
std::unique_ptr<BasicOperator<T>> matrix_operator(const Device& device, const Matrix& matrix, Shape shape,
                                                  const MatrixOptions& options = {});

}  // namespace tomolith
