#include "tomolith/linalg/sliced_rows.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "tomolith/compute/cpu/clones.hpp"
#include "tomolith/linalg/matrix.kernel.hpp"

namespace tomolith {
namespace {

using dialect::with_float::jump_bits;
constexpr Index lanes = dialect::with_float::slice_lanes;
constexpr Index window = dialect::group_size;
/// Short enough to share the work evenly and for sums in float, and long enough for most rays.
constexpr Index longest_piece = 384;
constexpr Index windows_per_task = 8;

/// The entries of a lane that lie together: a GPU thread loads several at once, but a CPU loads across lanes.
Index quad_on(const Device& device) {
  return device.kind() == DeviceKind::cpu ? 1 : dialect::with_float::quad_size;
}

/// Where entry `k` of a lane lies, given the first quad of its slice.
Index position(Index quad, Index start, Index lane, Index k) {
  return (start + lane) * quad + (k & -quad) * lanes + (k & (quad - 1));
}

/// `multiply_slices` for all lanes of a slice at once, which vectorises. The arrays hold `available` entries.
template <class T, class Value>
TOMOLITH_FOR_EACH_ISA std::array<T, lanes> multiply_slice(const std::uint16_t* steps, const Value* values,
                                                          Index count, Index available, const T* x) {
  std::array<std::uint32_t, lanes> columns{};
  std::array<T, lanes> sums{};
  for (Index k = 0; k < count; k += lanes) {
    // The gathers fill the processor's window, so it would start these loads too late.
    const Index ahead = std::min(k + 16 * lanes, available - lanes);
    __builtin_prefetch(steps + ahead);
    __builtin_prefetch(values + ahead);
    __builtin_prefetch(values + ahead + lanes / 2);
#pragma omp simd
    for (Index lane = 0; lane < lanes; ++lane) {
      const std::uint32_t step = steps[k + lane];
      columns[lane] += values[k + lane] == 0 ? step << jump_bits : step;
    }
#pragma omp simd
    for (Index lane = 0; lane < lanes; ++lane) sums[lane] += values[k + lane] * x[columns[lane]];
  }
  return sums;
}

/// Calls `put(step, value)` for each entry that codes `piece`. A compact value is its level and a half away
/// from zero, which rounds it when it is cut to an integer.
template <class Entry, class T, class Put>
void encode(std::span<Entry> piece, T unit, const Put& put) {
  // Some devices take subnormal numbers for zero, and so would jump.
  const T least = unit > 0 ? 1 : std::numeric_limits<T>::min();
  const T scale = unit > 0 ? 1 / unit : 1;
  const T half = unit > 0 ? 0.5 : 0;
  std::uint32_t column = 0;
  for (const Entry& entry : piece) {
    const T value = entry.value * scale + std::copysign(half, entry.value);
    if (std::abs(value) < least) continue;
    const std::uint32_t step = entry.column - std::exchange(column, entry.column);
    if (step >> jump_bits != 0) put(step >> jump_bits, 0);
    put(step, value);
  }
}

/// The same elements on `device`.
template <class T>
Array<T> move_to(const Device& device, Array<T> array) {
  if (device.kind() == DeviceKind::cpu) return array;
  Array<T> moved(device, array.shape());
  upload(array.data(), moved);
  return moved;
}

}  // namespace

template <class T>
SlicedRows<T>::SlicedRows(const Device& device, const SparseRows<T>& rows, T unit)
    : columns_(rows.columns), unit_(unit) {
  const Index quad = quad_on(device);
  std::vector<Index> firsts{0};
  std::vector<Index> bounds{0};
  for (Index row = 0; row < rows.size(); ++row) {
    const Index length = std::ssize(rows[row]);
    const Index count = divide_up(length, longest_piece);
    for (Index k = 1; k <= count; ++k) bounds.push_back(rows.offsets[row] + length * k / count);
    firsts.push_back(firsts.back() + count);
  }
  const Index windows = divide_up(firsts.back(), window);
  bounds.resize(windows * window + 1, bounds.back());
  const auto piece = [&](Index p) {
    return std::span(rows.entries.data() + bounds[p], bounds[p + 1] - bounds[p]);
  };

  std::vector<std::uint16_t> places(windows * window);
  std::vector<Index> starts(windows * window / lanes + 1);
  parallel_runs(rows.host, windows, windows_per_task, [&](Index first, Index last) {
    for (Index base = first * window; base < last * window; base += window) {
      std::array<Index, window> lengths{};
      for (Index p = 0; p < window; ++p)
        encode(piece(base + p), unit, [&](std::uint16_t, T) { ++lengths[p]; });
      const std::span order(&places[base], window);
      std::iota(order.begin(), order.end(), 0);
      for (Index& length : lengths) length = divide_up(length, quad);
      std::ranges::sort(order, {}, [&](Index p) { return p - lengths[p] * window; });
      for (Index p = 0; p < window; p += lanes) starts[(base + p) / lanes] = lengths[order[p]] * lanes;
    }
  });
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), Index{0});

  const Device& maker = device.kind() == DeviceKind::cpu ? device : rows.host;
  Array<std::uint16_t> steps(maker, {1, 1, starts.back() * quad});
  const auto fill_slices = [&]<class Value>(Array<Value>& kept) {
    Array<Value> values(maker, steps.shape());
    parallel_runs(rows.host, windows * window, windows_per_task * window, [&](Index first, Index last) {
      for (Index i = first; i < last; ++i) {
        Index k = 0;
        const auto put = [&k, quad, lane = i % lanes, start = starts[i / lanes], step_data = steps.data(),
                          value_data = values.data()](std::uint16_t step, T value) {
          const Index at = position(quad, start, lane, k++);
          step_data[at] = step;
          value_data[at] = static_cast<Value>(value);
        };
        encode(piece(i / window * window + places[i]), unit, put);
        while (k < (starts[i / lanes + 1] - starts[i / lanes]) / lanes * quad) put(0, 0);
      }
    });
    kept = move_to(device, std::move(values));
  };
  unit > 0 ? fill_slices(levels_) : fill_slices(values_);
  steps_ = move_to(device, std::move(steps));
  firsts_ = to_device(device, firsts);
  starts_ = to_device(device, starts);
  places_ = to_device(device, places, {1, windows, window});
}

template <class T>
void SlicedRows<T>::multiply(const View<const T>& x, const View<const std::uint32_t>& order, const View<T>& y,
                             Array<T>& pieces) const {
  const View<T> sums = pieces.reserve(y.device(), places_.shape());
  if (y.device().kind() != DeviceKind::cpu) {
    launch(y.device(), kernels::multiply_slices<T>, places_.shape(), starts_, places_, steps_, levels_,
           values_, unit_ > 0, x, sums);
  } else if (unit_ > 0) {
    multiply_on_cpu(levels_.data(), x.data(), sums);
  } else {
    multiply_on_cpu(values_.data(), x.data(), sums);
  }
  launch(y.device(), kernels::add_row_pieces<T>, order.shape(), firsts_, sums, unit_ > 0 ? unit_ : 1, order,
         y);
}

template <class T>
template <class Value>
void SlicedRows<T>::multiply_on_cpu(const Value* values, const T* x, const View<T>& pieces) const {
  parallel_runs(pieces.device(), pieces.size(), windows_per_task * window, [&](Index first, Index last) {
    for (Index i = first; i < last; i += lanes) {
      const Index* start = starts_.data() + i / lanes;
      const auto sums = multiply_slice(steps_.data() + *start, values + *start, start[1] - *start,
                                       steps_.size() - *start, x);
      for (Index lane = 0; lane < lanes; ++lane)
        pieces.data()[i / window * window + places_.data()[i + lane]] = sums[lane];
    }
  });
}

template <class T>
SparseRows<T> SlicedRows<T>::unpack(const Device& host) const {
  const Index quad = quad_on(firsts_.device());
  const std::vector<Index> firsts = to_host(firsts_);
  const std::vector<Index> starts = to_host(starts_);
  const std::vector<std::uint16_t> places = to_host(places_);
  const auto fetch = [&]<class Value>(const Array<Value>& kept) {
    Array<Value> array(host, kept.shape());
    download(kept, array.data());
    return array;
  };
  const Array<std::uint16_t> steps = fetch(steps_);
  const Array<std::int16_t> levels = fetch(levels_);
  const Array<T> values = fetch(values_);
  const auto each_entry = [&](const auto& use) {
    parallel_runs(host, std::ssize(places), windows_per_task * window, [&](Index first, Index last) {
      for (Index i = first; i < last; ++i) {
        std::uint32_t column = 0;
        for (Index k = 0; k < (starts[i / lanes + 1] - starts[i / lanes]) / lanes * quad; ++k) {
          const Index at = position(quad, starts[i / lanes], i % lanes, k);
          const T value = unit_ > 0 ? levels.data()[at] * unit_ : values.data()[at];
          column += std::uint32_t{steps.data()[at]} << (value == 0 ? jump_bits : 0);
          if (value != 0) use(i / window * window + places[i], column, value);
        }
      }
    });
  };

  std::vector<Index> cursors(places.size() + 1);
  each_entry([&](Index piece, std::uint32_t, T) { ++cursors[piece]; });
  std::exclusive_scan(cursors.begin(), cursors.end(), cursors.begin(), Index{0});
  std::vector<Index> lengths(firsts.size());
  for (Index row = 0; row + 1 < std::ssize(firsts); ++row)
    lengths[row] = cursors[firsts[row + 1]] - cursors[firsts[row]];
  SparseRows<T> rows(host, columns_, std::move(lengths));
  each_entry([&](Index piece, std::uint32_t column, T value) {
    rows.entries.data()[cursors[piece]++] = {column, value};
  });
  return rows;
}

template <class T>
T compact_unit(const SparseRows<T>& rows) {
  constexpr Index run = Index{1} << 18;
  std::vector<T> largest(rows.entries.size() / run + 1);
  parallel_runs(rows.host, rows.entries.size(), run, [&](Index first, Index last) {
    T most = 0;
    for (const auto& entry : std::span(rows.entries.data() + first, last - first))
      most = std::max(most, std::abs(entry.value));
    largest[first / run] = most;
  });
  const T unit = std::ranges::max(largest) / std::numeric_limits<std::int16_t>::max();
  return std::isnormal(unit) ? unit : 0;
}

template class SlicedRows<float>;
template class SlicedRows<double>;
template float compact_unit(const SparseRows<float>&);
template double compact_unit(const SparseRows<double>&);

}  // namespace tomolith
