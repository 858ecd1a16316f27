#include "tomolith/solve/asd_pocs.hpp"

#include <algorithm>
#include <cmath>

#include "tomolith/linalg/map.hpp"
#include "tomolith/solve/asd_pocs.kernel.hpp"
#include "tomolith/solve/progress.hpp"
#include "tomolith/solve/sweep.hpp"
#include "tomolith/solve/tv_gradient.hpp"

namespace tomolith {

void AsdPocsOptions::declare(Options& options) {
  declare_iterations(options, iterations);
  declare_tolerance(options, tolerance);
  declare_subsets(options, subsets);
  declare_relaxation(options, relaxation);
  options.group("ASD-POCS");
  options.add("relaxation-reduction", relaxation_reduction, codec::positive(1),
              "Multiplies the relaxation after each iteration");
  options.add("tv-steps", tv_steps, codec::integer(0, 10'000),
              "Steps down the total variation after each sweep");
  options.add("alpha", alpha, codec::positive(),
              "The first length of those steps, over the first sweep's move");
  options.add("alpha-reduction", alpha_reduction, codec::positive(1),
              "Multiplies that length when they shorten");
  options.add("r-max", r_max, codec::positive(),
              "They shorten when their move exceeds this share of the sweep's");
  options.add("residual-tolerance", residual_tolerance, codec::real(0, 1),
              "They keep their length while the relative residual is within this");
  options.add("tv-smoothing", tv_smoothing, codec::real(0, 1),
              "Differences under this share of the volume's root mean square count as smooth");
}

template <class T>
Summary asd_pocs(const BasicOperator<T>& a, const Input<T>& b, const std::type_identity_t<Vector<T>>& x,
                 const AsdPocsOptions& options, Monitor& monitor) {
  Progress<T> progress(a, b, x, validated(options).iterations.value_or(50), monitor);
  Subsets<T> subsets(a, b, options.subsets);
  const Vector<T> scratch = x.like();
  const Vector<T> before = x.like();
  const auto distance_moved = [&] { return std::sqrt(map(kernels::asd_pocs_catch_up<T>, before, x)); };
  double relaxation = options.relaxation;
  double step = 0;
  progress.keep(relaxation, step);
  progress.resume();
  copy(x, before);
  while (progress.running()) {
    const double residual = subsets.sweep(x, scratch, relaxation, true);
    const double data_move = distance_moved();
    if (progress.iteration() == 0) step = options.alpha * data_move;

    const double size = norm(x);
    const double smoothing = options.tv_smoothing * size / std::sqrt(static_cast<double>(x.shape().size()));
    for (Index k = 0; k < options.tv_steps && std::isfinite(size); ++k) {
      monitor.check();
      const double slope = tv_gradient(x, scratch, smoothing);
      if (slope > 0) combine(x, 1, x, -step / slope, scratch);
    }
    const double tv_move = distance_moved();

    if (tv_move > options.r_max * data_move && residual > options.residual_tolerance * progress.data_norm())
      step *= options.alpha_reduction;
    relaxation *= options.relaxation_reduction;
    progress.record(residual, std::max(data_move, tv_move) <= options.tolerance.value_or(1e-4) * size);
  }
  map(kernels::asd_pocs_clamp<T>, x);
  return progress.finish(subsets.scratch(0));
}

template Summary asd_pocs(const BasicOperator<float>&, const Input<float>&, const Vector<float>&,
                          const AsdPocsOptions&, Monitor&);
template Summary asd_pocs(const BasicOperator<double>&, const Input<double>&, const Vector<double>&,
                          const AsdPocsOptions&, Monitor&);

}  // namespace tomolith
