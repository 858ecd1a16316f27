#pragma once

#include <span>
#include <vector>

#include "tomolith/core/shape.hpp"

namespace tomolith {

/// 0 for none.
double median(std::vector<double> values);

/// For each view, the median of `values` over the nine that are nearest in angle.
std::vector<double> local_medians(std::span<const double> values, std::span<const double> angles);

struct LinearFit {
  std::vector<double> factors;
  std::vector<double> errors;  ///< Their standard errors, from the scatter.
};

/// The weighted least-squares fit of `values` by a sum of `terms`. A term that the others explain gets 0.
LinearFit fit_terms(const std::vector<std::vector<double>>& terms, std::span<const double> values,
                    std::span<const double> weights);

}  // namespace tomolith
