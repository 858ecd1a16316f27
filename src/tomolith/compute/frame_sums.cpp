#include "tomolith/compute/frame_sums.hpp"

#include <numeric>

#include "tomolith/compute/frame_sums.kernel.hpp"

namespace tomolith {

std::vector<double> frame_sums(const View<const float>& frames) {
  const Device& device = frames.device();
  const Index size = frames.shape().frame_size();
  std::vector<double> sums(frames.shape().z);
  if (frames.size() == 0) return sums;
  if (device.kind() == DeviceKind::cpu) {
    device.parallel_for(std::ssize(sums), [&](Index frame) {
      const float* first = frames.data() + frame * size;
      sums[frame] = std::reduce(first, first + size, 0.0, [](double a, double b) { return a + b; });
    });
    return sums;
  }
  const Shape pieces{1, frames.shape().z, divide_up(size, dialect::sum_piece)};
  const Array<dialect::Float2> parts(device, pieces);
  launch_groups(device, kernels::sum_pieces, pieces, dialect::group_size, parts, frames, size);
  for (Index i = 0; const dialect::Float2& part : to_host(parts))
    sums[i++ / pieces.x] += double{part.x} + part.y;
  return sums;
}

}  // namespace tomolith
