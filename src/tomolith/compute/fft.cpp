#include "tomolith/compute/fft.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "tomolith/compute/backend.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith {

Fft::Fft(Device device, Shape shape, int rank) : device_(std::move(device)), shape_(shape) {
  if (rank < 1 || rank > 3) throw InputError(fmt::format("an FFT has 1 to 3 dimensions, not {}", rank));
  const std::array axes{shape.z, shape.y, shape.x};
  std::vector<Index> sizes;
  Index batch = 1;
  for (int axis = 0; axis < 3; ++axis) {
    if (axis < 3 - rank) {
      batch *= axes.at(axis);
    } else if (axes.at(axis) > 1) {
      sizes.push_back(axes.at(axis));
    }
  }
  if (!sizes.empty() && shape.size() > 0) plan_ = device_.backend().plan_fft(sizes, batch);
}

void Fft::run(const View<Complex>& data, bool inverse) const {
  require_shape("the array to transform", data.shape(), shape_);
  require_device(data.device(), device_);
  if (plan_) plan_->run(data.address(), inverse);
}

Index Fft::fast_size(Index least) {
  const auto multiple_of = [least](Index factor) {
    return factor * static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(divide_up(least, factor))));
  };
  return std::min({multiple_of(1), multiple_of(3), multiple_of(5), multiple_of(9)});
}

}  // namespace tomolith
