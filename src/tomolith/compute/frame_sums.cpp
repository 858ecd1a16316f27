#include "tomolith/compute/frame_sums.hpp"

#include <array>
#include <numeric>

#include "tomolith/compute/cpu/clones.hpp"
#include "tomolith/compute/frame_sums.kernel.hpp"

namespace tomolith {
namespace {

TOMOLITH_FOR_EACH_ISA double sum_on_cpu(const float* values, Index count) {
  constexpr Index lanes = 32;
  std::array<double, lanes> sums{};
  Index done = 0;
  for (; done + lanes <= count; done += lanes) {
    for (Index k = 0; k < lanes; ++k) sums[k] += values[done + k];
  }
  return std::accumulate(values + done, values + count, std::accumulate(sums.begin(), sums.end(), 0.0));
}

}  // namespace

std::vector<double> frame_sums(const View<const float>& frames) {
  const Device& device = frames.device();
  const Index size = frames.shape().frame_size();
  std::vector<double> sums(frames.shape().z);
  if (frames.size() == 0) return sums;
  if (device.kind() == DeviceKind::cpu) {
    device.parallel_for(std::ssize(sums),
                        [&](Index frame) { sums[frame] = sum_on_cpu(frames.data() + frame * size, size); });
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
