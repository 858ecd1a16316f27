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

/// Appends the taps of one term for the strip at `column`, and returns the new end.
HWY_INLINE Tap* list_taps(const Span& span, int column, int term, int taps, int samples, int depth,
                          Tap* tap) {
  const hn::CappedTag<float, strip> d;
  const hn::RebindToSigned<decltype(d)> di;
  for (int k = 0; k < strip; k += static_cast<int>(hn::Lanes(d))) {
    const auto position = hn::MulAdd(hn::Iota(d, static_cast<float>(column + k)), hn::Set(d, span.step),
                                     hn::Set(d, span.fraction));
    auto place = hn::Floor(position - hn::Set(d, span.reach));
    for (int t = 0; t < taps; ++t) {
      place += hn::Set(d, 1);
      const auto sample = hn::ConvertTo(di, place) + hn::Set(di, span.base);
      const auto inside = hn::Min(hn::Max(sample, hn::Zero(di)), hn::Set(di, samples - 1));
      const auto ramp = (hn::Set(d, span.reach) - hn::Abs(position - place)) * hn::Set(d, span.slope);
      const auto weight = hn::Min(hn::Max(ramp, hn::Zero(d)), hn::Set(d, 1)) * hn::Set(d, span.height);
      hn::Store(hn::IfThenElseZero(hn::RebindMask(d, sample == inside), weight), d, &tap[t].weights[k]);
      hn::Store((inside + hn::Set(di, term * samples)) * hn::Set(di, depth), di, &tap[t].offsets[k]);
    }
  }
  return tap + taps;
}

template <int vectors>
HWY_INLINE void add_taps(const Tap* first, const Tap* end, const float* packed, int columns, float* sums) {
  const Slices d;
  for (int column = 0; column < columns; ++column, sums += vectors * lanes) {
    hn::Vec<Slices> partial[vectors];
    for (auto& vector : partial) vector = hn::Zero(d);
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

/// Whether any ray of a block's row meets the term's samples.
bool meets(const Span& span, int samples) {
  const float width = span.step * (block - 1);
  return span.base + std::max(width, 0.0F) + span.reach + 1 > 0 &&
         span.base + std::min(width, 0.0F) - span.reach < samples;
}

template <int vectors>
void gather_block(const Pass& pass, int first_row, int first_column, float* out) {
  if constexpr (vectors > 1) {
    if (pass.depth < vectors * lanes) return gather_block<vectors - 1>(pass, first_row, first_column, out);
  }
  constexpr int depth = vectors * lanes;
  const Gather& g = pass.gather;
  const int rows = std::min(block, g.rows - first_row);
  const int columns = std::min(block, g.columns - first_column);
  const auto sums = hwy::AllocateAligned<float>(rows * block * depth);
  if (!sums) throw std::bad_alloc();
  std::fill_n(sums.get(), rows * block * depth, 0.0F);
  std::vector<Tap> taps(batch * g.taps);
  std::array<std::array<Span, batch>, block> spans;

  for (int first = 0; first < g.terms; first += batch) {
    const int terms = std::min(batch, g.terms - first);
    for (int row = 0; row < rows; ++row) {
      for (int term = 0; term < terms; ++term) {
        Span& span = spans[row][term] =
            dialect::span_of(g.forward, pass.footprints, first_row + row, first + term, first_column);
        if (!meets(span, g.samples)) span.height = 0;
      }
    }
    for (int column = 0; column < columns; column += strip) {
      for (int row = 0; row < rows; ++row) {
        Tap* end = taps.data();
        for (int term = 0; term < terms; ++term) {
          if (spans[row][term].height != 0)
            end = list_taps(spans[row][term], column, term, g.taps, g.samples, depth, end);
        }
        if (end == taps.data()) continue;
        add_taps<vectors>(taps.data(), end, pass.packed + Index{first} * g.samples * depth,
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
  const Index step = (along_samples ? 1 : g.samples) * Index{pass.depth};
  const float* from = in + pass.first_slice * g.in_slice + line * (along_samples ? g.in_term : g.in_sample);
  float* to = pass.packed + line * (along_samples ? g.samples : 1) * pass.depth;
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
  float* packed =
      workspace.reserve(device, {g.terms, g.samples, per_pass * Index{sizeof(float)}}).as<float>().data();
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
