#include "tomolith/solve/sart.hpp"

#include <algorithm>

#include "tomolith/solve/progress.hpp"
#include "tomolith/solve/sweep.hpp"

namespace tomolith {

void SartOptions::declare(Options& options) {
  declare_iterations(options, iterations);
  declare_subsets(options, subsets);
  declare_relaxation(options, relaxation);
  declare_nonneg(options, nonneg);
}

template <class T>
Summary sart(const BasicOperator<T>& a, const Input<T>& b, const std::type_identity_t<Vector<T>>& x,
             const SartOptions& options, Monitor& monitor) {
  const Index count = subset_count(a, validated(options).subsets);
  Progress<T> progress(a, b, x, options.iterations.value_or(std::max<Index>(3, divide_up(160, count))),
                       monitor);
  Subsets<T> subsets(a, b, count);
  const Vector<T> correction = x.like();
  progress.resume();
  while (progress.running()) {
    const double residual = subsets.sweep(x, correction, options.relaxation, options.nonneg);
    progress.record(residual, residual == 0);
  }
  return progress.finish(subsets.scratch(0));
}

template Summary sart(const BasicOperator<float>&, const Input<float>&, const Vector<float>&,
                      const SartOptions&, Monitor&);
template Summary sart(const BasicOperator<double>&, const Input<double>&, const Vector<double>&,
                      const SartOptions&, Monitor&);

}  // namespace tomolith
