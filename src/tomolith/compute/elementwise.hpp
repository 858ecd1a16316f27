#pragma once

#include "tomolith/compute/array.hpp"

namespace tomolith {

void fill(const View<float>& x, float value);

// Reductions add in double, in a fixed order.
double sum(const View<const float>& x);
double dot(const View<const float>& x, const View<const float>& y);

/// Throws, naming `what` and the count, if `x` holds NaN or infinity.
void require_finite(const char* what, const View<const float>& x);

}  // namespace tomolith
