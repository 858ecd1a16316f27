#pragma once

#include "tomolith/core/monitor.hpp"
#include "tomolith/linalg/operator.hpp"
#include "tomolith/solve/common_options.hpp"
#include "tomolith/solve/summary.hpp"

namespace tomolith {

enum class Tval3Model {
  equality,  ///< `A x = b`, for exact data.
  l2,        ///< The penalty `mu/2 |A x - b|^2`, for noisy data.
};

/// `mu` and `beta` belong to the problem scaled so that the norm of `A` and the range of `b` are 1.
struct Tval3Options {
  std::optional<Index> iterations;  ///< The most steps, in all rounds together. Default: 1025.
  Index rounds = 10;
  std::optional<double> tolerance;  ///< On a round's relative change of `x`. Default: 1e-6.
  double inner_tolerance = 1e-3;    ///< On a step's, which ends the round.
  std::optional<Tval3Model> model;  ///< Default: equality.
  TvNorm tv_norm = TvNorm::isotropic;
  bool nonneg = false;       ///< With a complex operator, this implies `real_result`.
  bool real_result = false;  ///< Keeps the imaginary parts of a complex `x` at 0.
  bool periodic = false;
  double mu = 256;
  std::optional<double> mu0;  ///< Default: `mu`.
  double beta = 32;
  std::optional<double> beta0;  ///< Default: `beta`.

  void declare(Options& options);
};

/// Minimises the total variation of `x`, real or complex, under the model's tie to `b`, by an augmented
/// Lagrangian (Li, Yin, Jiang and Zhang, 2013). An all-zero `x` stands for the published start, `A^T b` of
/// the scaled problem. An iteration is one step, with one product each way; finding the norm of `A` takes up
/// to 30 more pairs. Given a `truth` of the shape of `x`, the summary has each iteration's error.
///
/// Allocates 11 vectors like `x`, and 2 like `b`, or 3 for equality.
template <class T>
Summary tval3(const BasicOperator<T>& a, const Input<T>& b, const std::type_identity_t<Vector<T>>& x,
              const Tval3Options& options = {}, Monitor& monitor = Monitor::silent(),
              const Input<T>& truth = {});

}  // namespace tomolith
