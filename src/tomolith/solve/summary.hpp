#pragma once

#include <string_view>
#include <vector>

namespace tomolith {

enum class StopReason { converged, iteration_limit };

constexpr std::string_view to_string(StopReason reason) {
  return reason == StopReason::converged ? "converged" : "iteration_limit";
}

/// How a solver ended.
struct Summary {
  /// `|b - A x| / |b|` after each iteration, or `|A x|` where `b` is zero. The last is that of the result.
  std::vector<double> residuals;
  double data_norm = 0;  ///< `|b|`
  StopReason stop_reason = StopReason::iteration_limit;
};

}  // namespace tomolith
