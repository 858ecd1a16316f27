#include "bridge.hpp"
#include "tomolith/tasks/solver.hpp"
#include "tomolith/tomo/projector.hpp"

namespace tomolith::python {
namespace {

template <Method method>
struct OptionsOf : SolverOptions {
  void declare(Options& options) { SolverOptions::declare(options, method); }
};

/// The caller's array itself where it lies on `device`, and otherwise a copy there.
template <class T>
Vector<T> on_device(const View<T>& view, const Device& device) {
  if (view.device().shares_memory_with(device)) return view.on(device);
  const Vector<std::remove_const_t<T>> copy(device, view.shape());
  upload(view.data(), copy.block());
  return copy;
}

std::pair<std::vector<double>, std::string> solve(const std::string& method, const Device& device,
                                                  const Geometry& geometry, const Keywords& precision,
                                                  const Tensor<const float>& data,
                                                  const Tensor<float>& volume, Stream stream,
                                                  const Keywords& keywords, nb::handle target) {
  const View<const float> b = view_of(data, geometry.projection_shape(), device);
  const View<float> result = view_of(volume, geometry.volume().shape, device);
  require_apart(b.as<const std::byte>(), result.as<const std::byte>());
  Watcher watcher(target);
  Summary summary;
  watcher.run([&] {
    in_order(device, stream, [&] {
      const Projector a(device, geometry, configured<PrecisionOption>(precision).precision);
      const Vector<float> x = on_device(result, device);
      summary = run_solver<float>(method_codec().parse(method), configured<SolverOptions>(keywords), a,
                                  on_device(b, device), x, watcher);
      if (!result.device().shares_memory_with(device)) download(x.block(), result.data());
    });
  });
  return {summary.residuals, std::string(to_string(summary.stop_reason))};
}

}  // namespace

void bind_solvers(nb::module_& module) {
  publish<OptionsOf<Method::sart>>(module, "sart");
  module.def("solve", solve, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().noconvert(),
             nb::arg().noconvert(), nb::arg().none(), nb::arg(), nb::arg());
}

}  // namespace tomolith::python
