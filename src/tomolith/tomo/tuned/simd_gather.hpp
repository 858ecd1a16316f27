#pragma once

#include "tomolith/tomo/gather.hpp"

namespace tomolith {

/// The most slices in one pass.
inline constexpr Index simd_slices = 64;

/// The floats in a vector of this CPU.
Index simd_lanes();

std::unique_ptr<Gatherer> make_simd_gatherer(const Device& device, const GatherPlan& plan);

}  // namespace tomolith
