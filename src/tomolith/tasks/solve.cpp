#include "tomolith/tasks/solve.hpp"

#include <fmt/format.h>

#include "tomolith/core/error.hpp"
#include "tomolith/core/stopwatch.hpp"
#include "tomolith/io/matrices.hpp"
#include "tomolith/io/output.hpp"

namespace tomolith {
namespace {

template <class T>
std::vector<T> as_parts(const Numbers& numbers, bool is_complex) {
  std::vector<T> values = numbers.to_vector<T>();
  if (is_complex == numbers.is_complex) return values;
  std::vector<T> pairs(2 * values.size());
  for (std::size_t i = 0; i < values.size(); ++i) pairs[2 * i] = values[i];
  return pairs;
}

template <class T>
Numbers solve_as(const Device& device, Matrix matrix, const Numbers& data, const SolveOptions& options,
                 SolveReport& report, Monitor& monitor) {
  const Stopwatch clock;
  const auto a =
      matrix_operator<T>(device, std::exchange(matrix, {}), report.shape, {options.order, data.is_complex});
  report.timings.push_back({"prepare", clock.seconds()});
  const Vector<T> x = solve_system(*a, as_parts<T>(data, a->is_complex()), options, report, monitor);
  return Numbers::own(to_host(x.block()), a->is_complex());
}

}  // namespace

void SystemOptions::declare(Options& options) {
  options.group("Problem");
  options.add("shape", shape, codec::shape(),
              "The volume's voxels; one or two numbers give a line or an image");
  Codec<Method> methods = method_codec();
  methods.hint.erase(0, methods.hint.find('|') + 1);
  options.add("method", method, methods, "The iterative method");
  solver.declare(options);
  files.declare(options);
  options.group("Iterative methods");
  options.add("weights", weights, codec::text("FILE"),
              "For tv: each measurement's weight, such as 1 over its variance");
  resources.declare(options);
}

Shape SystemOptions::checked_shape() const {
  if (!shape) throw InputError("the volume's shape is not known; give --shape Z,Y,X");
  refuse_unused(solver, method);
  refuse_unused(files, method);
  if (!weights.empty() && method != Method::tv) throw InputError("--weights applies only to --method tv");
  return *shape;
}

void SystemOptions::require_room(const Device& device, Index rows, Index entries, Index number_bytes) const {
  const VectorCounts counts = vector_counts(method);
  resources.require(device, "solve",
                    (counts.like_x * shape->size() + counts.like_b * rows + entries) * number_bytes);
}

void ColumnOptions::declare(Options& options) {
  options.add("order", order,
              codec::choice<ColumnOrder>(
                  {{"c", ColumnOrder::c}, {"matlab", ColumnOrder::matlab}, {"f", ColumnOrder::matlab}}),
              "Whether x or z runs fastest along the matrix's columns");
}

void SolveOptions::declare(Options& options) {
  options.group("Problem");
  options.add("dataset", dataset, codec::text("NAME"), "The matrix within a .mat or .npz file");
  options.add("data-dataset", data_dataset, codec::text("NAME"), "The data within a .mat or .npz file");
  ColumnOptions::declare(options);
  options.add("dtype", dtype,
              codec::choice<DataType>({{"float32", DataType::float32}, {"float64", DataType::float64}}),
              "What to compute in and write");
  SystemOptions::declare(options);
}

template <class T>
Vector<T> solve_system(const BasicOperator<T>& a, const std::vector<T>& data, const SystemOptions& options,
                       SolveReport& report, Monitor& monitor) {
  const Stopwatch clock;
  const Vector<T> x(a.device(), a.domain());
  Extras<T> extras = options.files.load(x, a.is_complex());
  Array<T> weights;
  if (!options.weights.empty())
    extras.weights = weights = to_device(a.device(), as_parts<T>(io::read_vector(options.weights), false));
  report.solver =
      run_solver<T>(options.method, options.solver, a, to_device(a.device(), data), x, monitor, extras);
  report.device = a.device().info().name;
  report.timings.push_back({"solve", clock.seconds()});
  return x;
}

template Vector<float> solve_system(const Operator&, const std::vector<float>&, const SystemOptions&,
                                    SolveReport&, Monitor&);

SolveReport solve(const std::filesystem::path& matrix_path, const std::filesystem::path& data_path,
                  const SolveOptions& options, const OutputOptions& output, Monitor& monitor) {
  const Stopwatch clock;
  const Interruptible scope(monitor);
  SolveOptions used = validated(options);
  SolveReport report{{options.checked_shape()}};
  options.files.check_plot(output.overwrite);
  const std::shared_future<Device> device = options.resources.open();
  const Numbers data = io::read_vector(data_path, options.data_dataset);
  Matrix matrix = io::read_matrix(matrix_path, options.dataset);
  report.timings.push_back({"read", clock.seconds()});
  if (data.size != matrix.rows) {
    throw InputError(fmt::format("the matrix is {} x {}, but the data has {} values; give one for each row",
                                 matrix.rows, matrix.columns, data.size));
  }

  std::unique_ptr<Writer> writer;
  if (!data.is_complex && !matrix.values.is_complex) {
    writer = create_stack(output.path,
                          {report.shape, options.dtype, {.settings = settings_of("solve", Options(&used))}},
                          {.overwrite = output.overwrite});
  } else if (io::extension_of(output.path) == ".npy") {
    const io::Output trial(output.path, 0, output.overwrite);
  } else {
    throw InputError("the problem is complex, and only .npy holds such a volume; end the output's name so");
  }
  // A sparse entry is kept twice, with its place; a complex one takes four real ones.
  const Index parts = data.is_complex || matrix.values.is_complex ? 2 : 1;
  options.require_room(device.get(), matrix.rows, matrix.values.size * parts * (matrix.is_dense() ? 1 : 3),
                       parts * size_of(options.dtype));
  const auto solver = options.dtype == DataType::float64 ? solve_as<double> : solve_as<float>;
  const Numbers x = solver(device.get(), std::move(matrix), data, options, report, monitor);
  if (writer) {
    writer->write(0, report.shape.z, static_cast<const std::byte*>(x.data));
    writer->commit();
  } else {
    io::write_complex_npy(output.path, report.shape, x, output.overwrite);
  }
  options.files.write_plot(report.solver, output.overwrite);
  return report;
}

}  // namespace tomolith
