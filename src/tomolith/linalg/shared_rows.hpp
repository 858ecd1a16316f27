#pragma once

#include "tomolith/linalg/operator.hpp"

namespace tomolith {

/// Collective. The operator of which each rank has some rows, `own`, from the whole volume to `{1, 1, rows}`.
/// The ranks share its data by rows and its volumes by frames. Subsets are dealt within each rank's rows.
template <class T>
std::shared_ptr<const BasicOperator<T>> shared_rows(Ranks& ranks,
                                                    std::shared_ptr<const BasicOperator<T>> own);

}  // namespace tomolith
