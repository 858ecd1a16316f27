#pragma once

#include "tomolith/linalg/vector.hpp"

namespace tomolith {

/// Writes the derivative of `sum sqrt(smoothing^2 + |backward differences of x|^2)`, with edges replicated,
/// and returns its norm. `smoothing` is in the unit of `x`; at 0, a voxel without differences adds nothing.
/// `gradient` must not be `x`.
template <class T>
double tv_gradient(const Input<T>& x, const Vector<T>& gradient, double smoothing);

}  // namespace tomolith
