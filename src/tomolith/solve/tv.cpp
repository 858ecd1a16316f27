#include "tomolith/solve/tv.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/linalg/map.hpp"
#include "tomolith/solve/progress.hpp"
#include "tomolith/solve/tv.kernel.hpp"
#include "tomolith/solve/tv_denoiser.hpp"
#include "tomolith/solve/tv_scales.hpp"

namespace tomolith {
namespace {

constexpr Index default_iterations = 500;
constexpr double default_tolerance = 1e-3;
/// `tau weight`, as a share of the volume's usual value. More would outrun the denoiser's few steps.
constexpr double smoothing = 0.25;
/// The most that `tau W scale` may be. It binds for weights near 0, where more would stall the dual.
constexpr double longest_step = 100;
/// Over the model of `A A^T`. Without it, a barely unstable mode lingers until it is large enough to show.
constexpr double margin = 1.25;

TvBounds bounds_of(const TvOptions& options) {
  const TvBounds bounds{std::max<double>(options.lower.value_or(-INFINITY), options.nonneg ? 0 : -INFINITY),
                        options.upper.value_or(INFINITY)};
  if (bounds.lower > bounds.upper)
    throw InputError(fmt::format("--upper: {} is below the lower bound of {}", bounds.upper, bounds.lower));
  return bounds;
}

template <class T>
void require_like(const char* what, const Vector<const T>& given, const Input<T>& model) {
  if (given.shape().size() == 0) return;
  require_shape(what, given.shape(), model.shape());
  if (!given.spill() != !model.spill())
    throw InputError(fmt::format("{} and the data must both be spilled, or neither", what));
}

/// The numbers that a checkpoint keeps.
struct Steps {
  double size = 0;  ///< The volume's usual value.
  double tau = 0;   ///< The primal step.
  double gain = 0;  ///< Such that `tau A A^T` is below `gain H`, as far as the iterates have shown.
};

/// Gives an operator that has no preconditioner the identity.
template <class T>
void complete(Hints<T>& hints, const TvScales<T>& scales) {
  if (hints.precondition) return;
  hints.precondition = [](const Vector<const T>& in, double gain, double damping, const Vector<T>& out) {
    combine(out, 1 / (gain + damping), in, 0, in);
  };
  const double squared_norm = scales.squared_norm();
  hints.scale = squared_norm > 0 ? squared_norm : 1;
}

/// Replaces an `x` of zeros with an approximate inverse, and chooses the steps.
template <class T>
Steps start(const TvScales<T>& scales, const Hints<T>& hints, const Vector<T>& x, double weight,
            double usual_weight, TvBounds bounds) {
  const Vector<T> b = scales.used_data();
  const Vector<T>& filtered = scales.data[1];
  // `A^T (scale H)^-1 b` is near the least volume that fits, and `b . (scale H)^-1 b` near its squared norm.
  hints.precondition(b, 1, 0, filtered);
  const double count = static_cast<double>(x.shape().size());
  const double start_size = norm(x) / std::sqrt(count);
  if (start_size == 0 && hints.invert) hints.invert(b, x);

  double size = std::max({std::sqrt(dot(b, filtered) / hints.scale / count), bounds.lower, -bounds.upper});
  if (size == 0) size = start_size > 0 ? start_size : 1;
  const double tau = 1 / (weight / (smoothing * size) + usual_weight * hints.scale / longest_step);
  return {size, tau, margin * tau * hints.scale};
}

}  // namespace

void TvOptions::declare(Options& options) {
  declare_iterations(options, iterations);
  declare_tolerance(options, tolerance);
  declare_tv_weight(options, weight);
  declare_tv_norm(options, norm);
  declare_nonneg(options, nonneg);
  options.add("lower", lower, codec::real(), "Keep the volume at or above this value");
  options.add("upper", upper, codec::real(), "Keep the volume at or below this value");
  options.add("tv-steps", steps, codec::integer(1, 1000), "Denoising steps between projections");
}

template <class T>
Summary tv(const BasicOperator<T>& a, const Input<T>& b, const std::type_identity_t<Vector<T>>& x,
           const TvOptions& options, Monitor& monitor, const std::type_identity_t<TvArrays<T>>& arrays) {
  const TvBounds bounds = bounds_of(validated(options));
  if (a.is_complex()) throw InputError("this method needs real data; cgls and tval3 take complex");
  Progress<T> progress(a, b, x, options.iterations.value_or(default_iterations), monitor);
  const auto& [weights, support] = arrays;
  require_like("the weights", weights, b);
  require_like("the support", support, x);
  const bool weighted = weights.shape().size() > 0;
  const bool masked = support.shape().size() > 0;
  if (masked) check_finite("the support", support);

  const TvDenoiser<T> denoiser(x, options.norm, bounds);
  const Vector<T> y = filled(b.like(), 0);     // The dual, which tends to `W (A x - b)`.
  const Vector<T> pull = filled(x.like(), 0);  // `A^T y`
  const Vector<T> slope = b.like();
  const Vector<T> step = b.like();

  const TvScales<T> scales{a, b, weights, {denoiser.target, denoiser.ahead}, {slope, step}};
  const double usual_weight = scales.usual_weight();
  Hints<T> hints = a.hints(b.spill().get());
  complete(hints, scales);
  const double weight = options.weight ? *options.weight : scales.default_weight(hints, monitor);

  Steps steps;
  const auto denoise = [&] { denoiser.run(x, steps.tau * weight, steps.size, options.steps); };
  progress.keep(steps, y, pull, denoiser.target, denoiser.px, denoiser.py, denoiser.pz);
  if (!progress.resume()) {
    steps = start(scales, hints, x, weight, usual_weight, bounds);
    map(kernels::tv_first_target<T>, denoiser.target, x, denoiser.ahead, support, masked);
    denoise();
  }
  while (progress.running()) {
    // step = Q (gain H + 1 / usual weight)^-1 Q (A x - b - y / W)
    a.apply(x, slope);
    const double squares = map(kernels::tv_dual_slope<T>, slope, b, y, weights, weighted, usual_weight);
    hints.precondition(slope, steps.gain, 1 / usual_weight, step);
    const double room = map(kernels::tv_dual_step<T>, step, slope, weights, weighted, usual_weight);
    a.adjoint(step, denoiser.ahead);

    // A step that shows the model of `A A^T` too low is cut to a stable length, and the model is raised.
    const double load = steps.tau * dot(denoiser.ahead, denoiser.ahead);
    const double share = load > room && room > 0 ? room / load : 1;
    if (share < 1) steps.gain *= 1.1 / share;
    combine(y, 1, y, share, step);

    // x = prox(x - tau A^T (2 y - previous y))
    const double change =
        map(kernels::tv_next_target<T>, denoiser.target, pull, denoiser.ahead, x, share, steps.tau);
    denoise();
    const double small = options.tolerance.value_or(default_tolerance) * steps.size;
    progress.record(std::sqrt(squares), change <= small * small * static_cast<double>(x.shape().size()));
  }
  return progress.finish(slope);
}

template Summary tv(const BasicOperator<float>&, const Input<float>&, const Vector<float>&, const TvOptions&,
                    Monitor&, const TvArrays<float>&);
template Summary tv(const BasicOperator<double>&, const Input<double>&, const Vector<double>&,
                    const TvOptions&, Monitor&, const TvArrays<double>&);

}  // namespace tomolith
