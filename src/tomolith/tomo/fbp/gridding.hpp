#pragma once

#include <span>

#include "tomolith/tomo/fbp/method.hpp"

namespace tomolith::analytic {

/// The Fourier method for `task`, whose rows are its slices. Each view counts as much as its entry of
/// `weights`.
std::unique_ptr<Method> make_gridding(const Device& device, const Task& task,
                                      std::span<const double> weights);

/// An upper bound on the device memory that it holds.
Index gridding_memory(const Device& device, const Task& task);

}  // namespace tomolith::analytic
