#include "tomolith/solve/common_options.hpp"

namespace tomolith {
namespace {

Options& grouped(Options& options) {
  options.group("Iterative methods");
  return options;
}

}  // namespace

void declare_iterations(Options& options, std::optional<Index>& iterations) {
  grouped(options).add("iterations", iterations, codec::integer(1, most_iterations),
                       "The most passes through all the data (default: the method's own)");
}

void declare_tolerance(Options& options, std::optional<double>& tolerance) {
  grouped(options).add(
      "tolerance", tolerance, codec::real(0, 1),
      "Stop once the method's measure of convergence is below this (default: the method's own)");
}

void declare_subsets(Options& options, std::optional<Index>& subsets) {
  grouped(options).add(
      "subsets", subsets, codec::integer(1),
      "Groups of views that each update the volume once in a pass (default: the method's own)");
}

void declare_relaxation(Options& options, double& relaxation) {
  grouped(options).add("relaxation", relaxation, codec::positive(1.99),
                       "The share of each correction that is applied");
}

void declare_nonneg(Options& options, bool& nonneg) {
  grouped(options).add("nonneg", nonneg, codec::flag(), "Keep the volume at or above 0");
}

void declare_tv_norm(Options& options, TvNorm& norm) {
  grouped(options).add(
      "tv-norm", norm,
      codec::choice<TvNorm>({{"isotropic", TvNorm::isotropic}, {"anisotropic", TvNorm::anisotropic}}),
      "The length of a voxel's differences, or the sum of their magnitudes");
}

void declare_tv_weight(Options& options, std::optional<double>& weight) {
  grouped(options).add(
      "tv-weight", weight, codec::real(0),
      "The weight of the total variation against half the squared residual (default: from the noise)");
}

}  // namespace tomolith
