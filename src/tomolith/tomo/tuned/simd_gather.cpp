// The gather on the CPU, with slices in the vector lanes: one weight serves up to 64 slices, and no load is a
// gather. The input is first packed as (term, sample, slice).

#include "tomolith/tomo/tuned/simd_gather.hpp"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tomolith/tomo/tuned/simd_gather.cpp"
#include <hwy/aligned_allocator.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tomolith::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using dialect::Footprint;
using dialect::Gather;
using dialect::Span;

/// A block's sums stay in the second cache. The samples that `batch` terms give `strip` columns stay in the
/// first, while the strip moves down the rows.
constexpr int block = 32;
constexpr int strip = 8;
constexpr int batch = 8;
constexpr int most_vectors = 8;

using Slices = hn::CappedTag<float, 16>;
constexpr int lanes = static_cast<int>(hn::MaxLanes(Slices()));

/// The samples from one packed term to the next. Neighbouring terms are read at nearly the same place, so an
/// uneven pitch keeps them from falling on the same sets of the caches.
constexpr int pitch_of(int samples) {
  return samples < 256 ? samples : static_cast<int>(round_up(samples, 32)) + 10;
}

/// One sample for each column of a strip.
struct alignas(64) Tap {
  std::array<float, strip> weights;
  std::array<std::int32_t, strip> offsets;  ///< In floats, from the batch's first term.
};

struct Pass {
  const Gather& gather;
  const Footprint* footprints;
  float* packed;
  int first_slice;
  int slices;
  int depth;  ///< `slices` in whole vectors.
};

/// One row and term of a block.
struct Line {
  Span span;
  enum { outside, partly_inside, inside } place;
};

HWY_INLINE Line line_of(Span span, int taps, int samples) {
  const float width = span.step * (block - 1);
  const float low = static_cast<float>(span.base) + std::min(width, 0.0F) - span.reach;
  const float high = static_cast<float>(span.base + taps) + std::max(width, 0.0F) + 2;
  const auto end = static_cast<float>(samples);
  span.slope *= span.height;
  return {span, low >= 0 && high < end ? Line::inside
                                       : (high < 0 || low >= end ? Line::outside : Line::partly_inside)};
}

/// Appends the taps of one term for the strip at `column`, and returns the new end.
template <int depth, bool may_leave>
HWY_INLINE Tap* list_taps(const Span& span, int column, int term, int taps, int samples, Tap* tap) {
  const hn::CappedTag<float, strip> d;
  const hn::RebindToSigned<decltype(d)> di;
  for (int k = 0; k < strip; k += static_cast<int>(hn::Lanes(d))) {
    const auto position = hn::MulAdd(hn::Iota(d, 0) + hn::Set(d, static_cast<float>(column + k)),
                                     hn::Set(d, span.step), hn::Set(d, span.fraction));
    const auto before = hn::Floor(position - hn::Set(d, span.reach));
    auto distance = position - before;
    auto offset =
        (hn::ConvertTo(di, before) + hn::Set(di, span.base + term * pitch_of(samples))) * hn::Set(di, depth);
    for (int t = 0; t < taps; ++t) {
      distance -= hn::Set(d, 1);
      offset += hn::Set(di, depth);
      const auto ramp = (hn::Set(d, span.reach) - hn::Abs(distance)) * hn::Set(d, span.slope);
      auto weight = hn::Min(hn::Max(ramp, hn::Zero(d)), hn::Set(d, span.height));
      auto kept = offset;
      if constexpr (may_leave) {
        const int start = term * pitch_of(samples);
        kept =
            hn::Min(hn::Max(offset, hn::Set(di, start * depth)), hn::Set(di, (start + samples - 1) * depth));
        weight = hn::IfThenElseZero(hn::RebindMask(d, offset == kept), weight);
      }
      hn::Store(weight, d, &tap[t].weights[k]);
      hn::Store(kept, di, &tap[t].offsets[k]);
    }
  }
  return tap + taps;
}

template <int depth>
HWY_INLINE Tap* list_batch(const Line* lines, int terms, int column, int taps, int samples, Tap* end) {
  for (int term = 0; term < terms; ++term) {
    const Line& line = lines[term];
    if (line.place == Line::inside) {
      end = list_taps<depth, false>(line.span, column, term, taps, samples, end);
    } else if (line.place == Line::partly_inside) {
      end = list_taps<depth, true>(line.span, column, term, taps, samples, end);
    }
  }
  return end;
}

template <int vectors>
HWY_INLINE void add_taps(const Tap* first, const Tap* end, const float* packed, int columns, float* sums) {
  const Slices d;
  for (int column = 0; column < columns; ++column, sums += vectors * lanes) {
    hn::Vec<Slices> partial[vectors];
    for (auto& vector : partial) vector = hn::Zero(d);
#pragma GCC unroll 2
    for (const Tap* tap = first; tap != end; ++tap) {
      const auto weight = hn::Set(d, tap->weights[column]);
      const float* sample = packed + tap->offsets[column];
      for (int v = 0; v < vectors; ++v)
        partial[v] = hn::MulAdd(weight, hn::Load(d, sample + v * lanes), partial[v]);
    }
    for (int v = 0; v < vectors; ++v)
      hn::Store(hn::Load(d, sums + v * lanes) + partial[v], d, sums + v * lanes);
  }
}

template <int vectors>
void gather_block(const Pass& pass, int first_row, int first_column, float* out) {
  if constexpr (vectors > 1) {
    if (pass.depth < vectors * lanes) return gather_block<vectors - 1>(pass, first_row, first_column, out);
  }
  constexpr int depth = vectors * lanes;
  const Gather g = pass.gather;  // A copy, which stores cannot alias.
  const int rows = std::min(block, g.rows - first_row);
  const int columns = std::min(block, g.columns - first_column);
  const auto sums = hwy::AllocateAligned<float>(rows * block * depth);
  if (!sums) throw std::bad_alloc();
  std::fill_n(sums.get(), rows * block * depth, 0.0F);
  std::vector<Tap> taps(batch * g.taps);
  std::array<std::array<Line, batch>, block> lines;

  for (int first = 0; first < g.terms; first += batch) {
    const int terms = std::min(batch, g.terms - first);
    for (int row = 0; row < rows; ++row) {
      for (int term = 0; term < terms; ++term) {
        lines[row][term] =
            line_of(dialect::span_of(g.forward, pass.footprints, first_row + row, first + term, first_column),
                    g.taps, g.samples);
      }
    }
    for (int column = 0; column < columns; column += strip) {
      for (int row = 0; row < rows; ++row) {
        // The usual count of taps gets a loop of known length.
        const Tap* end =
            g.taps == 2 ? list_batch<depth>(lines[row].data(), terms, column, 2, g.samples, taps.data())
                        : list_batch<depth>(lines[row].data(), terms, column, g.taps, g.samples, taps.data());
        if (end == taps.data()) continue;
        add_taps<vectors>(taps.data(), end, pass.packed + Index{first} * pitch_of(g.samples) * depth,
                          std::min(strip, columns - column), &sums[(row * block + column) * depth]);
      }
    }
  }

  for (int row = 0; row < rows; ++row) {
    for (int z = 0; z < pass.slices; ++z) {
      float* line = out + dialect::row_offset(g, pass.footprints, first_row + row) +
                    (pass.first_slice + z) * g.out_slice + first_column;
      for (int column = 0; column < columns; ++column)
        line[column] = sums[(row * block + column) * depth + z];
    }
  }
}

/// Packs one contiguous line of the input in every slice, a cache line at a time.
void pack_line(const Pass& pass, const float* in, Index line) {
  constexpr Index run = 16;
  const Gather& g = pass.gather;
  const bool along_samples = g.in_sample == 1;
  const Index length = along_samples ? g.samples : g.terms;
  const Index step = (along_samples ? 1 : pitch_of(g.samples)) * Index{pass.depth};
  const float* from = in + pass.first_slice * g.in_slice + line * (along_samples ? g.in_term : g.in_sample);
  float* to = pass.packed + line * (along_samples ? pitch_of(g.samples) : 1) * pass.depth;
  std::array<float, run * simd_slices> tile{};
  for (Index first = 0; first < length; first += run) {
    const Index count = std::min(run, length - first);
    for (int z = 0; z < pass.slices; ++z) {
      for (Index i = 0; i < count; ++i) tile[i * simd_slices + z] = from[z * g.in_slice + first + i];
    }
    for (Index i = 0; i < count; ++i)
      std::copy_n(&tile[i * simd_slices], pass.depth, to + (first + i) * step);
  }
}

void run_gather(const Device& device, const GatherPlan& plan, const float* in, float* out,
                Array<std::byte>& workspace) {
  const Gather& g = plan.gather;
  const Index passes = divide_up(g.slices, std::min<Index>(simd_slices, most_vectors * lanes));
  const int per_pass = static_cast<int>(round_up(divide_up(g.slices, passes), lanes));
  float* packed = workspace.reserve(device, {g.terms, pitch_of(g.samples), per_pass * Index{sizeof(float)}})
                      .as<float>()
                      .data();
  const Index blocks_across = divide_up(g.columns, block);
  for (int first = 0; first < g.slices; first += per_pass) {
    const int slices = std::min(per_pass, g.slices - first);
    const Pass pass{
        g, plan.footprints.data(), packed, first, slices, static_cast<int>(round_up(slices, lanes))};
    device.parallel_for(g.in_sample == 1 ? g.terms : g.samples,
                        [&](Index line) { pack_line(pass, in, line); });
    device.parallel_for(divide_up(g.rows, block) * blocks_across, [&](Index i) {
      const int row = static_cast<int>(i / blocks_across * block);
      const int column = static_cast<int>(i % blocks_across * block);
      if (dialect::is_outside(g.field, column, row, block, block, 1) == 0)
        gather_block<most_vectors>(pass, row, column, out);
    });
  }
}

Index lane_count() { return lanes; }

}  // namespace
}  // namespace tomolith::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tomolith {
namespace {

HWY_EXPORT(run_gather);
HWY_EXPORT(lane_count);

class SimdGatherer final : public Gatherer {
 public:
  SimdGatherer(Device device, GatherPlan plan) : device_(std::move(device)), plan_(std::move(plan)) {}

  void run(const View<const float>& in, const View<float>& out, Array<std::byte>& workspace) const override {
    HWY_DYNAMIC_DISPATCH(run_gather)(device_, plan_, in.data(), out.data(), workspace);
  }

 private:
  Device device_;
  GatherPlan plan_;
};

}  // namespace

Index simd_lanes() { return HWY_DYNAMIC_DISPATCH(lane_count)(); }

std::unique_ptr<Gatherer> make_simd_gatherer(const Device& device, const GatherPlan& plan) {
  return std::make_unique<SimdGatherer>(device, plan);
}

}  // namespace tomolith
#endif
