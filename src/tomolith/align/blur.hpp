#pragma once

#include "tomolith/align/motion.hpp"

namespace tomolith {

/// Smooths each frame with a Gaussian of deviation `sigma` pixels along each axis, with its edges replicated.
/// `out` may be `in`. The time grows with `sigma`.
void blur(const View<const float>& in, Point sigma, const View<float>& out);

inline void blur(const View<const float>& in, double sigma, const View<float>& out) {
  blur(in, {sigma, sigma}, out);
}

}  // namespace tomolith
