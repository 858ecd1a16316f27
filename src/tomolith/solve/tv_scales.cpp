#include "tomolith/solve/tv_scales.hpp"

#include <fmt/format.h>

#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/linalg/map.hpp"
#include "tomolith/solve/tv_scales.kernel.hpp"

namespace tomolith {
namespace {

/// The default weight, in deviations of the noise that `A^T W` brings to a voxel.
constexpr double deviations = 2.5;
constexpr int power_steps = 8;
constexpr int fitting_steps = 40;
/// If a fit leaves less than this share of pure noise, the rows are too independent to show any.
constexpr double least_redundancy = 0.1;
/// The noise that is then assumed, as a share of the data.
constexpr double assumed_noise = 0.005;

}  // namespace

template <class T>
double TvScales<T>::usual_weight() const {
  if (weights.shape().size() == 0) return 1;
  check_finite("the weights", weights);
  if (const double count = map(kernels::tv_count_signs<T>, weights, -1); count > 0)
    throw InputError(fmt::format("{} of the weights are negative", count));
  const double used = map(kernels::tv_count_signs<T>, weights, 1);
  if (used == 0) throw InputError("all the weights are 0");
  return std::pow(map(kernels::tv_sum_roots<T>, weights) / used, 2);
}

template <class T>
double TvScales<T>::squared_norm() const {
  const Vector<T> y = probe();
  const Vector<T>& x = volumes[0];
  double gain = 0;
  for (int step = 0; step < power_steps; ++step) {
    a.adjoint(y, x);
    const double size = norm(x);
    if (size == 0) break;
    combine(x, 1 / size, x, 0, x);
    a.apply(x, y);
    gain = norm(y);
    combine(y, 1 / gain, y, 0, y);
  }
  return gain * gain;
}

template <class T>
Vector<T> TvScales<T>::used_data() const {
  copy(b, data[0]);
  if (weights.shape().size() > 0) map(kernels::tv_drop_unused<T>, data[0], weights);
  return data[0];
}

template <class T>
double TvScales<T>::default_weight(const Hints<T>& hints, Monitor& monitor) const {
  double noise = 0;
  const char* source = "the data's noise";
  if (hints.noise) {
    noise = hints.noise(b, weights);
  } else {
    // A fit leaves the same share of the data's noise as it does of a probe's.
    const double whole = norm(probe());
    const double left = unexplained(data[0]);
    whiten(used_data());
    if (left > least_redundancy * whole) {
      noise = unexplained(data[0]) / left;
    } else {
      noise = assumed_noise * norm(data[0]) / whole;
      source = "an assumed noise, as the rows are too independent to show it,";
    }
  }
  whiten(probe());
  a.adjoint(data[0], volumes[0]);
  const double weight = deviations * noise * norm(volumes[0]) / std::sqrt(a.domain().size());
  monitor.note(fmt::format("--tv-weight {:.4g}, for {} of {:.3g}", weight, source, noise));
  return weight;
}

template <class T>
void TvScales<T>::whiten(const Vector<T>& y) const {
  if (weights.shape().size() > 0) map(kernels::tv_whiten<T>, y, weights);
}

/// Noise of deviation 1 in the rows that have weight. It lies in `data[0]`.
template <class T>
Vector<T> TvScales<T>::probe() const {
  map(kernels::tv_random_signs<T>, data[0], b.shape(), Corner{});
  if (weights.shape().size() > 0) map(kernels::tv_drop_unused<T>, data[0], weights);
  return data[0];
}

/// The norm of what conjugate gradients with `sqrt(W) A` leave of `residual`.
template <class T>
double TvScales<T>::unexplained(const Vector<T>& residual) const {
  const auto& [gradient, direction] = volumes;
  const Vector<T>& image = data[1];
  fill(direction, 0);
  double previous = INFINITY;
  for (int step = 0; step < fitting_steps; ++step) {
    Interruptible::monitor().check();
    copy(residual, image);
    whiten(image);
    a.adjoint(image, gradient);
    const double size = norm(gradient);
    if (size == 0) break;
    // The direction is kept over the gradient's norm, so that no unit is squared.
    combine(direction, 1 / size, gradient, size / previous, direction);
    previous = size;
    a.apply(direction, image);
    whiten(image);
    const double curvature = dot(image, image);
    if (curvature == 0) break;
    combine(residual, 1, residual, -dot(residual, image) / curvature, image);
  }
  return norm(residual);
}

template struct TvScales<float>;
template struct TvScales<double>;

}  // namespace tomolith
