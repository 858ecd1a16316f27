#pragma once

#include "tomolith/core/monitor.hpp"
#include "tomolith/linalg/operator.hpp"
#include "tomolith/solve/common_options.hpp"
#include "tomolith/solve/summary.hpp"

namespace tomolith {

struct SartOptions {
  std::optional<Index> iterations;  ///< Default: 160 divided by the subsets, but at least 3.
  std::optional<Index> subsets;     ///< Default: 16.
  double relaxation = 1;
  bool nonneg = false;

  void declare(Options& options);
};

/// Improves `x` towards `A x = b` by the simultaneous algebraic reconstruction technique (Andersen and Kak,
/// 1984). One view in each subset is SART, one subset is SIRT, and anything between is OS-SART. The residuals
/// before the last are those met on the way through each pass.
template <class T>
Summary sart(const BasicOperator<T>& a, const Input<T>& b, const std::type_identity_t<Vector<T>>& x,
             const SartOptions& options = {}, Monitor& monitor = Monitor::silent());

}  // namespace tomolith
