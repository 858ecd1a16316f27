#pragma once

// Options that several solvers share. Each is declared here once, and the docs list each solver's default.

#include "tomolith/core/options.hpp"

namespace tomolith {

inline constexpr Index most_iterations = 10'000'000;

enum class TvNorm { isotropic, anisotropic };

void declare_iterations(Options& options, std::optional<Index>& iterations);
void declare_tolerance(Options& options, std::optional<double>& tolerance);
void declare_subsets(Options& options, std::optional<Index>& subsets);
void declare_relaxation(Options& options, double& relaxation);
void declare_nonneg(Options& options, bool& nonneg);
void declare_tv_norm(Options& options, TvNorm& norm);
void declare_tv_weight(Options& options, std::optional<double>& weight);

}  // namespace tomolith
