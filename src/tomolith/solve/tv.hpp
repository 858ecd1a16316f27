#pragma once

#include "tomolith/core/monitor.hpp"
#include "tomolith/linalg/operator.hpp"
#include "tomolith/solve/common_options.hpp"
#include "tomolith/solve/summary.hpp"

namespace tomolith {

struct TvOptions {
  std::optional<Index> iterations;  ///< Default: 500.
  std::optional<double> tolerance;  ///< On the relative change in one iteration. Default: 0.001.
  std::optional<double> weight;     ///< Default: from the data's noise.
  TvNorm norm = TvNorm::isotropic;
  bool nonneg = false;
  std::optional<double> lower;
  std::optional<double> upper;
  Index steps = 16;  ///< Of denoising, in each iteration.

  void declare(Options& options);
};

/// What else is known of a problem. Either may be empty, and must otherwise lie where `b` does.
template <class T>
struct TvArrays {
  Vector<const T> weights;  ///< Like `b`, and at least 0: the diagonal of `W`.
  Vector<const T> support;  ///< Like `x`. Where it is 0, so is the result.
};

/// Minimises `1/2 |b - A x|_W^2 + weight TV(x)` within the bounds, by a preconditioned primal-dual method.
/// It starts from `x`, or from the operator's approximate inverse if `x` is all zero.
///
/// Allocates 7 vectors like `x` (the best iterate included) and 3 like `b`. A projector's hints add a chunk
/// of views with its FFT, and at the start the `Fbp` of one slab, each within a spill's window.
template <class T>
Summary tv(const BasicOperator<T>& a, const Input<T>& b, const std::type_identity_t<Vector<T>>& x,
           const TvOptions& options = {}, Monitor& monitor = Monitor::silent(),
           const std::type_identity_t<TvArrays<T>>& arrays = {});

}  // namespace tomolith
