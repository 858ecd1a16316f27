// Strips have their outputs in the vector lanes. The samples of one vector lie close together in a line, so
// they are loaded whole and permuted, which is several times faster than a gather.

#include "tomolith/tomo/tuned/simd_rays.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "tomolith/compute/cpu/clones.hpp"
#include "tomolith/tomo/rays/strips.kernel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tomolith/tomo/tuned/simd_rays.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tomolith::rays::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using dialect::Bundle;
using dialect::BundleLine;
using dialect::Packing;
using dialect::RayPass;
using dialect::Term;

using Tag = hn::CappedTag<float, 16>;
using IntTag = hn::RebindToSigned<Tag>;
using Floats = hn::Vec<Tag>;
using Ints = hn::Vec<IntTag>;
constexpr int lanes = static_cast<int>(hn::MaxLanes(Tag()));
static_assert(2 * lanes <= simd_border);

/// One thread takes so many strips at a time. Their sums stay in the second cache.
constexpr int tile_width = 16;
constexpr int tile_height = 4;
constexpr int longest_strip = 256;

HWY_INLINE Floats all(float value) { return hn::Set(Tag(), value); }
HWY_INLINE Ints all(int value) { return hn::Set(IntTag(), value); }
HWY_INLINE Floats saturate(Floats value) { return hn::Min(hn::Max(value, all(0.0F)), all(1.0F)); }
HWY_INLINE Floats between(Floats low, Floats high, Floats share) {
  return hn::MulAdd(share, hn::Sub(high, low), low);
}
/// For a whole number. Unlike a conversion it takes one instruction.
HWY_INLINE Ints to_int(Floats whole) {
  constexpr float shift = 0x1.8p23F;
  return hn::Sub(hn::BitCast(IntTag(), hn::Add(whole, all(shift))), hn::BitCast(IntTag(), all(shift)));
}

/// The outputs of a strip. The first is `k` from the middle, and the sums are padded to whole vectors.
struct Strip {
  float* sums;
  int length;
  float k;
};

/// Reads a line at whole places that lie within `spread` vectors of the first. With a spread of 0 they may
/// lie anywhere.
template <int spread>
class Reader {
 public:
  HWY_INLINE Reader(const Packing& p, int base, Floats places) {
    if constexpr (spread == 0) {
      offsets_ = hn::Min(hn::Max(hn::Add(to_int(places), all(base + p.sample_border)), all(0)),
                         all(p.samples + p.sample_border));
    } else {
      const float first = hn::GetLane(places);
      start_ = dialect::bordered(base + static_cast<int>(first), p.samples, p.sample_border);
      offsets_ = to_int(hn::Sub(places, all(first)));
    }
  }

  /// `left * line + right * next`, or the line alone, at so many samples further.
  HWY_INLINE Floats operator()(const float* line, int further) const {
    return pick([&](const auto& load) HWY_ATTR { return load(line + further); });
  }
  HWY_INLINE Floats operator()(const float* line, const float* next, Floats left, Floats right,
                               int further) const {
    return pick([&](const auto& load) HWY_ATTR {
      return hn::MulAdd(left, load(line + further), hn::Mul(right, load(next + further)));
    });
  }

 private:
  template <class Mix>
  HWY_INLINE Floats pick(const Mix& mix) const {
    if constexpr (spread == 0) {
      return mix([&](const float* line) HWY_ATTR { return hn::GatherIndex(Tag(), line, offsets_); });
    } else {
      const auto order = hn::IndicesFromVec(Tag(), hn::And(offsets_, all(lanes - 1)));
      const auto from = [&](std::size_t first) HWY_ATTR {
        return hn::TableLookupLanes(
            mix([&](const float* line) HWY_ATTR { return hn::LoadU(Tag(), line + first); }), order);
      };
      if constexpr (spread == 1) return from(start_);
      return hn::IfThenElse(hn::RebindMask(Tag(), hn::Lt(offsets_, all(lanes))), from(start_),
                            from(start_ + lanes));
    }
  }

  Ints offsets_;
  std::size_t start_ = 0;
};

/// Adds `value(reader, rest)` to each vector of a strip, for the places `base + position + k step`.
template <int spread, class Value>
HWY_INLINE void add_along(const Strip& strip, const Packing& p, int base, float position, float step,
                          const Value& value) {
  Floats k = hn::Iota(Tag(), strip.k);
  for (int i = 0; i < strip.length; i += lanes, k = hn::Add(k, all(float{lanes}))) {
    const Floats place = hn::MulAdd(k, all(step), all(position));
    const Floats whole = hn::Floor(place);
    hn::Store(hn::Add(hn::Load(Tag(), strip.sums + i),
                      value(Reader<spread>(p, base, whole), hn::Sub(place, whole))),
              Tag(), strip.sums + i);
  }
}

template <class Value>
HWY_INLINE void add_along(const Strip& strip, const Packing& p, int base, float position, float step,
                          const Value& value) {
  if (step >= 0 && step < 0.9999F) {
    add_along<1>(strip, p, base, position, step, value);
  } else if (step >= 0 && step * (lanes - 1) < 2 * lanes - 1.001F) {
    add_along<2>(strip, p, base, position, step, value);
  } else {
    add_along<0>(strip, p, base, position, step, value);
  }
}

void add_line_pair(const Strip& strip, const Bundle& bundle, const Packing& p, const float* line) {
  const Floats right = all(bundle.height * bundle.across);
  const Floats left = hn::Sub(all(bundle.height), right);
  const float* next = line + p.pitch;
  add_along(strip, p, bundle.base, bundle.position, bundle.step, [&](const auto& read, Floats rest) HWY_ATTR {
    return between(read(line, next, left, right, 0), read(line, next, left, right, 1), rest);
  });
}

/// The `taps` samples from `first` under the trapezoid.
template <int taps>
void add_taps(const Strip& strip, const BundleLine& line, int base, int first, const Packing& p,
              const float* samples) {
  add_along(strip, p, base + 1 + first, line.position - line.radius, line.step,
            [&](const auto& read, Floats rest) HWY_ATTR {
              Floats total = all(0.0F);
              for (int tap = 0; tap < taps; ++tap) {
                const Floats distance =
                    hn::Abs(hn::Add(rest, all(line.radius - static_cast<float>(1 + first + tap))));
                total = hn::MulAdd(saturate(hn::NegMulAdd(distance, all(line.slope), all(line.reach))),
                                   read(samples, tap), total);
              }
              return hn::Mul(total, all(line.height));
            });
}

void add_lines(int mode, const Strip& strip, const Bundle& bundle, const Packing& p, const float* samples) {
  for (int index = 0; index < bundle.lines; ++index, samples += p.pitch) {
    const BundleLine line = dialect::line_of(mode, bundle, static_cast<float>(index));
    if (line.height == 0) continue;
    const int taps = static_cast<int>(std::ceil(2 * line.radius));
    for (int first = 0; first < taps; first += 3) {
      if (taps - first > 2) {
        add_taps<3>(strip, line, bundle.base, first, p, samples);
      } else {
        add_taps<2>(strip, line, bundle.base, first, p, samples);
      }
    }
  }
}

void add_oblique(const Strip& strip, const Bundle& bundle, const Packing& p, const float* frame) {
  const Floats last = all(strip.k + static_cast<float>(strip.length - 1));
  Floats k = hn::Iota(Tag(), strip.k);
  for (int i = 0; i < strip.length; i += lanes, k = hn::Add(k, all(float{lanes}))) {
    const Floats along = hn::Min(k, last);
    const Floats inverse = hn::Div(all(1.0F), hn::MulAdd(along, all(bundle.depth_step), all(1.0F)));
    const Floats place = hn::Mul(hn::MulAdd(along, all(bundle.step), all(bundle.position)), inverse);
    const Floats across = hn::Mul(hn::MulAdd(along, all(bundle.next_across), all(bundle.across)), inverse);
    const Floats whole = hn::Floor(place);
    const Floats height = hn::Mul(hn::Mul(inverse, inverse), all(bundle.height));
    const Floats columns = hn::Floor(across);
    const Floats offsets = hn::Sub(whole, all(hn::GetLane(whole)));
    const bool is_close =
        hn::AllTrue(Tag(), hn::And(hn::Ge(offsets, all(0.0F)), hn::Lt(offsets, all(2.0F * lanes))));
    // A detector is seldom turned by much, so nearly all vectors lie between one pair of lines.
    const float end = std::min<float>(hn::GetLane(hn::MaxOfLanes(Tag(), columns)) + 1, p.lines - bundle.line);
    Floats total = all(0.0F);
    for (float column = std::max<float>(hn::GetLane(hn::MinOfLanes(Tag(), columns)), -1 - bundle.line);
         column < end; ++column) {
      const float* line = frame + Index{bundle.line + static_cast<int>(column) + p.line_border} * p.pitch;
      const Floats right = hn::Sub(across, all(column));
      const auto pair = [&](const auto& read) HWY_ATTR {
        const Floats rest = hn::Sub(place, whole);
        return between(between(read(line, 0), read(line, 1), rest),
                       between(read(line + p.pitch, 0), read(line + p.pitch, 1), rest), right);
      };
      total = hn::IfThenElse(
          hn::Eq(columns, all(column)),
          is_close ? pair(Reader<2>(p, bundle.base, whole)) : pair(Reader<0>(p, bundle.base, whole)), total);
    }
    hn::Store(hn::MulAdd(height, total, hn::Load(Tag(), strip.sums + i)), Tag(), strip.sums + i);
  }
}

/// The strips of one tile, from output `first`.
template <int mode>
HWY_FLATTEN void sum_tile(const RayPass& pass, const Term* terms, const float* packed, int tile_x, int tile_y,
                          int first, int length, float* out) {
  const Packing p = pass.packing;
  const bool along_x = mode == dialect::strips_project || pass.volume.step_a == 1;
  const auto x_of = [&](int strip) {
    return along_x ? tile_x * tile_width + strip % tile_width : tile_x * tile_height + strip / tile_width;
  };
  const auto y_of = [&](int strip) {
    return along_x ? tile_y * tile_height + strip / tile_width : tile_y * tile_width + strip % tile_width;
  };
  constexpr int strips = tile_width * tile_height;
  const int middle = dialect::strip_middle(mode, pass, first, length);
  alignas(64) std::array<std::array<float, longest_strip + 16>, strips> sums{};
  for (int frame = 0; frame < (mode == dialect::strips_project ? pass.planes : pass.terms); ++frame) {
    std::array<Bundle, strips> bundles;
    for (int i = 0; i < strips; ++i)
      bundles[i] = dialect::bundle_of(mode, terms, pass, x_of(i), y_of(i), middle, (length + 1) / 2, frame);
    for (int i = 0; i < strips; ++i) {
      const Bundle& bundle = bundles[i];
      if (bundle.lines <= 0) continue;
      const Strip strip{sums[i].data(), length, static_cast<float>(first - middle)};
      const float* line = packed + bundle.start;
      if (mode == dialect::strips_oblique) {
        add_oblique(strip, bundle, p, packed + frame * p.frame);
      } else if (mode == dialect::strips_adjoint || (mode == dialect::strips_project && pass.widened != 0)) {
        add_lines(mode, strip, bundle, p, line);
      } else {
        add_line_pair(strip, bundle, p, line);
      }
    }
  }
  for (int z = 0; z < length; ++z) {
    for (int i = 0; i < strips; ++i)
      dialect::add_to_output(mode, terms, pass, x_of(i), y_of(i), first + z, sums[i][z], out);
  }
}

void run_strips(const Device& device, int mode, const RayPass& pass, const Term* terms, const float* packed,
                float* out) {
  const bool projects = mode == dialect::strips_project;
  const bool along_x = projects || pass.volume.step_a == 1;
  const Index outputs = dialect::strip_outputs(mode, pass);
  const Shape tiles{divide_up(outputs, longest_strip),
                    divide_up(projects ? pass.terms : pass.volume.c, along_x ? tile_height : tile_width),
                    divide_up(projects ? pass.columns : pass.volume.a, along_x ? tile_width : tile_height)};
  const Index length = round_up(divide_up(outputs, tiles.z), lanes);
  constexpr std::array sum_tiles{sum_tile<dialect::strips_project>, sum_tile<dialect::strips_adjoint>,
                                 sum_tile<dialect::strips_interpolate>, sum_tile<dialect::strips_oblique>};
  device.parallel_for(tiles.size(), [&](Index i) {
    const dialect::Site s = dialect::site_at(tiles, i / tiles.x, i % tiles.x);
    if (s.z * length >= outputs) return;
    sum_tiles.at(mode)(pass, terms, packed, static_cast<int>(s.x), static_cast<int>(s.y),
                       static_cast<int>(s.z * length),
                       static_cast<int>(std::min(length, outputs - s.z * length)), out);
  });
}

}  // namespace
}  // namespace tomolith::rays::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tomolith::rays {
namespace {

using dialect::RayPass;
using dialect::Site;
using dialect::Term;
using dialect::TileShape;

HWY_EXPORT(run_strips);

TOMOLITH_FOR_EACH_ISA void project_tile(Site s, const RayPass& pass, TileShape tile, const Term* terms,
                                        const float* packed, float* data) {
  for (int lane = 0; lane < dialect::group_size; ++lane)
    dialect::project_lane(s, lane, pass, tile, terms, packed, data);
}

/// The adjoint scatters into a cube that one thread owns. A border takes what falls just outside.
class Cube {
 public:
  static constexpr int side = 32;

  Cube(Site s, const dialect::TurnedVolume& volume)
      : first_{static_cast<int>(s.x) * side, static_cast<int>(s.y) * side, static_cast<int>(s.z) * side},
        size_{std::min(side, volume.a - first_.a), std::min(side, volume.b - first_.b),
              std::min(side, volume.c - first_.c)},
        sums_(Index{size_.c} * plane) {}

  void add(const dialect::NearTerm& term, const dialect::NearRay& ray, float value) {
    int first = 0;
    int end = size_.c;
    dialect::clip_steps(ray.a, ray.slope_a, -term.reach_a, term.reach_a + static_cast<float>(size_.a - 1),
                        &first, &end);
    dialect::clip_steps(ray.b, ray.slope_b, -term.reach_b, term.reach_b + static_cast<float>(size_.b - 1),
                        &first, &end);
    const bool is_plain = term.reach_a == 1 && term.reach_b == 1;
    for (int c = first; c < end; ++c) {
      const float a = ray.a + static_cast<float>(c) * ray.slope_a;
      const float b = ray.b + static_cast<float>(c) * ray.slope_b;
      is_plain ? add_plain(a, b, c, value) : add_widened(term, a, b, c, value);
    }
  }

  void add_to(const dialect::TurnedVolume& turned, float* volume) {
    for (int b = 0; b < size_.b; ++b) {
      for (int c = 0; c < size_.c; ++c) {
        for (int a = 0; a < size_.a; ++a)
          volume[dialect::voxel_index(turned, first_.a + a, first_.b + b, first_.c + c)] += *at(a, b, c);
      }
    }
  }

 private:
  static constexpr int border = 2;
  static constexpr int pitch = side + 2 * border;
  static constexpr int plane = pitch * pitch;

  float* at(int a, int b, int c) { return &sums_[c * plane + (a + border) * pitch + b + border]; }

  void add_plain(float a, float b, int c, float value) {
    const float i = std::floor(a);
    const float j = std::floor(b);
    const float far = value * (a - i);
    const float near = value - far;
    float* sum = at(static_cast<int>(i), static_cast<int>(j), c);
    sum[0] += near - near * (b - j);
    sum[1] += near * (b - j);
    sum[pitch] += far - far * (b - j);
    sum[pitch + 1] += far * (b - j);
  }

  void add_widened(const dialect::NearTerm& term, float a, float b, int c, float value) {
    using dialect::floor_within;
    const int first_j = floor_within(b + 1 - term.reach_b, 0, size_.b);
    const int end_j = floor_within(b + 1 + term.reach_b, 0, size_.b);
    const int end_i = floor_within(a + 1 + term.reach_a, 0, size_.a);
    for (int i = floor_within(a + 1 - term.reach_a, 0, size_.a); i < end_i; ++i) {
      const float share = value * dialect::tap_weight(a - static_cast<float>(i), term.reach_a);
      for (int j = first_j; j < end_j; ++j)
        *at(i, j, c) += share * dialect::tap_weight(b - static_cast<float>(j), term.reach_b);
    }
  }

  dialect::BlockPlace first_;
  dialect::BlockPlace size_;
  std::vector<float> sums_;
};

TOMOLITH_FOR_EACH_ISA void scatter_term(Cube& cube, const dialect::NearTerm& term, const float* pixels,
                                        Index pitch) {
  for (int column = 0; column < term.shadow_columns; ++column) {
    for (int row = 0; row < term.shadow_rows; ++row) {
      if (const float value = pixels[column * pitch + row]; value != 0)
        cube.add(term, dialect::near_ray(term, column, row), value);
    }
  }
}

}  // namespace

void simd_strips(const Device& device, int mode, const RayPass& pass, const Term* terms, const float* packed,
                 float* out) {
  HWY_DYNAMIC_DISPATCH(run_strips)(device, mode, pass, terms, packed, out);
}

void simd_project_tiles(const Device& device, Shape tiles, const RayPass& pass, TileShape tile,
                        const Term* terms, const float* packed, float* data) {
  device.parallel_for(tiles.size(), [&](Index i) {
    project_tile(dialect::site_at(tiles, i / tiles.x, i % tiles.x), pass, tile, terms, packed, data);
  });
}

void simd_adjoint_tiles(const Device& device, const RayPass& pass, const Term* terms, const float* packed,
                        float* volume) {
  const Shape cubes{divide_up(pass.volume.c, Cube::side), divide_up(pass.volume.b, Cube::side),
                    divide_up(pass.volume.a, Cube::side)};
  device.parallel_for(cubes.size(), [&](Index i) {
    const Site s = dialect::site_at(cubes, i / cubes.x, i % cubes.x);
    Cube cube(s, pass.volume);
    for (int k = 0; k < pass.terms; ++k) {
      const dialect::NearTerm term =
          dialect::near_term(s, pass, {Cube::side / 2, Cube::side / 2, Cube::side}, terms + k);
      if (term.columns > 0)
        scatter_term(cube, term,
                     packed + dialect::packed_index(pass.packing, k, term.first_column, term.first_row),
                     pass.packing.pitch);
    }
    cube.add_to(pass.volume, volume);
  });
}

}  // namespace tomolith::rays
#endif
