#pragma once

#include "tomolith/core/monitor.hpp"
#include "tomolith/linalg/operator.hpp"
#include "tomolith/solve/common_options.hpp"
#include "tomolith/solve/summary.hpp"

namespace tomolith {

struct CglsOptions {
  std::optional<Index> iterations;  ///< Default: 30.
  std::optional<double> tolerance;  ///< On `sqrt(|b - A x|^2 + damping^2 |x|^2) / |b|`. Default: 1e-6.
  double damping = 0;               ///< In the unit of the operator's entries.

  void declare(Options& options);
};

/// Minimises `|A x - b|^2 + damping^2 |x|^2` from `x`, real or complex, by conjugate gradients on the normal
/// equations (Hestenes and Stiefel, 1952). It has converged when the recomputed residual meets the tolerance,
/// or when only rounding error is left of the gradient.
///
/// Allocates 3 vectors like `x` and 2 like `b`.
template <class T>
Summary cgls(const BasicOperator<T>& a, const Input<T>& b, const std::type_identity_t<Vector<T>>& x,
             const CglsOptions& options = {}, Monitor& monitor = Monitor::silent());

}  // namespace tomolith
