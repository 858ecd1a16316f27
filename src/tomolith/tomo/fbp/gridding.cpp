#include "tomolith/tomo/fbp/gridding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/tomo/angles.hpp"
#include "tomolith/tomo/fbp/padded_lines.hpp"
#include "tomolith/tomo/fbp/spreading.hpp"
#include "tomolith/tomo/footprint.hpp"
#include "tomolith/tomo/padding.hpp"

namespace tomolith::analytic {
namespace {

using dialect::Float2;
using dialect::row_group;
using dialect::window_width;
using std::numbers::pi;

/// Linear interpolation passes frequencies beyond Nyquist's. They fade out up to this many cycles a column,
/// since a sudden end would ring, most of all at the middle of a round object.
constexpr double band_end = 0.7;

/// The grid's least size, over the slice's. With this window, these keep to the precisions.
double oversampling(Precision precision) { return precision == Precision::exact ? 2 : 1.25; }

/// Kaiser and Bessel's window less its constant, as a power series. Its spectrum ends just before the slice's
/// first alias.
dialect::CellWindow window_for(double oversampling) {
  const double shape = 0.965 * pi * double{window_width} * (1 - 0.5 / oversampling);
  dialect::CellWindow window{};
  double term = 1 / std::cyl_bessel_i(0.0, shape);
  for (int n = 1; n <= dialect::window_terms; ++n) {
    term *= shape * shape / (4 * n * n);
    window.terms[n - 1] = static_cast<float>(term);
  }
  return window;
}

Float2 to_float(std::complex<double> value) {
  return {static_cast<float>(value.real()), static_cast<float>(value.imag())};
}

/// One axis of the slice.
struct Axis {
  Axis(Index voxels, Index unit, double oversampling)
      : count(round_up(voxels, row_group)),
        middle(round_up(std::max<Index>(0, count / 2 - row_group / 2), row_group)),
        cells(unit * Fft::fast_size(std::ceil(2 * oversampling * std::max(middle, count - middle) / unit))) {}

  /// The angle that each cell turns a voxel by.
  double turn(Index voxel) const { return 2 * pi * (voxel - middle) / cells; }

  /// What undoes the window in each voxel.
  std::vector<float> factors(const dialect::CellWindow& window) const {
    constexpr int steps = 16;  // In each cell, for the window's spectrum.
    std::vector<double> values(steps * window_width / 2);
    for (int k = 0; k < std::ssize(values); ++k) values[k] = dialect::window_at(window, (k + 0.5F) / steps);
    std::vector<float> result(count);
    for (Index voxel = 0; voxel < count; ++voxel) {
      double gain = 0;
      for (int k = 0; k < std::ssize(values); ++k)
        gain += 2 * values[k] * std::cos(turn(voxel) * (k + 0.5) / steps) / steps;
      result[voxel] = static_cast<float>(1 / gain);
    }
    return result;
  }

  /// The same for cells that are shifted by a half.
  std::vector<Float2> shifted_factors(const dialect::CellWindow& window) const {
    std::vector<Float2> result;
    for (const double factor : factors(window))
      result.push_back(to_float(std::polar(factor, turn(std::ssize(result)) / 2)));
    return result;
  }

  Index count;   ///< Of voxels, in whole groups.
  Index middle;  ///< The voxel at the transform's origin, which starts a group.
  Index cells;
};

/// The columns that the filtered views must cover before they repeat.
Range columns_needed(const Task& task) {
  const Index columns = task.geometry.projection_shape().x;
  const auto [low, high] = columns_reached(task.geometry, task.radius);
  if (const Index most = std::max<Index>(8 * columns, 16384); high - low > most) {
    throw InputError(
        fmt::format("the unmasked volume spans {:.0f} columns, and --method fourier takes {} with this "
                    "detector; check the sizes, or use --method fbp",
                    high - low, most));
  }
  return columns_covering(low, high, columns);
}

/// The frequencies of a view that are gridded.
///
/// Only the lowest need a period of twice the detector: the ramp's long tail and the padding are smooth.
/// Above a crossover, the even frequencies therefore also stand for the odd ones, which saves a third of the
/// work.
struct Band {
  Band(const Device& device, const Task& task, Shape data) : columns(columns_needed(task)) {
    const double fade = task.options.padding.value_or(usual_padding) * data.x;
    // Fine details then repeat after half a period, and this keeps their copies out of the volume.
    const Index gap = std::max<Index>(16, data.x / 16);
    // These cycles across the padding, or across the gap, leave less of either than the precision allows.
    const double thinnest = std::max(48 / std::max(fade, 1.0), 3.0 / gap);
    // A filter that is cut off may end in a step, whose tail is long too.
    if (thinnest < band_end / 3 && task.options.cutoff == 1) {
      if (task.options.precision != Precision::exact) crossover = thinnest;
      columns = {columns.begin - gap, columns.end + gap};
    }
    length = PaddedLines::chunk_shape(device, data, columns, task.options).x;
    const auto below = [&](double frequency) { return static_cast<Index>(std::ceil(frequency * length)); };
    evens = divide_up(below(band_end), 2);
    count = evens + below(crossover ? 2 * *crossover : band_end) / 2;
  }

  /// What a frequency counts for.
  double share(Index k) const {
    const double low =
        crossover ? std::erfc((k / (*crossover * length) - 1) * 4 / std::numbers::sqrt2) / 2 : 1;
    return k % 2 == 0 ? 2 - low : low;
  }

  Range columns;
  std::optional<double> crossover;  ///< In cycles a column.
  Index length = 0;                 ///< Of a padded view.
  Index evens = 0;                  ///< They come first.
  Index count = 0;
};

/// The sizes of all steps.
struct Sizes {
  Sizes(const Device& device, const Task& task)
      : data(task.geometry.projection_shape()),
        band(device, task, data),
        x(task.geometry.volume().shape.x, 2 * tile_side(device), oversampling(task.options.precision)),
        y(task.geometry.volume().shape.y, 2 * tile_side(device), oversampling(task.options.precision)) {
    data.y = std::min<Index>(data.y, dialect::gridded_slices);
    const Index groups = y.count / row_group;
    const Index most = std::max<Index>(1, lines_in_cache(device, x.cells) / (row_group / 2));
    lines = {1, divide_up(groups, divide_up(groups, most)) * row_group / 2, x.cells};

    star = {.samples = round_up(data.z, 2) * band.count,
            .grid = {.width = static_cast<int>(x.cells),
                     .height = static_cast<int>(y.cells),
                     .side = tile_side(device),
                     .window = window_for(oversampling(task.options.precision))}};
    for (const Index view : angle_order(task.geometry.angles(), pi)) {
      const Shadow shadow = shadow_of(task.geometry.volume(), task.geometry.views()[view]);
      const double u = 2 * shadow.step_x * x.cells / band.length;
      const double v = 2 * shadow.step_y * y.cells / band.length;
      star.spokes.push_back({view * band.count, band.evens, 0, u, v});
      star.spokes.push_back({view * band.count + band.evens, band.count - band.evens, 0.5, u, v});
    }
  }

  Shape data;  ///< Of the slices that are gridded together.
  Band band;
  Axis x;
  Axis y;
  Shape lines;  ///< The pairs of rows that are transformed together.
  Star star;
};

double sinc(double x) { return x == 0 ? 1 : std::sin(pi * x) / (pi * x); }

/// For each view and frequency: the filter, the view's weight, the linear interpolation and the mean over a
/// large voxel that direct back-projection has, and the shift to the slice's middle.
Array<Float2> sample_factors(const Device& device, const Task& task, const Sizes& sizes,
                             std::span<const double> weights) {
  const Band& band = sizes.band;
  const auto length = static_cast<double>(band.length);
  std::vector<double> gains = filter_response(task.options, band.length);
  for (Index k = 0; k < band.length; ++k) {
    const double fade = dialect::smooth_step(static_cast<float>((band_end - k / length) / (band_end - 0.5)));
    // Parting two views doubles them, and the origin is its own mirror image.
    gains[k] *= band.share(k) * fade * sinc(k / length) / length / (k == 0 ? 4 : 2);
  }

  Array<Float2> factors(device, {round_up(sizes.data.z, 2), 1, band.count});
  stream_in(factors.as<std::byte>(), [&](Index first, Index views, std::byte* host) {
    auto* factor = reinterpret_cast<Float2*>(host);
    for (Index i = first; i < first + views; ++i) {
      const Index view = std::min(i, sizes.data.z - 1);  // An odd view's partner is never read.
      const Shadow shadow = shadow_of(task.geometry.volume(), task.geometry.views()[view]);
      const double middle = shadow.origin + sizes.x.middle * shadow.step_x + sizes.y.middle * shadow.step_y;
      const double half_width = pi * std::max(1.0, shadow.voxel) / length;
      const std::complex shift_step = std::polar(1.0, 4 * pi * middle / length);
      const std::complex mean_step = std::polar(1.0, 2 * half_width);
      for (const auto& [odd, count] : {std::pair{0, band.evens}, {1, band.count - band.evens}}) {
        std::complex shift = weights[view] * std::polar(1.0, odd * 2 * pi * middle / length);
        std::complex mean = std::polar(1.0, odd * half_width);
        for (Index k = odd; k < 2 * count; k += 2, shift *= shift_step, mean *= mean_step)
          *factor++ = to_float(gains[k] * (k == 0 ? 1 : mean.imag() / (k * half_width)) * shift);
      }
    }
  });
  return factors;
}

class Gridder final : public Method {
 public:
  Gridder(const Device& device, const Task& task, const Sizes& sizes, std::span<const double> weights)
      : device_(device),
        x_(sizes.x),
        y_(sizes.y),
        evens_(sizes.band.evens),
        views_(device, sizes.data, sizes.band.columns, task.options),
        factors_(sample_factors(device, task, sizes, weights)),
        spreader_(device, sizes.star, sizes.data.y, task.options.precision),
        along_v_(device, spreader_.grid(0).shape(), 1),
        row_factors_(to_device(device, y_.factors(sizes.star.grid.window))),
        lines_(device, sizes.lines),
        along_u_(device, sizes.lines, 1),
        column_factors_(to_device(device, x_.shifted_factors(sizes.star.grid.window))) {
    views_.weigh_offset(task.geometry);
  }

  void run(const View<const float>& projections, const View<float>& volume) override {
    const Index depth = spreader_.layout().slices;
    for (Index first = 0; first < volume.shape().z; first += depth) {
      const Index slices = std::min(depth, volume.shape().z - first);
      sample(projections, {first, first + slices});
      spreader_.run(slices);
      for (Index z = 0; z < slices; ++z) transform(spreader_.grid(z), volume.frames(first + z, 1));
    }
  }

  void run_adjoint(const View<float>& /*volume*/, const View<float>& /*projections*/) override {
    throw InputError("the Fourier method has no adjoint; use filtered back-projection");
  }

 private:
  void sample(const View<const float>& projections, Range slices) const {
    const Index count = factors_.shape().x;
    views_.each_part(projections.shape().z, slices, [&](const PaddedLines::Part& part) {
      views_.transform(projections, part);
      launch(device_, kernels::part_views, {1, part.pairs, count}, spreader_.samples(), views_.chunk(),
             factors_, spreader_.layout(), views_.chunk().shape(), count, evens_, part.first_pair,
             static_cast<int>(part.first_row - slices.begin), static_cast<int>(part.rows));
    });
  }

  void transform(const View<Float2>& grid, const View<float>& slice) const {
    along_v_.inverse(grid.as<Complex>());
    const Shape shape = slice.shape();
    const Index height = 2 * lines_.shape().y;
    const Index margin = x_.cells / 2 - x_.middle;
    const View<Float2> cropped = lines_.part(margin, {1, 1, lines_.size() - margin});
    for (Index row = 0; row < shape.y; row += height) {
      // The last chunk ends with the slice, so that it is full.
      const Index first = std::min(row, y_.count - height);
      launch(device_, kernels::turn_rows, {1, height / row_group, x_.cells / 2}, lines_, grid,
             spreader_.layout(), static_cast<int>(first), static_cast<int>(y_.middle));
      along_u_.inverse(lines_.as<Complex>());
      const View<float> rows = slice.part(first * shape.x, {1, std::min(height, shape.y - first), shape.x});
      launch(device_, kernels::crop_rows, rows.shape(), rows, cropped, column_factors_,
             row_factors_.part(first, {1, 1, height}), static_cast<int>(x_.cells));
    }
  }

  Device device_;
  Axis x_;
  Axis y_;
  Index evens_;
  PaddedLines views_;
  Array<Float2> factors_;
  Spreader spreader_;
  Fft along_v_;
  Array<float> row_factors_;
  Array<Float2> lines_;
  Fft along_u_;
  Array<Float2> column_factors_;
};

}  // namespace

std::unique_ptr<Method> make_gridding(const Device& device, const Task& task,
                                      std::span<const double> weights) {
  return std::make_unique<Gridder>(device, task, Sizes(device, task), weights);
}

Index gridding_memory(const Device& device, const Task& task) {
  const Sizes sizes(device, task);
  // On a GPU, an FFT may need as much again as its data.
  const Index workspace =
      device.kind() == DeviceKind::cpu ? 0 : sizes.x.cells / 2 * sizes.y.cells + sizes.lines.size();
  const Index values = sizes.star.samples + sizes.lines.size() + sizes.x.count + sizes.y.count + workspace;
  return values * Index{sizeof(Float2)} + Spreader::memory(sizes.star, sizes.data.y) +
         PaddedLines::memory(device, sizes.data, sizes.band.columns, task.options);
}

}  // namespace tomolith::analytic
