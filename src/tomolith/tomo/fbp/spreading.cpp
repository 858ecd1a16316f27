#include "tomolith/tomo/fbp/spreading.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tomolith/tomo/tuned/simd_spread.hpp"

namespace tomolith::analytic {
namespace {

using dialect::Chord;
using dialect::Float2;
using dialect::Gridding;

/// All spokes meet at the origin. A job ends once it has this many samples for each cell, so that none holds
/// up the device and no sum in float32 grows long.
constexpr Index job_load = 8;
constexpr double reach = double{dialect::window_width} / 2;

Index floor_of(double value) { return static_cast<Index>(std::floor(value)); }

/// A spoke along one axis of the grid, in tiles of `side` cells. Cell 0 stands for the frequency `shift`.
class Course {
 public:
  Course(double start, double step, double shift, int side)
      : step_(std::abs(step) < 1e-15 ? 1e-15 : step), first_(start * step_ - shift), side_(side) {}

  float step() const { return static_cast<float>(step_); }
  float place_in(Index tile, Index sample) const { return static_cast<float>(at(sample) - tile * side_); }

  Range tiles_reached(Range samples) const {
    const auto [low, high] = std::minmax({at(samples.begin), at(samples.end - 1)});
    return {floor_of((low - reach + 1) / side_), floor_of((high + reach) / side_) + 1};
  }

  /// Those of `samples` that reach it.
  Range reaching(Index tile, Range samples) const {
    const auto after = [&](double cell) {
      return static_cast<Index>(
          std::clamp<double>(std::floor((cell - first_) / step_) + 1, samples.begin, samples.end));
    };
    const auto [begin, end] =
        std::minmax({after(tile * side_ - reach), after((tile + 1) * side_ - 1 + reach)});
    return {begin, end};
  }

 private:
  double at(Index sample) const { return first_ + sample * step_; }

  double step_;
  double first_;
  int side_;
};

/// Calls `use(tile, chord)` for each chord of a spoke or, with a `sign` of -1, of its mirror image. The grid
/// is periodic.
template <class Use>
void each_chord(const Gridding& g, const Spoke& spoke, float sign, const Use& use) {
  const Index wide = g.width / g.side;
  const Index high = g.height / g.side;
  const auto wrapped = [](Index tile, Index count) { return (tile % count + count) % count; };
  const Course u(spoke.start, sign * spoke.u, 0.5, g.side);
  const Course v(spoke.start, sign * spoke.v, 0, g.side);
  const Range tiles_u = u.tiles_reached({0, spoke.count});
  for (Index i = tiles_u.begin; i < tiles_u.end; ++i) {
    const Range band = u.reaching(i, {0, spoke.count});
    if (wrapped(i, wide) >= wide / 2 || band.begin == band.end) continue;
    const Range tiles_v = v.tiles_reached(band);
    for (Index j = tiles_v.begin; j < tiles_v.end; ++j) {
      const Range part = v.reaching(j, band);
      if (part.begin == part.end) continue;
      use(wrapped(i, wide) * high + wrapped(j, high),
          Chord{spoke.first + part.begin, u.place_in(i, part.begin), v.place_in(j, part.begin), u.step(),
                v.step(), static_cast<int>(part.end - part.begin), sign});
    }
  }
}

template <class Use>
void each_chord(const Star& star, const Use& use) {
  for (const Spoke& spoke : star.spokes) {
    for (const float sign : {1.0F, -1.0F}) each_chord(star.grid, spoke, sign, use);
  }
}

Index tile_count(const Gridding& g) { return Index{g.width} / 2 / g.side * (g.height / g.side); }

/// A vector of slices may be read from the last sample.
Index sample_room(const Star& star, Index slices) { return slices * star.samples + dialect::gridded_slices; }

/// Of one slice's grid with so many spare tiles.
Index cell_count(const Gridding& g, Index spares) {
  return (tile_count(g) + round_up(spares, g.height / g.side)) * g.side * g.side;
}

}  // namespace

int tile_side(const Device& device) { return device.kind() == DeviceKind::cpu ? 64 : 32; }

Spreader::Spreader(const Device& device, const Star& star, Index slices, Precision precision)
    : gridding_(star.grid), is_tuned_(device.kind() == DeviceKind::cpu && precision != Precision::reference) {
  const Gridding& g = gridding_;
  std::vector<Index> ends(tile_count(g));
  each_chord(star, [&](Index tile, const Chord&) { ++ends[tile]; });
  std::vector<Chord> chords(std::reduce(ends.begin(), ends.end()));
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), Index{0});
  each_chord(star, [&](Index tile, const Chord& chord) { chords[ends[tile]++] = chord; });

  std::vector<dialect::TileJob> jobs;
  std::vector<dialect::Crowd> crowds;
  int spares = 0;
  const Index high = g.height / g.side;
  for (Index tile = 0, chord = 0; tile < std::ssize(ends); ++tile) {
    dialect::Crowd crowd{(tile / high * g.height + tile % high) * g.side, spares, 0};
    jobs.push_back({chord, chord, crowd.place});
    for (Index load = 0; chord < ends[tile]; jobs.back().end = ++chord) {
      if (load >= job_load * g.side * g.side) {
        jobs.push_back({chord, chord, dialect::spare_place(g, spares + crowd.count++)});
        load = 0;
      }
      load += chords[chord].count;
    }
    spares += crowd.count;
    if (crowd.count > 0) crowds.push_back(crowd);
  }

  gridding_.slices = static_cast<int>(slices);
  gridding_.sample_step = is_tuned_ ? slices : 1;
  gridding_.slice_step = is_tuned_ ? 1 : star.samples;
  gridding_.cells = cell_count(g, spares);
  chords_ = to_device(device, chords);
  jobs_ = to_device(device, jobs);
  crowds_ = to_device(device, crowds);
  samples_ = Array<Float2>(device, {1, 1, sample_room(star, slices)});
  grids_ = Array<Float2>(device, {slices, 1, g.cells});
}

Index Spreader::memory(const Star& star, Index slices) {
  const Gridding& g = star.grid;
  // A sample reaches four tiles at most, and a spoke two for each border that it crosses.
  Index chords = 0;
  for (const Spoke& spoke : star.spokes) {
    const double borders = (std::abs(spoke.u) + std::abs(spoke.v)) * spoke.count / g.side;
    chords += std::min(4 * spoke.count, 2 * floor_of(borders) + 12);
  }
  const Index spares = 4 * star.samples / (job_load * g.side * g.side);
  return (sample_room(star, slices) + slices * cell_count(g, spares)) * Index{sizeof(Float2)} +
         chords * Index{sizeof(Chord)} +
         (tile_count(g) + spares) * Index{sizeof(dialect::TileJob) + sizeof(dialect::Crowd)};
}

void Spreader::run(Index slices) const {
  const Device& device = grids_.device();
  Gridding g = gridding_;
  g.slices = static_cast<int>(slices);
  const Index tile = Index{g.side} * g.side;
  if (is_tuned_) {
    spread_in_lanes(grids_, samples_, jobs_, chords_, g);
  } else {
    launch(device, kernels::spread_samples, {1, jobs_.size(), tile / 4}, grids_, samples_, jobs_, chords_, g);
  }
  launch(device, kernels::join_crowds, {g.slices, crowds_.size(), tile}, grids_, crowds_, g);
}

View<Float2> Spreader::grid(Index slice) const {
  return grids_.part(slice * gridding_.cells, {1, gridding_.width / 2, gridding_.height});
}

}  // namespace tomolith::analytic
