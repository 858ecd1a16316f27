#pragma once

#include <span>

#include "tomolith/core/shape.hpp"

namespace tomolith::arap {

/// Inverts a small positive definite matrix of `n` rows in place, by Gauss-Jordan elimination. A row and
/// column of zeros stay zero.
inline void invert(std::span<double> matrix, Index n) {
  for (Index k = 0; k < n; ++k) {
    double* pivot_row = &matrix[k * n];
    const double reciprocal = pivot_row[k] > 0 ? 1 / pivot_row[k] : 0;
    pivot_row[k] = 1;
    for (Index j = 0; j < n; ++j) pivot_row[j] *= reciprocal;
    for (Index i = 0; i < n; ++i) {
      double* row = &matrix[i * n];
      const double factor = row[k];
      if (i == k || factor == 0) continue;
      row[k] = 0;
      for (Index j = 0; j < n; ++j) row[j] -= factor * pivot_row[j];
    }
  }
}

}  // namespace tomolith::arap
