#include "tomolith/tasks/slab.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/align/motion.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/tasks/placement.hpp"

namespace tomolith {
namespace {

constexpr Index float_bytes = sizeof(float);

/// Degrees up to `most` either way.
Codec<double> small_angle(double most) {
  Codec<double> angle = codec::degrees();
  angle.parse = [most, parse = angle.parse](std::string_view text) {
    const double radians = parse(text);
    if (std::abs(radians) > most * std::numbers::pi / 180)
      throw InputError(fmt::format("'{}' is beyond {} degrees", text, most));
    return radians;
  };
  return angle;
}

/// Where the layout's row at `z` and `y` lies in the voxels of `volume`, as `{y, z}`.
Point place_in(const Grid& volume, const OutputLayout& layout, Index z, Index y) {
  const Grid& grid = layout.grid;
  const Point p =
      Motion{0, 0, -layout.x_tilt}.map({1, 1, 1})({grid.origin.y + static_cast<double>(y) * grid.voxel.y,
                                                   grid.origin.z + static_cast<double>(z) * grid.voxel.z});
  return {(p.x - volume.origin.y) / volume.voxel.y, (p.y - volume.origin.z) / volume.voxel.z};
}

}  // namespace

void declare_thickness(Options& options, std::optional<Index>& thickness) {
  options.group("Tilt series");
  options.add("thickness", thickness, codec::integer(1, Geometry::longest_side),
              "The sample is a slab, this many raw pixels deep along the beam at angle 0");
}

void SlabOptions::declare(Options& options) {
  declare_thickness(options, thickness);
  options.add("angle-offset", angle_offset, small_angle(80),
              "Added to every angle (default: the alignment's)");
  options.add("x-tilt", x_tilt, small_angle(45),
              "The slab's slope along the axis, as in IMOD (default: the alignment's)");
  options.add("dose-per-view", dose, dose_codec(),
              "Weigh views by their dose: electrons per square Angstrom, or the .mdoc's");
  options.add("orientation", orientation,
              codec::choice<Orientation>({{"beam", Orientation::beam}, {"axis", Orientation::axis}}),
              "What the output's frames follow (default: the beam for a slab, else the axis)");
}

Shape OutputLayout::shape() const {
  return orientation == Orientation::beam ? Shape{grid.shape.y, grid.shape.z, grid.shape.x} : grid.shape;
}

std::array<double, 3> OutputLayout::voxel_size() const {
  const auto& [x, y, z] = grid.voxel;
  return orientation == Orientation::beam ? std::array{y, z, x} : std::array{z, y, x};
}

std::array<Range, 2> OutputLayout::reach() const {
  if (x_tilt == 0) return {Range{0, grid.shape.z}, Range{0, grid.shape.y}};
  std::vector<Point> corners;
  for (const Index z : {Index{0}, grid.shape.z - 1}) {
    for (const Index y : {Index{0}, grid.shape.y - 1}) corners.push_back(place_in(grid, *this, z, y));
  }
  const auto span = [&](double Point::* axis) {
    const auto [low, high] = std::ranges::minmax(corners, {}, axis);
    return Range{std::llround(std::floor(low.*axis)) - 1, std::llround(std::floor(high.*axis)) + 3};
  };
  return {span(&Point::y), span(&Point::x)};
}

LayoutWriter::LayoutWriter(const Grid& volume, const OutputLayout& layout, Writer& out, const Device& device,
                           const ResourceOptions& resources)
    : volume_(volume),
      layout_(layout),
      out_(out),
      host_(Device::cpu(device.threads())),
      store_(make_scratch(device, resources, volume.shape.size() * float_bytes)) {}

void LayoutWriter::write(Index first, Index count, const std::byte* samples) {
  const Index slice_bytes = volume_.shape.frame_size() * float_bytes;
  store_->write(first * slice_bytes, count * slice_bytes, samples);
}

void LayoutWriter::gather(Index z, Index y, std::span<float> row, std::span<float> buffer) const {
  const Shape shape = volume_.shape;
  const Point place = place_in(volume_, layout_, z, y);
  const Index first_y = std::llround(std::floor(place.x)) - 1;
  const Index first_z = std::llround(std::floor(place.y)) - 1;
  std::ranges::fill(row, 0);
  // No row of the detector saw it.
  if (place.y < -1 || place.y > static_cast<double>(shape.z)) return;
  for (Index slice = first_z; slice < first_z + 4; ++slice) {
    for (Index line = first_y; line < first_y + 4; ++line) {
      const auto weight = static_cast<float>(cubic_weight(place.y - static_cast<double>(slice)) *
                                             cubic_weight(place.x - static_cast<double>(line)));
      if (std::abs(weight) < 1e-7) continue;
      const Index source =
          std::clamp<Index>(slice, 0, shape.z - 1) * shape.y + std::clamp<Index>(line, 0, shape.y - 1);
      store_->read(source * shape.x * float_bytes, shape.x * float_bytes,
                   std::as_writable_bytes(buffer).data());
      for (Index x = 0; x < shape.x; ++x) row[x] += weight * buffer[x];
    }
  }
}

void LayoutWriter::commit() {
  const Shape shape = layout_.shape();
  // Frames leave in order, a few at a time.
  const Index most = std::min(shape.z, host_.threads());
  const bool beam = layout_.orientation == Orientation::beam;
  std::vector<float> pixels(most * shape.frame_size());
  for (Index first = 0; first < shape.z; first += most) {
    const Index count = std::min(most, shape.z - first);
    host_.parallel_for(count, [&](Index k) {
      std::vector<float> buffer(shape.x);
      for (Index row = 0; row < shape.y; ++row) {
        gather(beam ? row : first + k, beam ? shape.z - 1 - first - k : row,
               std::span(pixels).subspan((k * shape.y + row) * shape.x, shape.x), buffer);
      }
    });
    out_.write(first, count, std::as_bytes(std::span(pixels)).data());
  }
}

}  // namespace tomolith
