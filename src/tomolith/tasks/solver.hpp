#pragma once

// The iterative methods behind one front, for `recon`, `solve` and Python.

#include "tomolith/solve/asd_pocs.hpp"
#include "tomolith/solve/cgls.hpp"
#include "tomolith/solve/mlem.hpp"
#include "tomolith/solve/sart.hpp"
#include "tomolith/solve/tv.hpp"
#include "tomolith/solve/tval3.hpp"

namespace tomolith {

enum class Method { fbp, sirt, sart, cgls, mlem, asd_pocs, tval3, tv, fourier };

constexpr bool is_analytic(Method method) { return method == Method::fbp || method == Method::fourier; }

Codec<Method> method_codec();

/// The options of every iterative method. One that several have is set for all of them.
struct SolverOptions {
  SartOptions sart;
  CglsOptions cgls;
  MlemOptions mlem;
  AsdPocsOptions asd_pocs;
  Tval3Options tval3;
  TvOptions tv;
  bool nonneg = false;  ///< MLEM and ASD-POCS always are, and so take the option.
  std::string checkpoint;
  double checkpoint_interval = 300;  ///< Seconds.

  /// Those of `method`, or of all.
  void declare(Options& options, std::optional<Method> method = {});
};

/// Arrays that some methods take. Each may be empty.
template <class T>
struct Extras : TvArrays<T> {
  Vector<const T> truth;
};

/// How many vectors of each shape a method holds, `x` and `b` included.
struct VectorCounts {
  Index like_x;
  Index like_b;
  bool has_subsets = false;  ///< It also holds their weights.
};

VectorCounts vector_counts(Method method);

/// Whether a slab of slices comes out the same without the others.
bool leaves_slices_apart(Method method);

/// `problem` describes what the operator was made from. A checkpoint is resumed only by the same problem.
template <class T>
Summary run_solver(Method method, SolverOptions options, const BasicOperator<T>& a, const Input<T>& b,
                   const Vector<T>& x, Monitor& monitor, const Extras<T>& extras = {},
                   const std::string& problem = "");

namespace detail {

void refuse_unused(const Options& given, const Options& defaults, const Options& used, Method method);

}  // namespace detail

/// An option that the method would ignore is a mistake to point out.
template <class Struct>
void refuse_unused(Struct given, Method method) {
  Struct defaults;
  Options used;
  defaults.declare(used, method);
  detail::refuse_unused(Options(&given), Options(&defaults), used, method);
}

}  // namespace tomolith
