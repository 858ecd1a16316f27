#pragma once

#include "tomolith/compute/array.hpp"

namespace tomolith {

/// Smooths each frame with a Gaussian of deviation `sigma` pixels, with its edges replicated. `out` may be
/// `in`. The time grows with `sigma`.
void blur(const View<const float>& in, double sigma, const View<float>& out);

}  // namespace tomolith
