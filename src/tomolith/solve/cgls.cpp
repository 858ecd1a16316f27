#include "tomolith/solve/cgls.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tomolith/linalg/map.hpp"
#include "tomolith/solve/cgls.kernel.hpp"
#include "tomolith/solve/progress.hpp"

namespace tomolith {
namespace {

/// Squared norms.
struct CglsSquares {
  double residual = 0;
  double descent = 0;
  double direction = 0;
  double gain = 0;  ///< The most that the damped operator has stretched a direction: a bound on its norm.
};

}  // namespace

void CglsOptions::declare(Options& options) {
  declare_iterations(options, iterations);
  declare_tolerance(options, tolerance);
  options.add("damping", damping, codec::real(0),
              "CGLS: adds the square of this times the volume's norm to the squared residual");
}

template <class T>
Summary cgls(const BasicOperator<T>& a, const Input<T>& b, const std::type_identity_t<Vector<T>>& x,
             const CglsOptions& options, Monitor& monitor) {
  constexpr double rounding = 4 * std::numeric_limits<T>::epsilon();
  Progress<T> progress(a, b, x, validated(options).iterations.value_or(30), monitor);
  const double goal = options.tolerance.value_or(1e-6) * progress.data_norm();
  const double weight = options.damping * options.damping;
  const Vector<T> residual = b.like();
  const Vector<T> projected = b.like();
  const Vector<T> descent = x.like();
  const Vector<T> direction = x.like();
  CglsSquares squares;
  const auto damped = [&](const Vector<T>& u, const Vector<T>& v) {
    return weight > 0 ? weight * dot(u, v) : 0;
  };

  // descent = A^T (b - A x) - damping^2 x
  const auto find_descent = [&] {
    a.adjoint(residual, descent);
    squares.descent = map(kernels::cgls_add<T>, descent, -weight, x);
  };
  const auto start = [&] {
    a.apply(x, projected);
    copy(b, residual);
    squares.residual = map(kernels::cgls_add<T>, residual, -1, projected);
    find_descent();
    copy(descent, direction);
    squares.direction = squares.descent;
  };

  progress.keep(residual, direction, squares);
  if (!progress.resume()) start();
  while (progress.running()) {
    // The textbook's step, |descent|^2 / curvature, trusts the adjoint and exact arithmetic, and runs away
    // once the descent is as small as their errors. The minimum along the direction can only go downhill.
    a.apply(direction, projected);
    const double curvature = dot(projected, projected) + weight * squares.direction;
    if (curvature != 0) {
      const double step = (dot(residual, projected) - damped(x, direction)) / curvature;
      combine(x, 1, x, step, direction);
      squares.residual = map(kernels::cgls_add<T>, residual, -step, projected);
      squares.gain = std::max(squares.gain, curvature / squares.direction);
    }

    const double penalty = damped(x, x);
    const auto misfit = [&] { return std::sqrt(squares.residual + penalty); };
    if (misfit() <= std::max(goal, rounding * progress.data_norm())) {
      // The updated residual goes on falling after the true one has stopped.
      start();
    } else {
      const double before = squares.descent;
      find_descent();
      squares.direction =
          map(kernels::cgls_turn<T>, direction, before > 0 ? squares.descent / before : 0, descent);
    }
    const bool is_least = std::sqrt(squares.descent) <= rounding * std::sqrt(squares.gain) * misfit();
    progress.record(std::sqrt(squares.residual), misfit() <= goal || is_least);
  }
  return progress.finish(projected);
}

template Summary cgls(const BasicOperator<float>&, const Input<float>&, const Vector<float>&,
                      const CglsOptions&, Monitor&);
template Summary cgls(const BasicOperator<double>&, const Input<double>&, const Vector<double>&,
                      const CglsOptions&, Monitor&);

}  // namespace tomolith
