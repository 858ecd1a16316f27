#pragma once

#include "tomolith/core/monitor.hpp"
#include "tomolith/core/options.hpp"
#include "tomolith/linalg/operator.hpp"
#include "tomolith/solve/summary.hpp"

namespace tomolith {

struct SartOptions {
  std::optional<Index> iterations;
  std::optional<Index> subsets;
  double relaxation = 1;
  bool nonneg = false;

  void declare(Options& options);
  /// The same with the defaults filled in, for data of `frames` views.
  SartOptions resolved(Index frames) const;
};

/// Improves `x` towards `A x = b` by the simultaneous algebraic reconstruction technique (Andersen and Kak,
/// 1984). One frame in each subset is SART, one subset is SIRT, and anything between is OS-SART. With several
/// subsets, the residuals before the last are estimates, met on the way through the next sweep.
Summary sart(const Operator& a, const Vector<const float>& b, const Vector<float>& x,
             const SartOptions& options = {}, Monitor& monitor = Monitor::silent());

/// The bytes that `sart` allocates, for an operator whose sums repeat along `y` of its range and `z` of its
/// domain.
Index sart_memory(Shape domain, Shape range, const SartOptions& options);

}  // namespace tomolith
