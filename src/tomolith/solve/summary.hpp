#pragma once

#include <string_view>
#include <vector>

namespace tomolith {

enum class StopReason {
  converged,
  iteration_limit,
  diverged,  ///< The result is the iterate with the least residual.
};

constexpr std::string_view to_string(StopReason reason) {
  if (reason == StopReason::diverged) return "diverged";
  return reason == StopReason::converged ? "converged" : "iteration_limit";
}

/// How a solver ended.
struct Summary {
  /// `|b - A x| / |b|` after each iteration, or `|A x|` where `b` is zero. The last is that of the result.
  std::vector<double> residuals;
  double data_norm = 0;  ///< `|b|`
  StopReason stop_reason = StopReason::iteration_limit;
  /// `|x - truth| / |truth|` after each iteration, where the solver was given the truth.
  std::vector<double> errors;
};

}  // namespace tomolith
