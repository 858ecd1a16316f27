#include "tomolith/core/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace tomolith {

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

std::vector<double> local_medians(std::span<const double> values, std::span<const double> angles) {
  std::vector<Index> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index view) { return angles[view]; });
  const Index count = std::min<Index>(9, std::ssize(order));
  std::vector<double> medians(values.size());
  std::vector<double> near(count);
  for (Index place = 0; place < std::ssize(order); ++place) {
    const Index first = std::clamp<Index>(place - count / 2, 0, std::ssize(order) - count);
    for (Index k = 0; k < count; ++k) near[k] = values[order[first + k]];
    medians[order[place]] = median(near);
  }
  return medians;
}

// Sweeps the matrix of products (Goodnight, 1979), which leaves its inverse, the factors and the misfit.
LinearFit fit_terms(const std::vector<std::vector<double>>& terms, std::span<const double> values,
                    std::span<const double> weights) {
  const std::size_t n = terms.size();
  const auto column = [&](std::size_t k) { return k < n ? std::span(terms[k]) : values; };
  std::vector m(n + 1, std::vector<double>(n + 1));
  for (std::size_t i = 0; i <= n; ++i) {
    for (std::size_t j = 0; j <= n; ++j) {
      for (std::size_t k = 0; k < values.size(); ++k) m[i][j] += weights[k] * column(i)[k] * column(j)[k];
    }
  }
  const auto products = m;
  std::vector<std::size_t> swept;
  for (std::size_t k = 0; k < n; ++k) {
    const double pivot = m[k][k];
    if (pivot <= 1e-9 * products[k][k]) continue;
    swept.push_back(k);
    m[k][k] = 1;
    for (double& entry : m[k]) entry /= pivot;
    for (std::size_t i = 0; i <= n; ++i) {
      if (i == k) continue;
      const double factor = std::exchange(m[i][k], 0);
      for (std::size_t j = 0; j <= n; ++j) m[i][j] -= factor * m[k][j];
    }
  }
  const auto points = std::ranges::count_if(weights, [](double weight) { return weight > 0; });
  const double scatter =
      std::max(m[n][n], 0.0) / static_cast<double>(std::max<Index>(1, points - std::ssize(swept)));
  LinearFit fit{std::vector<double>(n), std::vector<double>(n)};
  for (const std::size_t k : swept) fit.factors[k] = m[k][n], fit.errors[k] = std::sqrt(scatter * m[k][k]);
  return fit;
}

}  // namespace tomolith
