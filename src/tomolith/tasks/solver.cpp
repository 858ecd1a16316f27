#include "tomolith/tasks/solver.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tomolith/core/error.hpp"

namespace tomolith {

Codec<Method> method_codec() {
  return codec::choice<Method>(
      {{"fbp", Method::fbp}, {"sirt", Method::sirt}, {"sart", Method::sart}, {"wbp", Method::fbp}});
}

void SolverOptions::declare(Options& options) { declare(options, Method::sart); }

void SolverOptions::declare(Options& options, Method method) {
  if (method != Method::fbp) sart.declare(options);
}

void refuse_unused(const Options& given, const Options& defaults, const Options& used, Method method) {
  for (std::size_t i = 0; i < given.all().size(); ++i) {
    const Option& option = given.all()[i];
    if (option.text() != defaults.all()[i].text() &&
        std::ranges::count(used.all(), option.name, &Option::name) == 0) {
      throw InputError(fmt::format("--{} does not apply to --method {}; leave it out or change the method",
                                   option.name, method_codec().format(method)));
    }
  }
}

template <class T>
Summary run_solver(Method method, SolverOptions options, const BasicOperator<T>& a, const Input<T>& b,
                   const Vector<T>& x, Monitor& monitor) {
  if (method == Method::sirt) {
    if (options.sart.subsets.value_or(1) != 1)
      throw InputError("--method sirt has one subset; for --subsets, use --method sart");
    options.sart.subsets = 1;
  }
  return sart(a, b, x, options.sart, monitor);
}

template Summary run_solver(Method, SolverOptions, const BasicOperator<float>&, const Input<float>&,
                            const Vector<float>&, Monitor&);

}  // namespace tomolith
