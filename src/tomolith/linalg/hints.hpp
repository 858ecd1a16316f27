#pragma once

#include <functional>

#include "tomolith/linalg/vector.hpp"

namespace tomolith {

/// What an operator knows about itself besides its products. Hints only choose a solver's start, steps and
/// defaults, so they may be rough, and any may be missing.
template <class T>
struct Hints {
  using In = const Vector<const T>&;

  /// Sets `x` so that `A x` is near `b`.
  std::function<void(In b, const Vector<T>& x)> invert;

  /// The deviation of the noise in `sqrt(weights) b`, where the weights are not 0. Empty weights are all 1.
  std::function<double(In b, In weights)> noise;

  /// `out = (gain H + damping)^-1 in`, for a symmetric `H` with eigenvalues from about 1 upwards, such that
  /// `A A^T` is near `scale H` and not far above it.
  std::function<void(In in, double gain, double damping, const Vector<T>& out)> precondition;
  double scale = 0;
};

}  // namespace tomolith
