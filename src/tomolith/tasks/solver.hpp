#pragma once

// The iterative methods behind one front, for `recon` and Python.

#include "tomolith/solve/sart.hpp"

namespace tomolith {

enum class Method { fbp, sirt, sart };

Codec<Method> method_codec();

/// The options of every iterative method. One that several have is set for all of them.
struct SolverOptions {
  SartOptions sart;

  void declare(Options& options);
  /// Only those of `method`.
  void declare(Options& options, Method method);
};

/// Throws for an option of `given` that is not at its default in `defaults` and is not among `used`.
void refuse_unused(const Options& given, const Options& defaults, const Options& used, Method method);

template <class T>
Summary run_solver(Method method, SolverOptions options, const BasicOperator<T>& a, const Input<T>& b,
                   const Vector<T>& x, Monitor& monitor);

}  // namespace tomolith
