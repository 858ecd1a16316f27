#include "tomolith/correct/stripes.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "tomolith/compute/cpu/clones.hpp"
#include "tomolith/compute/elementwise.hpp"
#include "tomolith/correct/stripes.kernel.hpp"
#include "tomolith/correct/stripes/estimate.hpp"

namespace tomolith {
namespace {

using dialect::band_count;
using dialect::Subset;

/// The frames of the sums over each column.
enum Sums : Index { levels, changes, bends, slopes, first_band };

constexpr int lanes = 32;
using Lanes = std::array<float, lanes>;

/// `add_sorted_bands` for the CPU, with the pixels from `first` in the vector lanes.
TOMOLITH_FOR_EACH_ISA void add_sorted_lanes(float* bands, const float* in, Subset subset, Index first) {
  alignas(64) std::array<Lanes, dialect::sort_length> tile;
  const Index width = std::min<Index>(lanes, subset.pixels - first);
  for (int k = 0; k < subset.padded; ++k) {
    tile[k].fill(INFINITY);
    if (k >= subset.count) continue;
    const float* view = in + (subset.first + k * subset.step) * subset.pixels + first;
    width == lanes ? std::copy_n(view, lanes, tile[k].data()) : std::copy_n(view, width, tile[k].data());
  }
  for (int run = 2; run <= subset.padded; run *= 2) {
    for (int gap = run / 2; gap > 0; gap /= 2) {
      for (int pair = 0; pair < subset.padded / 2; ++pair) {
        const int place = dialect::first_of_pair(pair, gap);
        const int turned = dialect::rises(place, run) != 0 ? 0 : gap;
        float* __restrict low = tile[place + turned].data();
        float* __restrict high = tile[place + gap - turned].data();
        // g++ does not vectorise a loop that it has unrolled whole.
#pragma GCC unroll 2
        for (int i = 0; i < lanes; ++i) {
          const float a = low[i];
          const float b = high[i];
          low[i] = a < b ? a : b;
          high[i] = a > b ? a : b;
        }
      }
    }
  }
  for (int band = 0; band < band_count; ++band) {
    Lanes totals{};
    for (int k = dialect::band_start(subset, band); k < dialect::band_end(subset, band); ++k) {
#pragma GCC unroll 2
      for (int i = 0; i < lanes; ++i) totals[i] += tile[k][i];
    }
    for (Index i = 0; i < width; ++i)
      bands[band * subset.pixels + first + i] += totals[i] * dialect::band_weight(subset, band);
  }
}

/// Each subset of the views spans the whole scan, so their bands agree, and any count of views takes linear
/// time.
void add_bands(const View<const float>& in, const View<float>& bands) {
  const Device& device = bands.device();
  const Index pixels = in.shape().frame_size();
  const Index step = divide_up(in.shape().z, dialect::sort_length);
  for (Index first = 0; first < step; ++first) {
    const auto count = static_cast<unsigned>(divide_up(in.shape().z - first, step));
    const Subset subset{pixels, first, step, static_cast<int>(count), static_cast<int>(std::bit_ceil(count))};
    if (device.kind() == DeviceKind::cpu) {
      device.parallel_for(divide_up(pixels, lanes),
                          [&](Index k) { add_sorted_lanes(bands.data(), in.data(), subset, k * lanes); });
    } else {
      launch_groups(device, kernels::add_sorted_bands, {1, 1, divide_up(pixels, dialect::sort_width)},
                    Index{subset.padded} * dialect::sort_width, bands, in, subset);
    }
  }
}

Array<float> column_sums(const View<const float>& in, bool is_full) {
  const Device& device = in.device();
  const auto [views, rows, columns] = in.shape();
  const Index pixels = rows * columns;
  Array<float> sums(device, {is_full ? first_band + Index{band_count} : Index{bends}, rows, columns});
  fill(sums, 0);
  for (Index first = 0; first < views; first += dialect::run_length) {
    launch(device, kernels::add_levels, {1, 1, pixels}, sums.frames(levels, 1), sums.frames(changes, 1), in,
           pixels, first, views);
    if (is_full) {
      launch(device, kernels::add_bends, {1, 1, pixels - 2}, sums.frames(bends, 1), sums.frames(slopes, 1),
             in, pixels, first, views);
    }
  }
  if (is_full) add_bands(in, sums.frames(first_band, band_count));
  return sums;
}

stripes::Columns columns_of(const std::vector<float>& sums, Shape shape, Index row, bool is_full) {
  const auto profile = [&](Index frame, Index count) {
    const float* first = &sums[(frame * shape.y + row) * shape.x];
    stripes::Profile means(first, first + shape.x);
    for (double& mean : means) mean /= static_cast<double>(std::max<Index>(count, 1));
    return means;
  };
  stripes::Columns columns{shape.z, profile(levels, shape.z), profile(changes, shape.z - 1)};
  if (!is_full) return columns;
  columns.bend = profile(bends, shape.z);
  columns.slope = profile(slopes, shape.z);
  for (Index band = 0; band < band_count; ++band) columns.bands.push_back(profile(first_band + band, 1));
  return columns;
}

}  // namespace

// The device reduces each column to a dozen numbers, from which the host's threads tell stripes from the
// object.
void remove_stripes(const View<float>& integrals, const Stripes& stripes) {
  const Device& device = integrals.device();
  const Shape shape = integrals.shape();
  if (stripes.mode == Rings::none || shape.x < stripes::fewest_columns || shape.size() == 0) return;
  const bool is_full = stripes.mode == Rings::full;
  const Array<float> sums = column_sums(integrals, is_full);
  const std::vector<float> host = to_host(sums);

  const Shape tables{is_full ? band_count : 1, shape.y, shape.x};
  std::vector<float> offsets(tables.size());
  std::vector<std::vector<stripes::Gap>> gaps(shape.y);
  device.parallel_for(shape.y, [&](Index row) {
    // Sums that have overflowed tell nothing.
    for (Index frame = 0; frame < sums.shape().z; ++frame) {
      const auto first = host.begin() + (frame * shape.y + row) * shape.x;
      if (!std::all_of(first, first + shape.x, [](float sum) { return std::isfinite(sum); })) return;
    }
    stripes::Estimate found =
        stripes::estimate(columns_of(host, shape, row, is_full), stripes.size, stripes.center);
    for (Index band = 0; band < tables.z; ++band)
      std::ranges::copy(found.offsets[band], &offsets[(band * shape.y + row) * shape.x]);
    gaps[row] = std::move(found.dead);
  });

  const Array<float> table = to_device(device, offsets, tables);
  if (!is_full) return launch(device, kernels::subtract_offsets, shape, integrals, table, shape.x);
  launch(device, kernels::subtract_by_band, {shape.y, shape.z, shape.x}, integrals, shape,
         sums.frames(first_band, band_count), table);
  std::vector<dialect::Bridge> bridges;
  for (Index row = 0; row < shape.y; ++row) {
    for (const auto [column, left, right] : gaps[row])
      bridges.push_back({row * shape.x + column, row * shape.x + left, row * shape.x + right});
  }
  if (bridges.empty()) return;
  launch(device, kernels::bridge_columns, {1, shape.z, std::ssize(bridges)}, integrals, shape.frame_size(),
         to_device(device, bridges));
}

}  // namespace tomolith
