#pragma once

#include <span>
#include <vector>

#include "tomolith/core/shape.hpp"

namespace tomolith::align {

/// A value for each column of the detector.
using Profile = std::vector<float>;
using Profiles = std::vector<Profile>;

/// `sum += weight * term`
inline void add(Profile& sum, double weight, std::span<const float> term) {
  for (Index i = 0; i < std::ssize(sum); ++i) sum[i] += static_cast<float>(weight * term[i]);
}

}  // namespace tomolith::align
