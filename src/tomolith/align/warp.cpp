#include "tomolith/align/warp.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/align/arap/pieces.hpp"
#include "tomolith/align/warp.kernel.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

using dialect::WarpBox, dialect::WarpPoint, dialect::WarpSource, dialect::WarpSteps, dialect::WarpTree;

constexpr Index longest_side = Index{1} << 15;
constexpr Index pixels_at_once = Index{1} << 24;

/// How many warps the controls describe.
Index count_of(const WarpControls& controls, Index spacing) {
  const Index pixels = controls.rows * controls.columns;
  const Index coordinates = 2 * mesh_nodes(controls.rows, spacing) * mesh_nodes(controls.columns, spacing);
  const Index count =
      std::max({Index{1}, std::ssize(controls.pins), std::ssize(controls.mask) / pixels,
                std::ssize(controls.rest) / coordinates, std::ssize(controls.start) / coordinates});
  if (controls.pins.size() > 1 && std::ssize(controls.pins) != count)
    throw InputError(fmt::format("there are {} lists of pins for {} warps", controls.pins.size(), count));
  arap::require_parts("mask", controls.mask.size(), pixels, count);
  return count;
}

/// The nodes that have a share in a pixel of the masks.
std::vector<std::uint8_t> node_masks(std::span<const std::uint8_t> masks, Shape frame, Index spacing) {
  const Shape nodes{std::ssize(masks) / frame.size(), mesh_nodes(frame.y, spacing),
                    mesh_nodes(frame.x, spacing)};
  std::vector<std::uint8_t> active(nodes.size());
  for (Index line = 0; line < nodes.z * frame.y; ++line) {
    const Index y = line % frame.y;
    for (Index column = 0; column < nodes.x; ++column) {
      const Index begin = std::max<Index>((column - 1) * spacing + 1, 0);
      const Index end = std::min((column + 1) * spacing, frame.x);
      if (std::ranges::none_of(masks.subspan(line * frame.x + begin, end - begin), std::identity())) continue;
      for (const Index row : {y / spacing, divide_up(y, spacing)})
        active[(line / frame.y * nodes.y + row) * nodes.x + column] = 1;
    }
  }
  return active;
}

WarpTree tree_over(Shape frame) {
  WarpTree tree{};
  for (Index side = dialect::warp_leaf; tree.levels == 0 || tree.boxes - tree.first[tree.levels - 1] > 1;
       side *= 2) {
    const int level = tree.levels++;
    tree.first[level] = tree.boxes;
    tree.rows[level] = static_cast<int>(divide_up(frame.y - 1, side));
    tree.columns[level] = static_cast<int>(divide_up(frame.x - 1, side));
    tree.boxes += tree.rows[level] * tree.columns[level];
  }
  return tree;
}

/// For each pixel of the output, the place in the image that `points` take there.
Array<WarpSource> find_sources(const View<const WarpPoint>& points) {
  const Device& device = points.device();
  const Shape shape = points.shape();
  const WarpTree levels = tree_over(shape);
  const Array<WarpTree> tree = to_device(device, std::vector{levels});
  const Array<WarpBox> boxes(device, {shape.z, 1, levels.boxes});
  for (int level = 0; level < levels.levels; ++level) {
    launch(device, kernels::warp_bound, {shape.z, levels.rows[level], levels.columns[level]}, points, shape,
           tree, level, boxes);
  }
  // Large tiles repeat less of the walk, and small ones give a GPU enough threads.
  const int side = device.kind() == DeviceKind::cpu ? 16 : 4;
  Array<WarpSource> sources(device, shape);
  launch(device, kernels::warp_locate, {shape.z, divide_up(shape.y, side), divide_up(shape.x, side)}, side,
         points, shape, tree, boxes, sources);
  return sources;
}

}  // namespace

void WarpOptions::declare(Options& options) {
  options.group("Warp");
  options.add("invert-mask", invert_mask, codec::flag(), "Warp the pixels where the mask is 0");
  options.add("spacing", spacing, codec::integer(1, longest_side),
              "Pixels from a node of the mesh to the next");
  options.add("fill", fill, codec::real(-1e38, 1e38), "The value, in every channel, where nothing is drawn");
  ArapOptions::declare(options);
}

Warp::Warp(const Device& device, WarpControls controls, const WarpOptions& options, Monitor& monitor)
    : frame_{1, controls.rows, controls.columns},
      spacing_(validated(options).spacing),
      fill_(static_cast<float>(options.fill)) {
  if (std::min(frame_.y, frame_.x) < 2 || std::max(frame_.y, frame_.x) > longest_side) {
    throw InputError(fmt::format("an image to warp has sides of 2 to {} pixels, not {} x {}", longest_side,
                                 frame_.y, frame_.x));
  }
  if (options.invert_mask && controls.mask.empty()) throw InputError("there is no mask to invert");
  const Index count = count_of(controls, spacing_);
  mask_.resize(controls.mask.size());
  std::ranges::transform(controls.mask, mask_.begin(), [invert = options.invert_mask](std::uint8_t value) {
    return (value != 0) != invert;
  });
  controls.pins.resize(count, controls.pins.empty() ? std::vector<Pin>() : controls.pins.front());
  for (Index image = 0; image < count; ++image) {
    const auto mask = arap::part_for<std::uint8_t>(image, mask_, frame_.size());
    const std::string of_image = count > 1 ? fmt::format(" of image {}", image) : "";
    for (Index k = 0; const Pin& pin : controls.pins[image]) {
      if (const std::string objection = objection_to(pin, frame_, mask); !objection.empty())
        throw InputError(fmt::format("pin {}{}: {}", k, of_image, objection));
      ++k;
    }
    if (!mask.empty() && std::ranges::none_of(mask, std::identity()))
      throw InputError(fmt::format("the mask{} leaves no pixel to warp", of_image));
  }
  const std::vector<std::uint8_t> coarse =
      spacing_ > 1 ? node_masks(mask_, frame_, spacing_) : std::vector<std::uint8_t>();
  meshes_ =
      solve_arap(device,
                 {mesh_nodes(frame_.y, spacing_), mesh_nodes(frame_.x, spacing_), spacing_,
                  std::move(controls.pins), spacing_ > 1 ? coarse : mask_, controls.rest, controls.start},
                 options, monitor);
  if (meshes_.stop_reason == StopReason::iteration_limit && !options.iterations)
    monitor.warn(fmt::format("the warp has not settled after {} iterations; allow more", meshes_.iterations));
}

void Warp::draw(const View<const float>& images, const View<float>& out, Channels channels) const {
  if (channels.count < 1 || channels.count > longest_side)
    throw InputError(fmt::format("an image has 1 to {} channels, not {}", longest_side, channels.count));
  const Device& device = out.device();
  const Index pixels = frame_.size();
  const Index values = pixels * channels.count;
  const auto shape_of = [&](Index count) {
    return channels.interleaved ? Shape{count, frame_.y, frame_.x * channels.count}
                                : Shape{count * channels.count, frame_.y, frame_.x};
  };
  const Shape nodes = meshes_.shape;
  const Index count = nodes.z > 1 ? nodes.z : images.size() / values;
  const bool is_shared = images.size() == values;
  require_shape("the images", images.shape(), shape_of(is_shared ? 1 : count));
  require_shape("the warped images", out.shape(), shape_of(count));
  const WarpSteps to{values, channels.interleaved ? 1 : pixels, channels.interleaved ? channels.count : 1};
  const WarpSteps from{is_shared ? 0 : values, to.channel, to.pixel};

  for (Index first = 0, taken = 0; first < nodes.z; first += taken) {
    Interruptible::monitor().check();
    taken = std::min(divide_up(pixels_at_once, pixels), nodes.z - first);
    const Array<WarpPoint> moved(device, {taken, nodes.y, nodes.x});
    upload(&meshes_.positions[2 * first * nodes.frame_size()], moved.as<float>());
    const Shape masks{std::min(std::ssize(mask_) / pixels, taken), frame_.y, frame_.x};
    const Array<std::uint8_t> mask(device, masks);
    upload(arap::part_for<std::uint8_t>(first, mask_, pixels).data(), mask);
    const Array<WarpPoint> points(device, {taken, frame_.y, frame_.x});
    launch(device, kernels::warp_place, points.shape(), moved, nodes, static_cast<int>(spacing_), mask, masks,
           points);
    const Index painted = nodes.z > 1 ? taken : count;
    launch(device, kernels::warp_paint, {painted, frame_.y, frame_.x}, find_sources(points),
           nodes.z > 1 ? pixels : 0, static_cast<int>(frame_.x), static_cast<int>(channels.count),
           images.part(first * from.image, shape_of(is_shared ? 1 : painted)), from, fill_,
           out.part(first * values, shape_of(painted)), to);
  }
}

}  // namespace tomolith
