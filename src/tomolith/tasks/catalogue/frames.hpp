#pragma once

#include "tomolith/compute/array.hpp"

namespace tomolith::catalogue {

/// From `(a, b, x)` to `(b, a, x)`.
void swap_frames_and_rows(const View<const float>& in, const View<float>& out);

}  // namespace tomolith::catalogue
