// Times both products with the matrix of a bowl of transducers, and prints JSON. sparse.py adds the peers.
// Usage: tomolith_bench_sparse device=cuda slices=96 size=128 emitters=1000 receivers=1600 save=FOLDER

#include <fmt/format.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <random>

#include "common.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/solve/tval3.hpp"
#include "tomolith/tomo/phantom.hpp"
#include "tomolith/tomo/ultrasound.hpp"

namespace tomolith::bench {
namespace {

struct Settings {
  Index slices = 96;
  Index size = 128;
  Index emitters = 1000;
  Index receivers = 1600;
  Index runs = 5;
  std::string save;
  DeviceOptions device;

  void declare(Options& options) {
    options.add("slices", slices, codec::integer(1), "");
    options.add("size", size, codec::integer(1), "");
    options.add("emitters", emitters, codec::integer(1), "");
    options.add("receivers", receivers, codec::integer(1), "");
    options.add("runs", runs, codec::integer(1), "");
    options.add("save", save, codec::text("FOLDER"), "");
    device.declare(options);
  }
};

/// The matrix as SciPy would hand it over.
struct Csr {
  std::vector<Index> offsets;
  std::vector<std::int32_t> columns;
  std::vector<float> values;

  explicit Csr(const SparseRows<float>& rows)
      : offsets(rows.offsets), columns(rows.entries.size()), values(rows.entries.size()) {
    parallel_runs(rows.host, rows.size(), 1024, [&](Index first, Index last) {
      for (Index row = first; row < last; ++row)
        std::ranges::sort(rows[row], {}, &SparseRows<float>::Entry::column);
      for (Index k = offsets[first]; k < offsets[last]; ++k) {
        columns[k] = static_cast<std::int32_t>(rows.entries.data()[k].column);
        values[k] = rows.entries.data()[k].value;
      }
    });
  }

  /// In double.
  std::vector<double> times(const std::vector<float>& in, Index size, bool adjoint) const {
    std::vector<double> out(size);
    for (Index row = 0; row + 1 < std::ssize(offsets); ++row) {
      for (Index k = offsets[row]; k < offsets[row + 1]; ++k)
        out[adjoint ? columns[k] : row] += 1.0 * values[k] * in[adjoint ? row : columns[k]];
    }
    return out;
  }
};

template <class T>
void save(const std::filesystem::path& path, const std::vector<T>& values) {
  std::ofstream file(path, std::ios::binary);
  file.write(reinterpret_cast<const char*>(values.data()), std::ssize(values) * Index{sizeof(T)});
  if (!file.flush()) throw FileError("cannot write " + path.string());
}

/// One direction's zero-mean input and true output.
struct Product {
  Product(const Csr& csr, Index in_size, Index out_size, bool is_adjoint) : adjoint(is_adjoint), in(in_size) {
    std::minstd_rand random(1);
    for (float& value : in) value = random() * 0x1p-30F - 1;
    truth = csr.times(in, out_size, adjoint);
  }

  /// The median time, after a run to warm up, and the relative error.
  std::string measure(const Operator& a, Index runs) const {
    const Array<float> x = to_device(a.device(), in, adjoint ? a.range() : a.domain());
    const Array<float> y(a.device(), adjoint ? a.domain() : a.range());
    const Index batch = a.device().kind() == DeviceKind::cpu ? 1 : 10;
    const double seconds = time_runs(a.device(), runs, [&] {
      for (Index k = 0; k < batch; ++k) adjoint ? a.adjoint(x, y) : a.apply(x, y);
    });
    return fmt::format(R"("{0}": {1:.4g}, "{0}_error": {2:.2g})", adjoint ? "adjoint" : "forward",
                       seconds / batch, relative_error(to_host(y), truth));
  }

  bool adjoint;
  std::vector<float> in;
  std::vector<double> truth;
};

/// A whole TVAL3 solve for the inserts, with default settings. An iteration is the mean of all but the first.
std::string measure_solve(const Operator& a, Grid grid) {
  struct Clock : Monitor {
    void iteration(Index number, double /*residual*/) override {
      (number == 1 ? first : last) = since_start.seconds();
    }

    Stopwatch since_start;
    double first = 0;
    double last = 0;
  };
  const Array<float> truth(a.device(), grid.shape);
  const Array<float> b(a.device(), a.range());
  grid.origin.z -= 0.1 * grid.shape.z;
  sample_phantom(make_phantom(PhantomKind::inserts, 0.3 * std::min(grid.shape.z, grid.shape.x)), grid, truth);
  a.apply(truth, b);
  const Vector<float> x = filled(a.device(), grid.shape, 0);
  Clock clock;
  const Index steps = std::ssize(tval3(a, b, x, {}, clock).residuals);
  return fmt::format(R"("solve": {:.3g}, "iterations": {}, "iteration": {:.4g}, "solve_error": {:.2g})",
                     clock.since_start.seconds(), steps, (clock.last - clock.first) / (steps - 1),
                     relative_error(to_host(x.block()), to_host(truth)));
}

void run(const Settings& settings) {
  const Device device = Device::open(settings.device);
  const Grid grid = Grid::centered({settings.slices, settings.size, settings.size});
  const std::vector<SoundPath> paths = bowl_paths(grid, settings.emitters, settings.receivers);
  const Csr csr(trace_paths<float>(device, paths, grid));
  const Matrix matrix{.rows = std::ssize(paths),
                      .columns = grid.shape.size(),
                      .offsets = Numbers::borrow(csr.offsets),
                      .column_indices = Numbers::borrow(csr.columns),
                      .values = Numbers::borrow(csr.values)};
  if (const std::filesystem::path folder = settings.save; !folder.empty()) {
    save(folder / "offsets.int64", csr.offsets);
    save(folder / "columns.int32", csr.columns);
    save(folder / "values.float32", csr.values);
  }

  const Product forward(csr, matrix.columns, matrix.rows, false);
  const Product adjoint(csr, matrix.rows, matrix.columns, true);
  const auto measure = [&](const auto& build) {
    const Stopwatch watch;
    const std::unique_ptr<Operator> a = build();
    const double seconds = watch.seconds();
    return fmt::format(R"({{"build": {:.3g}, {}, {}{}}})", seconds, forward.measure(*a, settings.runs),
                       adjoint.measure(*a, settings.runs),
                       device.kind() == DeviceKind::cpu ? "" : ", " + measure_solve(*a, grid));
  };
  const std::string from_matrix = measure([&] { return matrix_operator<float>(device, matrix, grid.shape); });
  const std::string from_paths = measure([&] { return path_operator<float>(device, paths, grid); });
  fmt::print(R"({{"device": "{}", "rows": {}, "columns": {}, "entries": {}, "matrix": {}, "paths": {}}})"
             "\n",
             device.info().name, matrix.rows, matrix.columns, matrix.values.size, from_matrix, from_paths);
}

}  // namespace
}  // namespace tomolith::bench

int main(int count, char** arguments) {
  return tomolith::bench::run_with(count, arguments, tomolith::bench::run);
}
