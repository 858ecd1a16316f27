#include "tomolith/tasks/solve.hpp"

#include <fmt/format.h>

#include "tomolith/core/error.hpp"
#include "tomolith/core/stopwatch.hpp"
#include "tomolith/io/matrices.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/linalg/shared_rows.hpp"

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

/// This rank's part of one value for each row.
template <class T>
Vector<T> as_data(const char* what, const BasicOperator<T>& a, const std::vector<T>& values) {
  require_shape(what, {1, 1, std::ssize(values)}, a.range());
  const Vector<T> data = a.new_data();
  data.write(0, 0, to_device(a.device(), values));
  return data;
}

/// `matrix` has this rank's rows. Only the first rank gets the result.
template <class T>
Numbers solve_as(const Device& device, Matrix matrix, const Numbers& data, const SolveOptions& options,
                 SolveReport& report, Monitor& monitor) {
  const Stopwatch clock;
  Ranks& ranks = *options.resources.ranks;
  const auto a = shared_rows<T>(ranks, matrix_operator<T>(device, std::exchange(matrix, {}), report.shape,
                                                          {options.order, data.is_complex}));
  report.timings.push_back({"prepare", clock.seconds()});
  const Vector<T> x = solve_system(*a, as_parts<T>(data, a->is_complex()), options, report, monitor);
  const Array<T> whole(device, ranks.is_first() ? x.shape() : Shape{});
  x.read(0, 0, whole);
  return Numbers::own(to_host(whole), a->is_complex());
}

}  // namespace

void SystemOptions::declare(Options& options) {
  options.group("Problem");
  options.add("shape", shape, codec::shape(),
              "The volume's voxels; one or two numbers give a line or an image");
  Codec<Method> methods = method_codec();
  methods.hint.erase(0, methods.hint.find("sirt"));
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
  const Vector<T> x = a.new_volume();
  Extras<T> extras = options.files.load(x, a.is_complex());
  if (!options.weights.empty())
    extras.weights = as_data("the weights", a, as_parts<T>(io::read_vector(options.weights), false));
  report.solver =
      run_solver<T>(options.method, options.solver, a, as_data("the data", a, data), x, monitor, extras);
  report.device = names_of({&a.device(), 1}, *options.resources.ranks);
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
  Ranks& ranks = *options.resources.ranks;
  if (ranks.is_first()) options.files.check_plot(output.overwrite);
  const std::shared_future<Device> device = options.resources.open();
  const Numbers data = io::read_vector(data_path, options.data_dataset);
  Matrix matrix = io::read_matrix(matrix_path, options.dataset, [&](Index rows, Index columns) {
    if (data.size != rows) {
      throw InputError(fmt::format("the matrix is {} x {}, but the data has {} values; give one for each row",
                                   rows, columns, data.size));
    }
    if (rows < ranks.size())
      throw InputError(fmt::format("{} ranks cannot share {} rows; start fewer", ranks.size(), rows));
    return ranks.part(rows);
  });
  report.timings.push_back({"read", clock.seconds()});

  std::unique_ptr<Writer> writer;
  if (!ranks.is_first()) {
    // The first rank writes the volume.
  } else if (!data.is_complex && !matrix.values.is_complex) {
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
  if (!ranks.is_first()) return report;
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
