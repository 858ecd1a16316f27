#include "tomolith/tasks/solver.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/core/error.hpp"
#include "tomolith/linalg/map.hpp"
#include "tomolith/tasks/checkpoint.hpp"
#include "tomolith/tasks/rank_monitor.hpp"

namespace tomolith {
namespace {

template <class T>
Summary dispatch(Method method, const SolverOptions& options, const BasicOperator<T>& a, const Input<T>& b,
                 const Vector<T>& x, Monitor& monitor, const Extras<T>& extras) {
  switch (method) {
    case Method::sirt:
    case Method::sart:
      return sart(a, b, x, options.sart, monitor);
    case Method::cgls:
      return cgls(a, b, x, options.cgls, monitor);
    case Method::mlem:
      return mlem(a, b, x, options.mlem, monitor);
    case Method::asd_pocs:
      return asd_pocs(a, b, x, options.asd_pocs, monitor);
    case Method::tval3:
      return tval3(a, b, x, options.tval3, monitor, extras.truth);
    case Method::tv:
      return tv(a, b, x, options.tv, monitor, extras);
    default:
      throw InputError(
          fmt::format("--method {} needs a scan; choose an iterative method", method_codec().format(method)));
  }
}

/// When to stop may change between runs, and nothing else may.
template <class T>
Identity identity_of(Method method, SolverOptions options, const BasicOperator<T>& a, const Input<T>& b,
                     const Vector<T>& x, const Extras<T>& extras, const std::string& problem) {
  Identity identity{fmt::format("{} in float{}, {} to {}; {}", method_codec().format(method), 8 * sizeof(T),
                                to_string(a.domain()), to_string(a.range()), problem)};
  Options used;
  options.declare(used, method);
  for (const Option& option : used.all()) {
    const bool is_free =
        option.name == "iterations" || option.name == "tolerance" || option.name.starts_with("checkpoint");
    if (!is_free && !option.text().empty())
      identity.text += fmt::format(" {}={}", option.name, option.text());
  }
  const Vector<T> back = x.like();
  a.adjoint(b, back);
  for (const Vector<const T>& vector : {b, Vector<const T>(back), extras.weights, extras.support}) {
    identity.norms.push_back(vector.shape().size() > 0 ? norm(vector) : 0);
  }
  return identity;
}

}  // namespace

Codec<Method> method_codec() {
  return codec::choice<Method>({{"fbp", Method::fbp},
                                {"fourier", Method::fourier},
                                {"sirt", Method::sirt},
                                {"sart", Method::sart},
                                {"cgls", Method::cgls},
                                {"mlem", Method::mlem},
                                {"asd-pocs", Method::asd_pocs},
                                {"tval3", Method::tval3},
                                {"tv", Method::tv},
                                {"fdk", Method::fbp},
                                {"wbp", Method::fbp},
                                {"gridrec", Method::fourier},
                                {"osem", Method::mlem}});
}

void SolverOptions::declare(Options& options, std::optional<Method> method) {
  if (method && is_analytic(*method)) return;
  const auto uses = [&](Method other) { return method.value_or(other) == other; };
  if (uses(Method::sart) || uses(Method::sirt)) sart.declare(options);
  if (uses(Method::tv)) tv.declare(options);
  if (uses(Method::cgls)) cgls.declare(options);
  if (uses(Method::mlem)) mlem.declare(options);
  if (uses(Method::asd_pocs)) asd_pocs.declare(options);
  if (uses(Method::mlem) || uses(Method::asd_pocs)) declare_nonneg(options, nonneg);
  if (uses(Method::tval3)) tval3.declare(options);
  options.group("Iterative methods");
  options.add("checkpoint", checkpoint, codec::text("FILE"),
              "Save the solver's state here now and then, and resume from it if it exists");
  options.add("checkpoint-interval", checkpoint_interval, codec::real(0), "Seconds between saves");
}

VectorCounts vector_counts(Method method) {
  switch (method) {
    case Method::tval3:
      return {12, 4};
    case Method::tv:
      return {8, 4};
    case Method::cgls:
      return {4, 4};
    case Method::asd_pocs:
      return {4, 4, true};
    default:
      return {3, 3, true};
  }
}

bool leaves_slices_apart(Method method) {
  return is_analytic(method) || method == Method::sirt || method == Method::sart || method == Method::mlem;
}

void detail::refuse_unused(const Options& given, const Options& defaults, const Options& used,
                           Method method) {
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
                   const Vector<T>& x, Monitor& monitor, const Extras<T>& extras,
                   const std::string& problem) {
  if (method == Method::sirt) {
    if (options.sart.subsets.value_or(1) != 1)
      throw InputError("--method sirt has one subset; for --subsets, use --method sart");
    options.sart.subsets = 1;
  }
  std::optional<CheckpointFile> saving;
  if (!options.checkpoint.empty()) {
    const Interruptible scope(monitor);
    const Identity identity = identity_of(method, options, a, b, x, extras, problem);
    if (ranks_of(x).is_first())
      saving.emplace(options.checkpoint, options.checkpoint_interval, identity, monitor);
  }
  SolverRankMonitor shared(saving ? *saving : monitor, ranks_of(x));
  Summary summary = dispatch(method, options, a, b, x, shared, extras);
  if (summary.stop_reason == StopReason::diverged)
    monitor.warn("the solver diverged, and the result is its best iterate");
  return summary;
}

template Summary run_solver(Method, SolverOptions, const BasicOperator<float>&, const Input<float>&,
                            const Vector<float>&, Monitor&, const Extras<float>&, const std::string&);
template Summary run_solver(Method, SolverOptions, const BasicOperator<double>&, const Input<double>&,
                            const Vector<double>&, Monitor&, const Extras<double>&, const std::string&);

}  // namespace tomolith
