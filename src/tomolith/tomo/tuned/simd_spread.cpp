// Gridding on the CPU, with slices in the vector lanes: a cell of all slices is one cache line. A job
// scatters its samples on a tile of its own, which has a border so that no window is cut. Lanes beyond the
// slices are dropped.

#include "tomolith/tomo/tuned/simd_spread.hpp"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tomolith/tomo/tuned/simd_spread.cpp"
#include <hwy/aligned_allocator.h>
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tomolith::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using dialect::Chord;
using dialect::Float2;
using dialect::Gridding;
using dialect::TileJob;

constexpr int taps = dialect::window_width;
constexpr int depth = dialect::gridded_slices;
constexpr int cell = 2 * depth;  ///< Floats.
constexpr int run = 16;          ///< Samples whose weights are worked out together.

using Floats = hn::CappedTag<float, cell>;
constexpr int lanes = static_cast<int>(hn::MaxLanes(Floats()));

/// The window of each sample of a run along one axis.
struct alignas(64) Taps {
  std::array<std::array<float, run>, taps> weights;
  std::array<std::int32_t, run> first;  ///< The cell, counted from the border's first.
};

HWY_INLINE void list_taps(const dialect::CellWindow& window, float start, float step, int sample, Taps& out) {
  const Floats d;
  for (int k = 0; k < run; k += lanes) {
    const auto position = hn::MulAdd(hn::Iota(d, 0) + hn::Set(d, static_cast<float>(sample + k)),
                                     hn::Set(d, step), hn::Set(d, start));
    const auto below = hn::Floor(position);
    hn::Store(hn::ConvertTo(hn::RebindToSigned<Floats>(), below + hn::Set(d, taps / 2.0F + 1)),
              hn::RebindToSigned<Floats>(), &out.first[k]);
    for (int tap = 0; tap < taps; ++tap) {
      const auto distance = (position - below + hn::Set(d, taps / 2.0F - 1 - static_cast<float>(tap))) *
                            hn::Set(d, 2.0F / taps);
      const auto t = hn::NegMulAdd(distance, distance, hn::Set(d, 1));
      auto value = hn::Set(d, window.terms[dialect::window_terms - 1]);
      for (int n = dialect::window_terms - 2; n >= 0; --n)
        value = hn::MulAdd(value, t, hn::Set(d, window.terms[n]));
      hn::Store(value * t, d, &out.weights[tap][k]);
    }
  }
}

HWY_INLINE void add_sample(const float* sample, const float* signs, const Taps& u, const Taps& v, int k,
                           int pitch, float* tile) {
  const Floats d;
  hn::Vec<Floats> weights[taps];
  for (int j = 0; j < taps; ++j) weights[j] = hn::Set(d, v.weights[j][k]);
  float* corner = tile + (u.first[k] * pitch + v.first[k]) * cell;
  for (int lane = 0; lane < cell; lane += lanes) {
    const auto value = hn::LoadU(d, sample + lane) * hn::Load(d, signs + lane);
    for (int i = 0; i < taps; ++i) {
      const auto share = value * hn::Set(d, u.weights[i][k]);
      float* row = corner + i * pitch * cell + lane;
      for (int j = 0; j < taps; ++j)
        hn::Store(hn::MulAdd(share, weights[j], hn::Load(d, row + j * cell)), d, row + j * cell);
    }
  }
}

void spread_job(Float2* grid, const Float2* samples, const TileJob& job, const Chord* chords,
                const Gridding& gridding) {
  const Gridding g = gridding;  // A copy, which stores cannot alias.
  const int pitch = g.side + 2 * taps;
  const auto tile = hwy::AllocateAligned<float>(pitch * pitch * cell);
  if (!tile) throw std::bad_alloc();
  std::fill_n(tile.get(), pitch * pitch * cell, 0.0F);
  alignas(64) std::array<float, cell> signs{};
  Taps u;
  Taps v;

  for (Index c = job.first; c < job.end; ++c) {
    const Chord chord = chords[c];
    const Chord& next = chords[std::min(c + 1, job.end - 1)];
    for (int lane = 0; lane < cell; ++lane) signs[lane] = lane % 2 == 0 ? 1 : chord.sign;
    for (int first = 0; first < chord.count; first += run) {
      list_taps(g.window, chord.u, chord.step_u, first, u);
      list_taps(g.window, chord.v, chord.step_v, first, v);
      for (int k = first; k < std::min(first + run, chord.count); ++k) {
        hwy::Prefetch(samples + (next.first + std::min(k, next.count - 1)) * g.sample_step);
        add_sample(&samples[(chord.first + k) * g.sample_step].x, signs.data(), u, v, k - first, pitch,
                   tile.get());
      }
    }
  }

  for (int i = 0; i < g.side; ++i) {
    const float* row = &tile[((i + taps) * pitch + taps) * cell];
    for (int z = 0; z < g.slices; ++z) {
      Float2* to = grid + z * g.cells + job.place + Index{i} * g.height;
      for (int j = 0; j < g.side; ++j) to[j] = {row[j * cell + 2 * z], row[j * cell + 2 * z + 1]};
    }
  }
}

}  // namespace
}  // namespace tomolith::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tomolith {
namespace {

HWY_EXPORT(spread_job);

}  // namespace

void spread_in_lanes(const View<dialect::Float2>& grid, const View<const dialect::Float2>& samples,
                     const View<const dialect::TileJob>& jobs, const View<const dialect::Chord>& chords,
                     const dialect::Gridding& gridding) {
  grid.device().parallel_for(jobs.size(), [&](Index i) {
    HWY_DYNAMIC_DISPATCH(spread_job)(grid.data(), samples.data(), jobs.data()[i], chords.data(), gridding);
  });
}

}  // namespace tomolith
#endif
