#pragma once

#include <vector>

#include "tomolith/core/options.hpp"
#include "tomolith/core/shape.hpp"

namespace tomolith {

enum class Filter { ramp, shepp_logan, cosine, hamming, hann, parzen };

struct FilterOptions {
  Filter filter = Filter::shepp_logan;
  double cutoff = 1;

  void declare(Options& options);
};

/// The filter's gain at each frequency of a periodic line of `length` pixels.
std::vector<double> filter_response(const FilterOptions& options, Index length);

}  // namespace tomolith
