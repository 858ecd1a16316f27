#include "tomolith/align/motion.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/align/motion.kernel.hpp"
#include "tomolith/align/motion_cpu.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

Array<dialect::PixelMap> pixel_maps(std::span<const Affine> maps, const View<float>& out) {
  if (std::ssize(maps) != out.shape().z)
    throw InputError(fmt::format("{} frames need as many maps, not {}", out.shape().z, maps.size()));
  std::vector<dialect::PixelMap> list;
  list.reserve(maps.size());
  for (const Affine& m : maps) {
    if (!std::isfinite(static_cast<float>(m.xx + m.xy + m.x + m.yx + m.yy + m.y)))
      throw InputError(fmt::format("the map of frame {} is not finite", list.size()));
    const auto single = [](double value) { return static_cast<float>(value); };
    list.push_back({single(m.xx), single(m.xy), single(m.x), single(m.yx), single(m.yy), single(m.y)});
  }
  return to_device(out.device(), list);
}

dialect::Canvas canvas_of(Shape in, Shape out, std::optional<float> fill) {
  if (in.z != 1) require_shape("the frames to resample", in, {out.z, in.y, in.x});
  if (in.frame_size() < 1 || in.frame_size() > INT32_MAX)
    throw InputError(fmt::format("a frame to resample has from 1 to 2^31 pixels, not {}", in.frame_size()));
  return {in.z > 1 ? in.frame_size() : 0, static_cast<int>(in.y), static_cast<int>(in.x), fill.value_or(0),
          fill ? 1 : 0};
}

}  // namespace

Affine Affine::operator*(const Affine& inner) const {
  const Point origin = (*this)({inner.x, inner.y});
  return {xx * inner.xx + xy * inner.yx, xx * inner.xy + xy * inner.yy, origin.x,
          yx * inner.xx + yy * inner.yx, yx * inner.xy + yy * inner.yy, origin.y};
}

Affine Affine::inverse() const {
  const double area = xx * yy - xy * yx;
  return Affine{yy / area, -xy / area, 0, -yx / area, xx / area, 0} * shift(-x, -y);
}

Affine Motion::map(Shape shape) const {
  const Point middle{0.5 * static_cast<double>(shape.x - 1), 0.5 * static_cast<double>(shape.y - 1)};
  const double cosine = std::cos(angle);
  const double sine = std::sin(angle);
  return Affine{cosine, -sine, middle.x + x, sine, cosine, middle.y + y} *
         Affine::shift(-middle.x, -middle.y);
}

Motion Motion::operator*(const Motion& inner) const {
  const Point shift = map({1, 1, 1})({inner.x, inner.y});
  return {shift.x, shift.y, angle + inner.angle};
}

Motion Motion::inverse() const { return Motion{0, 0, -angle} * Motion{-x, -y, 0}; }

double cubic_weight(double distance) {
  const auto d = static_cast<float>(std::abs(distance));
  return d < 1 ? dialect::cubic(0, 1, 0, 0, d) : (d < 2 ? dialect::cubic(1, 0, 0, 0, d - 1) : 0);
}

void resample(const View<const float>& in, std::span<const Affine> maps, const View<float>& out,
              std::optional<float> fill) {
  const dialect::Canvas canvas = canvas_of(in.shape(), out.shape(), fill);
  const Array<dialect::PixelMap> list = pixel_maps(maps, out);
  // The CPU's way copies each frame, which small parts of it do not repay.
  if (out.device().kind() == DeviceKind::cpu && 16 * out.size() >= in.size()) {
    resample_on_cpu(in, canvas, list.data(), out);
  } else {
    launch(out.device(), kernels::resample_affine, out.shape(), out, in, canvas, list);
  }
}

void resample(const View<const float>& in, std::span<const Affine> maps, const Displacements& first,
              const View<float>& out) {
  const Shape nodes = first.nodes.shape();
  require_shape("the displacements", nodes,
                {2 * out.shape().z, std::max<Index>(2, nodes.y), std::max<Index>(2, nodes.x)});
  const Affine& place = first.place;
  const dialect::Mesh mesh{static_cast<int>(nodes.y),    static_cast<int>(nodes.x),
                           static_cast<float>(place.xx), static_cast<float>(place.x),
                           static_cast<float>(place.yy), static_cast<float>(place.y)};
  launch(out.device(), kernels::resample_warped, out.shape(), out, in, canvas_of(in.shape(), out.shape(), {}),
         pixel_maps(maps, out), first.nodes, mesh);
}

void mark_covered(Shape in, std::span<const Affine> maps, double margin, const View<float>& out) {
  launch(out.device(), kernels::mark_covered, out.shape(), out, pixel_maps(maps, out), in,
         static_cast<float>(margin));
}

}  // namespace tomolith
