#include "tomolith/solve/mlem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/linalg/map.hpp"
#include "tomolith/solve/mlem.kernel.hpp"
#include "tomolith/solve/progress.hpp"
#include "tomolith/solve/sweep.hpp"

namespace tomolith {
namespace {

constexpr double most_ratio = 1e3;
// Shares of the level, the uniform value that has the data's total.
constexpr double gap_share = 1e-2;     ///< Fills the gaps of a start that is positive elsewhere.
constexpr double least_share = 1e-10;  ///< One subset without counts must not zero a voxel for good.

}  // namespace

void MlemOptions::declare(Options& options) {
  declare_iterations(options, iterations);
  declare_subsets(options, subsets);
}

template <class T>
Summary mlem(const BasicOperator<T>& a, const Input<T>& b, const std::type_identity_t<Vector<T>>& x,
             const MlemOptions& options, Monitor& monitor) {
  const Index count = subset_count(a, validated(options).subsets);
  Progress<T> progress(a, b, x, options.iterations.value_or(std::max<Index>(3, divide_up(48, count))),
                       monitor);
  Subsets<T> subsets(a, b, count);
  if (const double negative = map(kernels::mlem_count_negative<T>, b); negative > 0) {
    throw InputError(fmt::format(
        "{} values of the data are negative, which mlem cannot fit; set them to 0 or use another method",
        static_cast<Index>(negative)));
  }
  const double row_sum = mean(a.row_sums());
  if (row_sum < 0) throw InputError("the matrix has negative entries, which mlem cannot use");
  const double level = row_sum > 0 ? mean(b) / row_sum : 0;

  const Vector<T> back = x.like();
  if (!progress.resume()) {
    a.adjoint(b, back);
    map(kernels::mlem_raise<T>, x, back,
        map(kernels::mlem_count_positive<T>, x) > 0 ? gap_share * level : level);
  }
  while (progress.running()) {
    double squares = 0;
    // x *= A_s^T (b_s / A_s x) / A_s^T 1
    for (Index s = 0; s < count; ++s) {
      monitor.check();
      const Vector<T> weights = subsets.column_weights(s);
      subsets.rows(s).apply(x, subsets.scratch(s));
      squares += map(kernels::mlem_ratio<T>, subsets.scratch(s), subsets.data(s), most_ratio);
      subsets.rows(s).use_adjoint(subsets.scratch(s), back, [&](const Vector<T>& piece, const auto& cut) {
        map(kernels::mlem_update<T>, cut(x), piece, cut(weights), cut(weights).shape(), least_share * level);
      });
    }
    progress.record(std::sqrt(squares), squares == 0);
  }
  return progress.finish(subsets.scratch(0));
}

template Summary mlem(const BasicOperator<float>&, const Input<float>&, const Vector<float>&,
                      const MlemOptions&, Monitor&);
template Summary mlem(const BasicOperator<double>&, const Input<double>&, const Vector<double>&,
                      const MlemOptions&, Monitor&);

}  // namespace tomolith
