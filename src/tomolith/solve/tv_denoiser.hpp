#pragma once

#include <cmath>

#include "tomolith/linalg/vector.hpp"
#include "tomolith/solve/common_options.hpp"

namespace tomolith {

struct TvBounds {
  double lower = -INFINITY;
  double upper = INFINITY;
};

/// Moves a volume towards the minimiser of `1/2 |x - target|^2 + strength TV(x)` within bounds, by algorithm
/// 2 of Chambolle and Pock (2011). Its dual `p` carries over, so a few steps follow a target that moves.
template <class T>
struct TvDenoiser {
  /// Allocates 5 vectors like `x`.
  TvDenoiser(const Vector<T>& x, TvNorm kind, TvBounds limits);

  /// `ahead` must equal `x`, and is scratch afterwards. `size` is the usual value of `x`.
  void run(const Vector<T>& x, double strength, double size, Index steps) const;

  TvNorm norm;
  TvBounds bounds;
  /// Infinite where `x` is held at 0, which spares each step the reading of a mask.
  Vector<T> target;
  Vector<T> ahead;
  Vector<T> px, py, pz;
};

}  // namespace tomolith
