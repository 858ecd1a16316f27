#include "tomolith/solve/gauss_newton.hpp"

#include <fmt/format.h>

#include <cmath>

#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

constexpr int most_halvings = 30;

void validate(const GaussNewtonOptions& options) {
  if (options.iterations < 1 || options.cg_iterations < 1) {
    throw InputError(fmt::format("Gauss-Newton needs at least 1 iteration of 1 CG iteration, not {} of {}",
                                 options.iterations, options.cg_iterations));
  }
  for (const double tolerance : {options.tolerance, options.cg_tolerance}) {
    if (std::isnan(tolerance) || tolerance < 0 || tolerance > 1)
      throw InputError(fmt::format("a tolerance lies from 0 to 1, and {} does not", tolerance));
  }
}

template <class T>
struct NormalEquations {
  Vector<T> gradient, preconditioned, direction, projected;

  /// Lowers `|r + J step|` from a step of zero, and uses up `r`.
  void solve(LeastSquares<T>& problem, const BasicOperator<T>& jacobian, const Vector<T>& r,
             const Vector<T>& step, const GaussNewtonOptions& options, Monitor& monitor) const {
    fill(step, 0);
    fill(direction, 0);
    double first = 0;
    double before = 0;
    for (Index k = 0; k < options.cg_iterations; ++k) {
      monitor.check();
      jacobian.adjoint(r, gradient);
      problem.precondition(gradient, preconditioned);
      const double square = dot(gradient, preconditioned);
      if (!std::isfinite(square) || square < 0) {
        throw InputError(
            "the Jacobian or the preconditioner is not finite, or the preconditioner is not positive");
      }
      if (k == 0) first = square;
      if (square <= options.cg_tolerance * options.cg_tolerance * first && (k > 0 || square == 0)) return;
      combine(direction, k > 0 ? square / before : 0, direction, -1, preconditioned);
      before = square;

      // The minimum along the direction cannot go uphill, even once the gradient is only rounding error.
      jacobian.apply(direction, projected);
      const double curvature = dot(projected, projected);
      if (curvature == 0) return;
      const double length = -dot(gradient, direction) / curvature;
      combine(step, 1, step, length, direction);
      combine(r, 1, r, length, projected);
    }
  }
};

}  // namespace

template <class T>
Summary gauss_newton(LeastSquares<T>& problem, const std::type_identity_t<Vector<T>>& x,
                     const GaussNewtonOptions& options, Monitor& monitor) {
  validate(options);
  const Interruptible scope(monitor);
  check_finite("the start", x);
  const Vector<T> r = x.like(problem.residual_shape());
  const Vector<T> step = x.like();
  const NormalEquations<T> equations{x.like(), x.like(), x.like(), r.like()};
  const Vector<T>& trial = equations.direction;
  problem.residuals(x, r);
  check_finite("the residual at the start", r);
  double cost = dot(r, r);
  Summary summary{.data_norm = std::sqrt(cost)};

  for (Index iteration = 1; iteration <= options.iterations; ++iteration) {
    equations.solve(problem, problem.jacobian(x), r, step, options, monitor);
    const double before = cost;
    for (int halvings = 0; halvings <= most_halvings; ++halvings) {
      combine(trial, 1, x, std::ldexp(1, -halvings), step);
      problem.residuals(trial, r);
      const double reached = dot(r, r);
      if (reached <= before) {
        cost = reached;
        copy(trial, x);
        break;
      }
    }
    summary.residuals.push_back(cost > 0 ? std::sqrt(cost) / summary.data_norm : 0);
    monitor.iteration(iteration, summary.residuals.back());
    monitor.progress(1.0 * iteration / options.iterations);
    const bool has_converged = cost == 0 || before - cost <= options.tolerance * before;
    if (has_converged || monitor.satisfied()) {
      summary.stop_reason = has_converged ? StopReason::converged : StopReason::stopped;
      break;
    }
  }
  return summary;
}

template Summary gauss_newton(LeastSquares<float>&, const Vector<float>&, const GaussNewtonOptions&,
                              Monitor&);
template Summary gauss_newton(LeastSquares<double>&, const Vector<double>&, const GaussNewtonOptions&,
                              Monitor&);

}  // namespace tomolith
