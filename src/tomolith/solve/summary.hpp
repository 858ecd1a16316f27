#pragma once

#include <array>
#include <string_view>
#include <vector>

namespace tomolith {

enum class StopReason {
  converged,
  iteration_limit,
  stopped,   ///< The monitor was satisfied.
  diverged,  ///< The result is the iterate with the least residual.
};

constexpr std::string_view to_string(StopReason reason) {
  constexpr std::array names{"converged", "iteration_limit", "stopped", "diverged"};
  return names.at(static_cast<std::size_t>(reason));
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
