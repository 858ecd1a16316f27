#include "tomolith/solve/tv_denoiser.hpp"

#include <algorithm>

#include "tomolith/core/monitor.hpp"
#include "tomolith/linalg/map.hpp"
#include "tomolith/solve/tv_denoiser.kernel.hpp"

namespace tomolith {

template <class T>
TvDenoiser<T>::TvDenoiser(const Vector<T>& x, TvNorm kind, TvBounds limits)
    : norm(kind),
      bounds(limits),
      target(x.like()),
      ahead(x.like()),
      px(filled(x.like(), 0)),
      py(filled(x.like(), 0)),
      pz(filled(x.like(), 0)) {}

template <class T>
void TvDenoiser<T>::run(const Vector<T>& x, double strength, double size, Index steps) const {
  const Shape n = x.shape();
  const double squared_norm = 4.0 * std::max(1, (n.x > 1) + (n.y > 1) + (n.z > 1));  // Of the differences.
  double tau = 0.5;
  for (Index step = 0; step < steps; ++step) {
    Interruptible::monitor().check();
    // The floor keeps `p` finite as the strength goes to 0.
    const double sigma = 1 / (squared_norm * tau * std::max(strength, 1e-12 * size));
    const double momentum = 1 / std::sqrt(1 + 2 * tau);
    map(kernels::tv_ascend<T>, px, py, pz, ahead, Neighbours{.frames_before = 0}, sigma,
        norm == TvNorm::isotropic);
    map(kernels::tv_descend<T>, x, ahead, target.local(), px.local(), py.local(), pz,
        Neighbours{.frames_after = 0}, strength, tau / (1 + tau), momentum, bounds.lower, bounds.upper);
    tau *= momentum;
  }
}

template struct TvDenoiser<float>;
template struct TvDenoiser<double>;

}  // namespace tomolith
