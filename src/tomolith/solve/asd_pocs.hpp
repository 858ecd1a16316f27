#pragma once

#include "tomolith/core/monitor.hpp"
#include "tomolith/linalg/operator.hpp"
#include "tomolith/solve/common_options.hpp"
#include "tomolith/solve/summary.hpp"

namespace tomolith {

/// The paper's names are in brackets.
struct AsdPocsOptions {
  std::optional<Index> iterations;  ///< Default: 50.
  std::optional<double> tolerance;  ///< On the larger of an iteration's two moves, over `|x|`. Default: 1e-4.
  std::optional<Index> subsets;     ///< Default: 16.
  double relaxation = 1;            ///< Of the first sweep (beta).
  double relaxation_reduction = 0.995;  ///< (beta_red)
  Index tv_steps = 20;                  ///< (ng)
  double alpha = 0.2;                   ///< The first length of a TV step, over the first sweep's move.
  double alpha_reduction = 0.95;        ///< (alpha_red)
  double r_max = 0.95;            ///< TV steps shorten when their move exceeds this share of the sweep's,
  double residual_tolerance = 0;  ///< unless `|b - A x| / |b|` is within this (epsilon).
  double tv_smoothing = 1e-4;     ///< Of `tv_gradient`, over the volume's root mean square.

  void declare(Options& options);
};

/// Seeks the non-negative `x` of least total variation that fits `b`, by SART sweeps and steepest descent in
/// turn (Sidky and Pan, 2008). The residuals before the last are those met on the way through each sweep.
///
/// Allocates 3 vectors like `x`, and `Subsets` with its row and column weights.
template <class T>
Summary asd_pocs(const BasicOperator<T>& a, const Input<T>& b, const std::type_identity_t<Vector<T>>& x,
                 const AsdPocsOptions& options = {}, Monitor& monitor = Monitor::silent());

}  // namespace tomolith
