#include "tomolith/align/corners.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "tomolith/align/corners/search.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/core/monitor.hpp"

namespace tomolith {
namespace {

using corners::Susan;

constexpr Index longest_side = 65536;  ///< A key has 32 bits for the place.
constexpr Index largest_radius = 9;
/// A longer batch is searched in parts, which bounds the workspace and the frame's bits in a key.
constexpr Index most_tiles = 32768;

static_assert(sizeof(Corner) == 3 * sizeof(int));

void require_valid(Shape images, const SusanOptions& options) {
  if (options.radius > options.edge) {
    throw InputError(
        fmt::format("the radius {0} is above the edge {1}; give --edge {0} or more, or a smaller --radius",
                    options.radius, options.edge));
  }
  if (std::max(images.y, images.x) > longest_side) {
    throw InputError(fmt::format("an image of {} x {} is too large for corners; crop it to {} pixels a side",
                                 images.y, images.x, longest_side));
  }
}

Susan constants_of(Shape images, const SusanOptions& options) {
  const auto bits = [](Index size) {
    return static_cast<int>(std::bit_width(static_cast<unsigned>(size - 1)));
  };
  return {.width = static_cast<int>(images.x),
          .height = static_cast<int>(images.y),
          .radius = static_cast<int>(options.radius),
          .edge = static_cast<int>(options.edge),
          .scale = static_cast<float>(std::pow(std::numbers::log2e, 1.0 / 6) / options.threshold),
          .slope = static_cast<float>(1 / (0.6 * options.threshold)),
          .enough = static_cast<float>((options.geometric_threshold - 1) / 0.95),
          .limit = static_cast<int>(std::lround(options.geometric_threshold * double{dialect::susan_unit})),
          .x_bits = bits(images.x),
          .y_bits = bits(images.y)};
}

Index cap_of(Shape images, const CornerOptions& options) {
  const double share = options.max_fraction * static_cast<double>(images.frame_size());
  return options.max_corners.value_or(std::max<Index>(1, static_cast<Index>(share)));
}

/// The first `most` of each frame.
Corners unpack(const corners::Peaks& peaks, const Susan& susan, Index most) {
  const Device& device = peaks.keys.device();
  std::vector<int> starts(peaks.starts.size());
  for (std::size_t k = 1; k < starts.size(); ++k)
    starts[k] = starts[k - 1] + std::min<Index>(peaks.starts[k] - peaks.starts[k - 1], most);
  const bool is_capped = starts != peaks.starts;
  const Array<int> capped = is_capped ? to_device(device, starts) : Array<int>();
  Corners found{Array<Corner>(device, {1, 1, starts.back()}), {starts.begin(), starts.end()}};
  launch(device, kernels::susan_unpack, peaks.keys.shape(), peaks.keys, peaks.starts.back(), susan,
         peaks.starts_on_device, is_capped ? capped : peaks.starts_on_device, found.list.as<int>());
  return found;
}

/// Each choice depends on those before it, so this is work for the host.
Corners spread_out(const Corners& all, Shape images, double distance, Index most) {
  const Device& device = all.list.device();
  std::vector<std::vector<Corner>> frames = all.to_host();
  device.parallel_for(images.z,
                      [&](Index k) { frames[k] = corners::spread_out(frames[k], images, distance, most); });
  return Corners::from_host(device, frames);
}

Corners search(const View<const float>& images, const CornerOptions& options) {
  const Shape shape = images.shape();
  const Susan susan = constants_of(shape, options);
  // No two corners touch, so cells and distances up to 2 choose nothing.
  const std::optional<int> cell = options.cell > 2 ? std::optional<int>(*options.cell) : std::nullopt;
  const bool on_cpu = images.device().kind() == DeviceKind::cpu;
  const corners::Peaks peaks = (on_cpu ? corners::search_rows : corners::search_tiles)(images, susan, cell);
  const Index most = cap_of(shape, options);
  if (options.min_distance <= 2) return unpack(peaks, susan, most);
  return spread_out(unpack(peaks, susan, shape.frame_size()), shape, options.min_distance, most);
}

Corners joined(std::vector<Corners> parts) {
  if (parts.size() == 1) return std::move(parts.front());
  Index total = 0;
  for (const Corners& part : parts) total += part.list.size();
  Corners all{Array<Corner>(parts.front().list.device(), {1, 1, total}), {0}};
  for (const Corners& part : parts) {
    const Index first = all.starts.back();
    copy<Corner>(part.list, all.list.part(first, part.list.shape()));
    for (const Index end : std::span(part.starts).subspan(1)) all.starts.push_back(first + end);
  }
  return all;
}

}  // namespace

void SusanOptions::declare(Options& options) {
  options.group("Corners");
  options.add("radius", radius, codec::integer(1, largest_radius),
              "A pixel is compared with those closer than this; 3 gives a square of 5 x 5");
  options.add("threshold", threshold, codec::real(1e-30, 1e30),
              "The difference in value, in the image's own units, at which two pixels stop being alike");
  options.add("geometric-threshold", geometric_threshold, codec::positive(256),
              "A corner is like fewer pixels than this, itself included; the default suits a radius of 3");
  options.add("edge", edge, codec::integer(1, longest_side),
              "The pixels at each side that have no response; at least the radius");
}

void CornerOptions::declare(Options& options) {
  SusanOptions::declare(options);
  options.add("cell", cell, codec::integer(1, longest_side),
              "Keep only the strongest corner in each square of this many pixels a side");
  options
      .add("min-distance", min_distance, codec::real(0, 2 * longest_side),
           "Drop each corner that is closer than this, in pixels, to a stronger one that is kept")
      .aliases = {"spacing"};
  options.add("max-corners", max_corners, codec::integer(1),
              "Keep this many of each image, the strongest (default: by --max-fraction)");
  options.add("max-fraction", max_fraction, codec::positive(1), "The same, as a share of the image's pixels");
}

std::vector<std::vector<Corner>> Corners::to_host() const {
  std::vector<std::vector<Corner>> frames(starts.size() - 1);
  for (std::size_t k = 0; k < frames.size(); ++k) frames[k].reserve(starts[k + 1] - starts[k]);
  // Through pinned memory, since a plain download takes longer than the search.
  constexpr Index piece = (Index{2} << 20) / sizeof(Corner);
  std::size_t frame = 0;
  for (Index first = 0; first < list.size(); first += piece) {
    const Index end = std::min(first + piece, list.size());
    stream_out(list.part(first, {1, 1, end - first}).as<const std::byte>(), [&](Index, Index,
                                                                                const std::byte* bytes) {
      const auto* corners = reinterpret_cast<const Corner*>(bytes);
      for (Index next = first; next < end;) {
        while (starts[frame + 1] <= next) ++frame;
        const Index stop = std::min(starts[frame + 1], end);
        frames[frame].insert(frames[frame].end(), corners + (next - first), corners + (stop - first));
        next = stop;
      }
    });
  }
  return frames;
}

Corners Corners::from_host(const Device& device, std::span<const std::vector<Corner>> frames) {
  std::vector<Corner> all;
  std::vector<Index> starts(frames.size() + 1);
  for (std::size_t k = 0; k < frames.size(); ++k) {
    all.insert(all.end(), frames[k].begin(), frames[k].end());
    starts[k + 1] = std::ssize(all);
  }
  return {to_device(device, all), std::move(starts)};
}

void require_searchable(Shape images, const CornerOptions& options) {
  require_valid(images, validated(options));
}

Index susan_memory(Shape images) {
  // At worst every fourth pixel is a peak. It is in a tile's list, a cell's list, two of a sort, and two
  // results.
  const Index keys = images.z * divide_up(images.y, dialect::susan_step_y) *
                     divide_up(images.x, dialect::susan_step_x) * dialect::susan_list_size;
  return keys * Index{4 * sizeof(Index) + 2 * sizeof(Corner)};
}

Corners susan(const View<const float>& images, const CornerOptions& options) {
  const Shape shape = images.shape();
  require_searchable(shape, options);
  if (shape.z == 0 || std::min(shape.y, shape.x) < 2 * options.edge + 3)
    return {Array<Corner>(images.device(), {1, 1, 0}), std::vector<Index>(shape.z + 1)};
  const Susan constants = constants_of(shape, options);
  const Index run = std::clamp(most_tiles / corners::tiles_of(shape, options.edge).frame_size(), Index{1},
                               Index{1} << (32 - constants.x_bits - constants.y_bits));
  std::vector<Corners> parts;
  parts.reserve(divide_up(shape.z, run));
  for (Index first = 0; first < shape.z; first += run) {
    Interruptible::monitor().check();
    parts.push_back(search(images.frames(first, std::min(run, shape.z - first)), options));
  }
  return joined(std::move(parts));
}

void susan_response(const View<const float>& images, const View<float>& response,
                    const SusanOptions& options) {
  require_valid(images.shape(), validated(options));
  require_shape("the response", response.shape(), images.shape());
  if (images.size() == 0) return;
  require_device(response.device(), images.device());
  const Address in = images.address();
  const Address out = response.address();
  if (in.memory == out.memory && std::abs(in.offset - out.offset) < images.bytes())
    throw InputError("the response overlaps the images; give it memory of its own");
  const bool on_cpu = images.device().kind() == DeviceKind::cpu;
  (on_cpu ? corners::respond_in_rows : corners::respond_in_tiles)(
      images, constants_of(images.shape(), options), response);
}

}  // namespace tomolith
