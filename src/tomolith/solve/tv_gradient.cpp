#include "tomolith/solve/tv_gradient.hpp"

#include <fmt/format.h>

#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/linalg/map.hpp"
#include "tomolith/solve/tv_gradient.kernel.hpp"

namespace tomolith {

template <class T>
double tv_gradient(const Input<T>& x, const Vector<T>& gradient, double smoothing) {
  require_shape("the gradient", gradient.shape(), x.shape());
  if (!std::isfinite(smoothing) || smoothing < 0)
    throw InputError(fmt::format("the smoothing is {}, but must be finite and at least 0", smoothing));
  return std::sqrt(map(kernels::smooth_tv_gradient<T>, gradient, x, smoothing * smoothing, Neighbours{}));
}

template double tv_gradient(const Input<float>&, const Vector<float>&, double);
template double tv_gradient(const Input<double>&, const Vector<double>&, double);

}  // namespace tomolith
