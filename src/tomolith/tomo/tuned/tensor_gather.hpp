#pragma once

#include "tomolith/tomo/gather.hpp"

namespace tomolith {

/// The most slices in one pass.
inline constexpr Index tensor_slices = 128;

/// Null where tensor cores would not pay: before Ampere, for thin inputs, and for very wide footprints.
std::unique_ptr<Gatherer> make_tensor_gatherer(const Device& device, const GatherPlan& plan);

}  // namespace tomolith
