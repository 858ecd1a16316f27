#pragma once

#include "tomolith/linalg/matrix_operator.hpp"

namespace tomolith {

/// `matrix_operator` for a valid dense matrix. It keeps one real copy, row after row, which its subsets
/// share.
template <class T>
std::unique_ptr<BasicOperator<T>> dense_operator(const Device& device, const Matrix& matrix, Shape shape,
                                                 const MatrixOptions& options);

}  // namespace tomolith
