#include <mutex>
#include <variant>

#include "bridge.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/linalg/callback_operator.hpp"
#include "tomolith/tasks/placement.hpp"
#include "tomolith/tasks/ultrasound.hpp"

namespace tomolith::python {
namespace {

// Python has checked the type of these: float or double, real or complex.
using Given = nb::ndarray<nb::c_contig, nb::ro>;
using Filled = nb::ndarray<nb::c_contig>;
using Points = nb::ndarray<const double, nb::shape<-1, 3>, nb::c_contig, nb::device::cpu>;

template <Method method>
struct OptionsOf : SolverOptions {
  void declare(Options& options) { SolverOptions::declare(options, method); }
};

struct MemoryOptions : ResourceOptions {
  void declare(Options& options) {
    ResourceOptions::declare(options);
    declare_scratch(options);
  }
};

/// Python's handle on an operator.
struct AnyOperator {
  std::variant<std::shared_ptr<BasicOperator<float>>, std::shared_ptr<BasicOperator<double>>> held;
  std::shared_ptr<std::recursive_mutex> mutex = std::make_shared<std::recursive_mutex>();
};

template <class T, class Array>
View<T> typed_view(const Array& array, Shape shape, const Device& device) {
  require_shape("the array, in bytes,", {1, 1, static_cast<Index>(array.nbytes())},
                {1, 1, shape.size() * Index{sizeof(T)}});
  return {device_holding(array.device_type(), array.device_id(), device), static_cast<T*>(array.data()),
          shape};
}

/// Between the host and a vector, or within a device.
template <class T>
void put(const View<const T>& from, const Vector<T>& to) {
  if (to.spill() || from.device().shares_memory_with(to.device())) return to.write(0, 0, from);
  upload(from.data(), to.block());
}

template <class T>
void get(const Vector<const T>& from, const View<T>& to) {
  if (from.spill() || to.device().shares_memory_with(from.device())) return from.read(0, 0, to);
  download(from.block(), to.data());
}

/// The caller's array itself where it can be used in place, and otherwise a copy.
template <class T>
Vector<T> placed(const View<T>& view, const Device& device, const std::shared_ptr<const Spill>& spill) {
  if (!spill && view.device().shares_memory_with(device)) return view.on(device);
  const Vector<std::remove_const_t<T>> copy(device, view.shape(), spill);
  put<std::remove_const_t<T>>(view, copy);
  return copy;
}

Numbers numbers_of(const std::optional<Given>& array) {
  if (!array) return {};
  const bool is_complex = array->dtype().code == static_cast<int>(nb::dlpack::dtype_code::Complex);
  const int bits = array->dtype().bits / (is_complex ? 2 : 1);
  const char* kind = array->dtype().code == static_cast<int>(nb::dlpack::dtype_code::Int) ? "int" : "float";
  return {array->data(), type_named(kind + std::to_string(bits)), static_cast<Index>(array->size()),
          is_complex};
}

AnyOperator from_matrix(const Device& device, Storage storage, std::pair<Index, Index> size,
                        const std::array<std::optional<Given>, 4>& arrays, const Triple& shape,
                        const Keywords& keywords, bool is_complex, bool is_double) {
  const Matrix matrix{storage,
                      size.first,
                      size.second,
                      numbers_of(arrays[0]),
                      numbers_of(arrays[1]),
                      numbers_of(arrays[2]),
                      numbers_of(arrays[3])};
  const MatrixOptions options{configured<ColumnOptions>(keywords).order, is_complex};
  return Watcher().run([&] {
    return is_double ? AnyOperator{matrix_operator<double>(device, matrix, to_shape(shape), options)}
                     : AnyOperator{matrix_operator<float>(device, matrix, to_shape(shape), options)};
  });
}

/// The two arrays are Python's own, so that its functions never see memory that goes away. `hook(is_adjoint)`
/// fills one from the other.
template <class T>
AnyOperator from_hook(const Device& device, Shape domain, Shape range, bool is_complex, const Filled& x,
                      const Filled& y, const nb::object& hook) {
  const std::array views{typed_view<T>(x, domain, device), typed_view<T>(y, range, device)};
  const auto product = [&](bool is_adjoint) {
    return [=, x = x, y = y](const View<const T>& in, const View<T>& out) {
      get<T>(in, views[is_adjoint ? 1 : 0]);
      device.finish();
      {
        const nb::gil_scoped_acquire locked;
        hook(is_adjoint);
      }
      put<T>(views[is_adjoint ? 0 : 1], out);
    };
  };
  return {std::make_shared<CallbackOperator<T>>(device, domain, range, product(false), product(true),
                                                is_complex)};
}

/// Calls `work(a, zero)` with the operator and a zero of its type: without the GIL, in the stream's order,
/// one thread at a time.
template <class Work>
void use(const AnyOperator& any, Stream stream, Watcher& watcher, Work work) {
  std::visit(
      [&]<class T>(const std::shared_ptr<BasicOperator<T>>& a) {
        watcher.run([&] {
          const std::scoped_lock lock(*any.mutex);
          in_order(a->device(), stream, [&] { work(*a, T{}); });
        });
      },
      any.held);
}

void multiply(const AnyOperator& any, bool is_adjoint, const Given& in, const Filled& out, Stream stream) {
  Watcher watcher;
  use(any, stream, watcher, [&]<class T>(const BasicOperator<T>& a, T) {
    const View<const T> given = typed_view<const T>(in, is_adjoint ? a.range() : a.domain(), a.device());
    const View<T> wanted = typed_view<T>(out, is_adjoint ? a.domain() : a.range(), a.device());
    require_apart(given.template as<const std::byte>(), wanted.template as<const std::byte>());
    const bool in_place = wanted.device().shares_memory_with(a.device());
    const Vector<T> result =
        in_place ? Vector<T>(wanted.on(a.device())) : Vector<T>(a.device(), wanted.shape());
    const Vector<const T> input = placed(given, a.device(), nullptr);
    is_adjoint ? a.adjoint(input, result) : a.apply(input, result);
    if (!in_place) get<T>(result, wanted);
  });
}

/// `arrays` are the data, the weights, the support and the truth.
Summary solve(const AnyOperator& any, const std::string& name,
              const std::array<std::optional<Given>, 4>& arrays, const Filled& volume, Stream stream,
              const Keywords& keywords, const Keywords& resources, nb::handle target) {
  const Method method = method_codec().parse(name);
  Watcher watcher(target);
  Summary summary;
  use(any, stream, watcher, [&]<class T>(const BasicOperator<T>& a, T) {
    const Device& device = a.device();
    const View<T> result = typed_view<T>(volume, a.domain(), device);
    std::shared_ptr<const Spill> spill;
    std::unique_ptr<BasicOperator<T>> split;
    if constexpr (std::is_same_v<T, float>) {
      if (const auto projector = std::dynamic_pointer_cast<const Projector>(std::get<0>(any.held))) {
        VectorCounts counts = vector_counts(method);
        counts.like_x += arrays[2] || arrays[3] ? 1 : 0;
        counts.like_b += arrays[1] ? 1 : 0;
        const Placement placement = choose_placement(device, configured<MemoryOptions>(resources),
                                                     projector->geometry(), counts, watcher);
        spill = placement.spill;
        split = std::make_unique<SplitProjector>(projector, placement);
      }
    }
    const auto input = [&](std::size_t i, Shape shape) {
      if (!arrays[i]) return Vector<const T>();
      const View<const T> view = typed_view<const T>(*arrays[i], shape, device);
      require_apart(view.template as<const std::byte>(), result.template as<const std::byte>());
      return placed(view, device, spill);
    };
    const Vector<T> x = placed(result, device, spill);
    summary =
        run_solver<T>(method, configured<SolverOptions>(keywords), split ? *split : a, input(0, a.range()), x,
                      watcher, {{input(1, a.range()), input(2, a.domain())}, input(3, a.domain())});
    if (spill || !result.device().shares_memory_with(device)) get<T>(x, result);
  });
  return summary;
}

std::vector<std::array<double, 3>> points_of(const Points& points) {
  const auto* first = reinterpret_cast<const std::array<double, 3>*>(points.data());
  return {first, first + points.shape(0)};
}

auto ultrasound(const Points& emitters, const Points& receivers, std::vector<double> values,
                const Keywords& keywords, nb::handle target) {
  const io::PathTable table{3, points_of(emitters), points_of(receivers), std::move(values)};
  Watcher watcher(target);
  UltrasoundResult result =
      watcher.run([&] { return reconstruct_paths(table, configured<UltrasoundOptions>(keywords), watcher); });
  const Grid& grid = result.grid;
  return std::tuple(to_numpy(std::move(result.volume)), result.report.solver, grid.voxel.x,
                    std::tuple(grid.origin.z, grid.origin.y, grid.origin.x));
}

void bind_operator_class(nb::module_& module) {
  publish<Both<ColumnOptions, DeviceOptions>>(module, "matrix");
  nb::enum_<Storage>(module, "Storage")
      .value("csr", Storage::csr)
      .value("csc", Storage::csc)
      .value("coo", Storage::coo)
      .value("dense_rows", Storage::dense_rows)
      .value("dense_columns", Storage::dense_columns);
  nb::class_<AnyOperator>(module, "Operator")
      .def_static("projector",
                  [](const Device& device, const Geometry& geometry, const Keywords& keywords) {
                    return AnyOperator{std::make_shared<Projector>(
                        device, geometry, configured<PrecisionOption>(keywords).precision)};
                  })
      .def_static("matrix", from_matrix)
      .def_static("hook",
                  [](const Device& device, const Triple& domain, const Triple& range, bool is_complex,
                     bool is_double, const Filled& x, const Filled& y, const nb::object& hook) {
                    return (is_double ? from_hook<double> : from_hook<float>)(device, to_shape(domain),
                                                                              to_shape(range), is_complex, x,
                                                                              y, hook);
                  })
      .def("multiply", multiply, nb::arg(), nb::arg().noconvert(), nb::arg().noconvert(), nb::arg().none())
      .def("solve", solve, nb::arg(), nb::arg(), nb::arg().noconvert(), nb::arg().none(), nb::arg(),
           nb::arg(), nb::arg());
}

}  // namespace

void bind_solvers(nb::module_& module) {
  publish<OptionsOf<Method::sart>>(module, "sart");
  publish<OptionsOf<Method::cgls>>(module, "cgls");
  publish<OptionsOf<Method::mlem>>(module, "mlem");
  publish<OptionsOf<Method::asd_pocs>>(module, "asd-pocs");
  publish<OptionsOf<Method::tval3>>(module, "tval3");
  publish<OptionsOf<Method::tv>>(module, "tv");
  publish<MemoryOptions>(module, "memory");
  publish<UltrasoundOptions>(module, "ultrasound");
  nb::class_<Summary>(module, "Summary")
      .def_ro("residuals", &Summary::residuals)
      .def_ro("errors", &Summary::errors)
      .def_prop_ro("stop_reason",
                   [](const Summary& summary) { return std::string(to_string(summary.stop_reason)); })
      .def("plot", [](const Summary& summary, const std::filesystem::path& path, bool overwrite) {
        plot_summary(path, summary, overwrite);
      });
  bind_operator_class(module);
  module.def("ultrasound", ultrasound);
}

}  // namespace tomolith::python
