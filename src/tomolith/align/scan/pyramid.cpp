#include "tomolith/align/scan/pyramid.hpp"

#include <algorithm>

#include "tomolith/align/blur.hpp"
#include "tomolith/align/scan/pyramid.kernel.hpp"
#include "tomolith/correct/flat_field.hpp"

namespace tomolith::scan {
namespace {

constexpr Index shortest_side = 8;
constexpr Index shortest_longer_side = 14;
/// Before halving. Aliasing would depend on a view's shift, and so pass for one.
constexpr double smoothing = 1.1;

Level halved(const Level& fine) {
  const Shape shape = fine.frames.shape();
  const Index rows = shape.y >= 2 * shortest_side ? 2 : 1;
  const Index columns = shape.x >= 2 * shortest_side ? 2 : 1;
  const Device& device = fine.frames.device();
  Level coarse{{device, {shape.z, shape.y / rows, shape.x / columns}},
               {fine.bin.x * static_cast<double>(columns), fine.bin.y * static_cast<double>(rows)}};
  in_runs(device, shape, [&](Range run) {
    const Array<float> smooth(device, {run.size(), shape.y, shape.x});
    blur(fine.frames.frames(run.begin, run.size()), {columns > 1 ? smoothing : 0, rows > 1 ? smoothing : 0},
         smooth);
    bin_pixels(smooth, rows, columns, coarse.frames.frames(run.begin, run.size()));
  });
  return coarse;
}

}  // namespace

Window Level::window(const Alignment& alignment) const {
  return Window::binned({}, alignment.is_turned ? Point{bin.y, bin.x} : bin);
}

Shape Level::shape(const Alignment& alignment) const {
  const Shape raw = frames.shape();
  return alignment.is_turned ? Shape{raw.z, raw.x, raw.y} : raw;
}

void Level::resample(const Alignment& alignment, Range views, Window aligned, const View<float>& out) const {
  apply_alignment(alignment, views.indices(), frames.frames(views.begin, views.size()), raw_window(), out,
                  aligned);
}

void Level::cover(const Alignment& alignment, Range views, Window aligned, double margin,
                  const View<float>& out) const {
  const std::vector<Index> list = views.indices();
  std::vector<Affine> maps = window_maps(alignment, list, raw_window(), aligned);
  for (std::size_t k = 0; k < list.size(); ++k) {
    if (!alignment.views[list[k]].used) maps[k] = {0, 0, -2, 0, 0, -2};  // Nothing is covered.
  }
  mark_covered(frames.shape(), maps, margin, out);
}

std::vector<Level> make_pyramid(const View<const float>& views) {
  const Shape shape = views.shape();
  const Index rows = shape.y < fewest_rows ? shape.y : 1;
  std::vector<Level> levels;
  levels.push_back({{views.device(), {shape.z, shape.y / rows, shape.x}}, {1, static_cast<double>(rows)}});
  rows > 1 ? bin_pixels(views, rows, 1, levels[0].frames) : copy(views, levels[0].frames);
  while (levels.back().longer_side() >= 2 * shortest_longer_side) levels.push_back(halved(levels.back()));
  std::ranges::reverse(levels);
  return levels;
}

const Level& level_within(const std::vector<Level>& levels, Index side) {
  const auto beyond = std::find_if(levels.begin() + 1, levels.end(),
                                   [&](const Level& level) { return level.longer_side() > side; });
  return *(beyond - 1);
}

Index run_length(const Device& device, Shape frames) {
  const Index pixels = device.kind() == DeviceKind::cpu ? device.threads() << 16 : Index{1} << 24;
  return std::clamp<Index>(pixels / frames.frame_size(), 1, frames.z);
}

void in_runs(const Device& device, Shape frames, const std::function<void(Range)>& body) {
  const Index length = run_length(device, frames);
  for (Index first = 0; first < frames.z; first += length) {
    Interruptible::monitor().check();
    body({first, std::min(first + length, frames.z)});
  }
}

void keep_details(const View<float>& frames) {
  constexpr double detail = 4;
  in_runs(frames.device(), frames.shape(), [&](Range run) {
    const View<float> some = frames.frames(run.begin, run.size());
    const Array<float> smooth(frames.device(), some.shape());
    blur(some, detail, smooth);
    launch(frames.device(), kernels::subtract_smooth, some.shape(), some, smooth);
  });
}

}  // namespace tomolith::scan
