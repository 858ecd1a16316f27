#pragma once

#include "tomolith/linalg/sparse_rows.hpp"

namespace tomolith {

/// The operator of `rows`, whose columns count the elements of `domain` in C order. It keeps the rows and
/// their transpose, both reordered for locality.
template <class T>
std::unique_ptr<BasicOperator<T>> sparse_operator(const Device& device, SparseRows<T> rows, Shape domain,
                                                  bool is_complex, bool compact);

/// A subset of a matrix's rows, which stand at `list` in the whole range.
template <class T>
typename BasicOperator<T>::Subset listed_subset(std::shared_ptr<const BasicOperator<T>> rows,
                                                const Order& list);

/// A subset costs a volume's worth of offsets, and a solver a pass over the volume.
inline constexpr Index most_matrix_subsets = 256;

}  // namespace tomolith
