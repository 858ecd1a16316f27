#include "tomolith/tasks/cuts.hpp"

#include <fmt/format.h>

#include "tomolith/core/monitor.hpp"

namespace tomolith {

Panel cut_at(const Reader& volume, int axis, Index place, const Device& cpu) {
  const Shape shape = volume.info().shape;
  std::array<Range, 3> box{Range{0, shape.z}, Range{0, shape.y}, Range{0, shape.x}};
  box.at(axis) = {place, place + 1};
  const Index per_frame = box[1].size() * box[2].size();
  Panel panel{fmt::format("{} = {}", "zyx"[axis], place), box[axis == 0 ? 1 : 0].size(),
              box[axis == 2 ? 1 : 2].size(), std::vector<float>(box[0].size() * per_frame)};
  Monitor& monitor = Interruptible::monitor();
  cpu.parallel_for(box[0].size(), [&](Index k) {
    monitor.check();
    const Index frame = box[0].begin + k;
    volume.read_float({&frame, 1}, box[1], box[2], panel.pixels.data() + k * per_frame);
  });
  return panel;
}

Panel middle_cut(const Reader& volume, int axis, const Device& cpu) {
  const Shape shape = volume.info().shape;
  return cut_at(volume, axis, std::array{shape.z, shape.y, shape.x}.at(axis) / 2, cpu);
}

}  // namespace tomolith
