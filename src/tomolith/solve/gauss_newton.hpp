#pragma once

#include <optional>

#include "tomolith/core/monitor.hpp"
#include "tomolith/linalg/operator.hpp"
#include "tomolith/solve/summary.hpp"

namespace tomolith {

/// The problem of minimising `|r(x)|^2`, for any differentiable `r`.
template <class T>
class LeastSquares {
 public:
  virtual ~LeastSquares() = default;

  virtual Shape residual_shape() const = 0;
  /// Fills all of `r`. Where `r(x)` is undefined it may hold NaN, and the solver takes a shorter step.
  virtual void residuals(const Vector<const T>& x, const Vector<T>& r) = 0;
  /// The derivative `J` of `r` at `x`. It is used, and `x` stays as it is, until the next `residuals`.
  virtual const BasicOperator<T>& jacobian(const Vector<const T>& x) = 0;
  /// `out = M in`, for a symmetric and positive `M` near the inverse of the latest `J^T J`.
  virtual void precondition(const Vector<const T>& in, const Vector<T>& out) { copy(in, out); }
};

struct GaussNewtonOptions {
  Index iterations = 100;      ///< The most Gauss-Newton steps.
  Index cg_iterations = 100;   ///< The most conjugate-gradient steps in each.
  double tolerance = 1e-6;     ///< It has converged once a step lowers `|r|^2` by no more than this share.
  double cg_tolerance = 1e-4;  ///< On the preconditioned norm of the gradient, relative to the step's first.
};

/// Minimises `|r(x)|^2` from `x`. Each step solves `J^T J step = -J^T r` by preconditioned conjugate
/// gradients, without a matrix, and is halved until it goes downhill. The summary's residuals are `|r|`
/// relative to the first, which is its `data_norm`.
///
/// Allocates 4 vectors like `x` and 2 like `r`.
template <class T>
Summary gauss_newton(LeastSquares<T>& problem, const std::type_identity_t<Vector<T>>& x,
                     const GaussNewtonOptions& options = {}, Monitor& monitor = Monitor::silent());

}  // namespace tomolith
