// A pixel's four taps in a row are one load, and a border round the frame makes that true everywhere.

#include "tomolith/align/motion_cpu.hpp"

#include <algorithm>
#include <cstring>

#include "tomolith/compute/cpu/clones.hpp"

namespace tomolith {
namespace {

using dialect::Canvas;
using dialect::PixelMap;
using Taps [[gnu::vector_size(16)]] = float;

/// Places are clamped to 3 before a frame and 2 after it, and taps reach from 1 before a place to 2 after.
constexpr int before = 4;
constexpr int border = 9;
constexpr int run = 64;
constexpr Index share = 16384;

Array<float> bordered(const Device& device, const float* frame, Canvas c) {
  Array<float> out(device, {1, Index{c.height} + border, Index{c.width} + border});
  for (Index y = -before; y < out.shape().y - before; ++y) {
    const float* from = frame + std::clamp<Index>(y, 0, c.height - 1) * c.width;
    float* row = out.data() + (y + before) * out.shape().x;
    const bool is_filled = c.is_filled != 0;
    std::fill_n(row, before, is_filled ? c.fill : from[0]);
    std::copy_n(from, c.width, row + before);
    std::fill_n(row + before + c.width, border - before, is_filled ? c.fill : from[c.width - 1]);
    if (is_filled && (y < 0 || y >= c.height)) std::fill_n(row, out.shape().x, c.fill);
  }
  return out;
}

Taps taps_at(const float* first) {
  Taps taps;
  std::memcpy(&taps, first, sizeof taps);
  return taps;
}

/// A plain shift gives all pixels the same weights, and their taps lie side by side. `corner` is the first
/// tap.
TOMOLITH_FOR_EACH_ISA void shift_run(const float* corner, Index pitch, float across, float down, int count,
                                     float* __restrict out) {
  std::array<float, run + 3> blended;
  for (int k = 0; k < count + 3; ++k)
    blended[k] =
        dialect::cubic(corner[k], corner[k + pitch], corner[k + 2 * pitch], corner[k + 3 * pitch], down);
  for (int k = 0; k < count; ++k)
    out[k] = dialect::cubic(blended[k], blended[k + 1], blended[k + 2], blended[k + 3], across);
}

/// Up to `run` pixels of a row. Each of the loops vectorises.
TOMOLITH_FOR_EACH_ISA void resample_run(const float* frame, Canvas c, PixelMap map, int first, int count,
                                        int y, float* __restrict out) {
  const Index pitch = Index{c.width} + border;
  const float left = static_cast<float>(first + 3) + std::floor(map.x);
  const float top = static_cast<float>(y + 3) + std::floor(map.y);
  const bool is_shift = map.xx == 1 && map.xy == 0 && map.yx == 0 && map.yy == 1;
  if (is_shift && left >= 0 && left < static_cast<float>(c.width + 5 - count) && top >= 0 &&
      top < static_cast<float>(c.height + 5)) {
    return shift_run(frame + static_cast<Index>(top) * pitch + static_cast<Index>(left), pitch,
                     map.x - std::floor(map.x), map.y - std::floor(map.y), count, out);
  }
  std::array<float, run> xs, ys, across, above, below, further;
  std::array<int, run> columns, rows;
  const auto right = static_cast<float>(c.width + 2);
  const auto bottom = static_cast<float>(c.height + 2);
  for (int k = 0; k < count; ++k) {
    xs[k] =
        dialect::min(dialect::mapped_x(map, static_cast<float>(first + k), static_cast<float>(y)), right) + 3;
    ys[k] =
        dialect::min(dialect::mapped_y(map, static_cast<float>(first + k), static_cast<float>(y)), bottom) +
        3;
  }
  for (int k = 0; k < count; ++k) {
    xs[k] = dialect::max(xs[k], 0.0F);
    ys[k] = dialect::max(ys[k], 0.0F);
  }
  for (int k = 0; k < count; ++k) {
    columns[k] = static_cast<int>(xs[k]);
    rows[k] = static_cast<int>(ys[k]);
    across[k] = xs[k] - static_cast<float>(columns[k]);
    const float down = ys[k] - static_cast<float>(rows[k]);
    above[k] = dialect::cubic(1, 0, 0, 0, down);
    below[k] = dialect::cubic(0, 0, 1, 0, down);
    further[k] = dialect::cubic(0, 0, 0, 1, down);
  }
  std::array<float, 4 * run> blended;
  for (int k = 0; k < count; ++k) {
    const float* corner = frame + rows[k] * pitch + columns[k];
    const Taps level = taps_at(corner + pitch);
    const Taps taps =
        level + (above[k] * (taps_at(corner) - level) + below[k] * (taps_at(corner + 2 * pitch) - level) +
                 further[k] * (taps_at(corner + 3 * pitch) - level));
    std::memcpy(&blended[4 * k], &taps, sizeof taps);
  }
  for (Index k = 0; k < count; ++k)
    out[k] =
        dialect::cubic(blended[4 * k], blended[4 * k + 1], blended[4 * k + 2], blended[4 * k + 3], across[k]);
}

}  // namespace

void resample_on_cpu(const View<const float>& in, Canvas canvas, const PixelMap* maps,
                     const View<float>& out) {
  const Device& device = out.device();
  const Shape shape = out.shape();
  require_device(in.device(), device);
  const Array<float> common = canvas.stride == 0 ? bordered(device, in.data(), canvas) : Array<float>();
  const Index band = divide_up(share, shape.x);
  device.parallel_for(shape.z, [&](Index z) {
    const Array<float> own =
        canvas.stride == 0 ? Array<float>() : bordered(device, in.data() + z * canvas.stride, canvas);
    device.parallel_for(divide_up(shape.y, band), [&](Index part) {
      for (Index y = part * band; y < std::min(shape.y, (part + 1) * band); ++y) {
        for (Index x = 0; x < shape.x; x += run) {
          resample_run((canvas.stride == 0 ? common : own).data(), canvas, maps[z], static_cast<int>(x),
                       static_cast<int>(std::min<Index>(run, shape.x - x)), static_cast<int>(y),
                       out.data() + (z * shape.y + y) * shape.x + x);
        }
      }
    });
  });
}

}  // namespace tomolith
