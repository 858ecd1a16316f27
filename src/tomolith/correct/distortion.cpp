#include "tomolith/correct/distortion.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "tomolith/core/error.hpp"
#include "tomolith/correct/distortion.kernel.hpp"

namespace tomolith {
namespace {

double stretch_at(const Distortion& lens, double radius) {
  double stretch = 0;
  for (const double factor : lens.factors | std::views::reverse) stretch = stretch * radius + factor;
  return stretch;
}

/// The row and column where a pixel was recorded.
std::array<double, 2> recorded(const Distortion& lens, Index row, Index column, Shape shape) {
  const double y = static_cast<double>(row) - lens.y;
  const double x = static_cast<double>(column) - lens.x;
  const double stretch = stretch_at(lens, std::sqrt(x * x + y * y));
  return {std::clamp(lens.y + stretch * y, 0.0, static_cast<double>(shape.y - 1)),
          std::clamp(lens.x + stretch * x, 0.0, static_cast<double>(shape.x - 1))};
}

}  // namespace

void Distortion::require_valid(Shape shape) const {
  const auto farthest = [](double from, Index size) {
    return std::max({1.0, std::abs(from), std::abs(static_cast<double>(size - 1) - from)});
  };
  const double corner = std::hypot(farthest(x, shape.x), farthest(y, shape.y));
  constexpr int steps = 4096;
  double last = 0;
  for (int k = 1; k <= steps; ++k) {
    const double radius = corner * k / steps;
    const double seen = radius * stretch_at(*this, radius);
    if (!std::isfinite(seen) || seen <= last) {
      throw InputError(fmt::format(
          "the distortion folds the image {:.4g} pixels from its centre ({:g}, {:g}); its factors start with "
          "the constant, which is near 1",
          radius, x, y));
    }
    last = seen;
  }
}

// Without folds, the outline's image surrounds the rest. A pixel more covers its bulges between whole pixels.
Area Distortion::source(const Area& area, Shape shape) const {
  const auto [rows, columns] = area;
  Area found{Range{shape.y, 0}, Range{shape.x, 0}};
  const auto include = [&](Index row, Index column) {
    const std::array place = recorded(*this, row, column, shape);
    for (const std::size_t axis : {0, 1}) {
      const auto pixel = static_cast<Index>(place.at(axis));
      found.at(axis) = {std::min(found.at(axis).begin, std::max<Index>(pixel - 1, 0)),
                        std::max(found.at(axis).end, std::min(pixel + 3, axis == 0 ? shape.y : shape.x))};
    }
  };
  for (const Index row : rows.indices()) include(row, columns.begin), include(row, columns.end - 1);
  for (const Index column : columns.indices()) include(rows.begin, column), include(rows.end - 1, column);
  return found;
}

Undistorter::Undistorter(const Device& device, const Distortion& distortion, const Area& area,
                         const Area& source, Shape shape)
    : source_{1, source[0].size(), source[1].size()} {
  const Index width = area[1].size();
  std::vector<dialect::Tap> taps(area[0].size() * width);
  device.parallel_for(area[0].size(), [&](Index row) {
    for (Index column = 0; column < width; ++column) {
      const std::array place = recorded(distortion, area[0].begin + row, area[1].begin + column, shape);
      const auto within = [&](std::size_t axis) {
        return std::clamp(place.at(axis) - static_cast<double>(source.at(axis).begin), 0.0,
                          static_cast<double>(source.at(axis).size() - 1));
      };
      const double y = within(0);
      const double x = within(1);
      taps[row * width + column] = {static_cast<Index>(y) * source_.x + static_cast<Index>(x),
                                    static_cast<float>(x - std::floor(x)),
                                    static_cast<float>(y - std::floor(y))};
    }
  });
  taps_ = Array<std::byte>(device, {1, area[0].size(), width * Index{sizeof(dialect::Tap)}});
  upload(taps.data(), taps_.as<dialect::Tap>());
}

void Undistorter::run(const View<const float>& in, const View<float>& out) const {
  const View<dialect::Tap> taps = taps_.as<dialect::Tap>();
  const Shape shape = out.shape();
  require_shape("the distorted frames", in.shape(), {shape.z, source_.y, source_.x});
  require_shape("the straightened frames", shape, {shape.z, taps.shape().y, taps.shape().x});
  launch(out.device(), kernels::resample_frames, {shape.y, shape.z, shape.x}, out, shape, in, source_, taps);
}

}  // namespace tomolith
