#pragma once

#include "tomolith/core/monitor.hpp"
#include "tomolith/linalg/operator.hpp"
#include "tomolith/solve/common_options.hpp"
#include "tomolith/solve/summary.hpp"

namespace tomolith {

struct MlemOptions {
  std::optional<Index> iterations;  ///< Default: 48 divided by the subsets, but at least 3.
  std::optional<Index> subsets;     ///< Default: 16.

  void declare(Options& options);
};

/// Raises the Poisson likelihood of `b` given `A x` by expectation maximisation (Shepp and Vardi, 1982). More
/// than one subset is OSEM (Hudson and Larkin, 1994). Neither `b` nor `A` may be negative. The update is a
/// product, so voxels that start at or below 0 are first raised. The residuals before the last are those met
/// on the way through each pass.
///
/// Allocates what `sart` does: 2 vectors like `x`, and `Subsets` with its column weights.
template <class T>
Summary mlem(const BasicOperator<T>& a, const Input<T>& b, const std::type_identity_t<Vector<T>>& x,
             const MlemOptions& options = {}, Monitor& monitor = Monitor::silent());

}  // namespace tomolith
