#pragma once

#include "tomolith/compute/array.hpp"

namespace tomolith {

/// The sum of each frame, added in double in a fixed order.
std::vector<double> frame_sums(const View<const float>& frames);

}  // namespace tomolith
