#include "tomolith/tasks/warp.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/core/error.hpp"
#include "tomolith/core/stopwatch.hpp"
#include "tomolith/io/image.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/tasks/pin_file.hpp"

namespace tomolith {
namespace {

constexpr Index solver_bytes_per_node = 200;
constexpr Index drawing_bytes_per_pixel = 32;

void check_names(const io::Path& input, const WarpFileOptions& options, const OutputOptions& output) {
  if (options.pins.empty())
    throw InputError("warp needs --pins FILE, with lines of source_x source_y target_x target_y");
  io::require_distinct({input, options.pins, options.mask, options.rest}, {output.path, options.positions});
  io::require_distinct({options.start}, {output.path});
}

std::vector<std::uint8_t> read_mask(const std::string& path, Shape frame) {
  if (path.empty()) return {};
  const Image image = to_grey(read_image(path));
  if (image.shape != frame) {
    throw InputError(fmt::format("the mask {} is {} x {}, but the image is {} x {}", path, image.shape.y,
                                 image.shape.x, frame.y, frame.x));
  }
  std::vector<std::uint8_t> mask(image.samples.size());
  std::ranges::transform(image.samples, mask.begin(), [](float value) { return value != 0; });
  return mask;
}

/// Checks the pins here, where their lines are known.
std::vector<Pin> read_usable_pins(const WarpFileOptions& options, Shape frame,
                                  std::vector<std::uint8_t> mask) {
  PinFile file = read_pins(options.pins);
  if (options.warp.invert_mask) std::ranges::transform(mask, mask.begin(), std::logical_not());
  for (std::size_t k = 0; k < file.pins.size(); ++k) {
    const std::string objection = objection_to(file.pins[k], frame, mask);
    if (objection.empty()) continue;
    const bool is_masked = objection_to(file.pins[k], frame, {}) != objection;
    const char* hint = options.warp.invert_mask ? "; --invert-mask uses the pixels that are 0"
                                                : "; if 0 marks the object, give --invert-mask";
    throw InputError(fmt::format("the pin on line {} of {}: {}{}", file.lines[k], options.pins, objection,
                                 is_masked ? hint : ""));
  }
  return std::move(file.pins);
}

std::vector<float> read_points(const std::string& path, Shape nodes) {
  if (path.empty()) return {};
  const std::shared_ptr<const Reader> reader = open_stack(path);
  const Shape shape = reader->info().shape;
  if (shape.z < 2 || shape.z > 3 || shape.y != nodes.y || shape.x != nodes.x) {
    throw InputError(
        fmt::format("{} is {}, but the mesh's positions are a frame of x and one of y, each {} x {}", path,
                    to_string(shape), nodes.y, nodes.x));
  }
  const Index count = nodes.frame_size();
  std::vector<float> frames(2 * count);
  reader->read_float(Range{0, 2}.indices(), {0, nodes.y}, {0, nodes.x}, frames.data());
  std::vector<float> points(2 * count);
  for (Index i = 0; i < 2 * count; ++i) points[i] = frames[i % 2 * count + i / 2];
  return points;
}

void write_points(const ArapResult& mesh, Writer& writer) {
  const Index count = mesh.shape.frame_size();
  std::vector<float> frames(3 * count);
  for (Index i = 0; i < 2 * count; ++i) frames[i % 2 * count + i / 2] = mesh.positions[i];
  std::ranges::copy(mesh.angles, &frames[2 * count]);
  writer.write(0, 3, reinterpret_cast<const std::byte*>(frames.data()));
}

void draw_image(const Warp& warp, const Device& device, Image image, const OutputOptions& output) {
  const Array<float> out(device, image.shape);
  warp.draw(to_device(device, image.samples, image.shape), out, {image.shape.z});
  download(out, image.samples.data());
  write_image(output.path, image, output.overwrite);
}

void draw_stack(const Warp& warp, const Device& device, const std::shared_ptr<const Reader>& stack,
                const ResourceOptions& resources, Writer& writer, Monitor& monitor) {
  const Shape shape = stack->info().shape;
  const Index run = resources.piece_size(
      device, shape.z, divide_up(Index{1} << 26, shape.frame_size()), "frame", [&](Index frames) {
        return shape.frame_size() *
               (drawing_bytes_per_pixel + 2 * Graph::items_in_flight * frames * Index{sizeof(float)});
      });
  const auto draw = [&](Ports& ports) {
    while (const Slab* slab = ports.pull()) {
      Slab out(ports.device(), slab->shape);
      warp.draw(slab->floats().on(ports.device()), out.floats());
      ports.push(std::move(out));
    }
  };
  Graph graph;
  const Graph::Node source = graph.add("read", read_frames_task(stack, run));
  graph.add("write", write_task(writer, shape.z), {graph.add("draw", draw, {source})});
  graph.run(device, monitor);
  writer.commit();
}

}  // namespace

void WarpFileOptions::declare(Options& options) {
  options.group("Input");
  options.add("pins", pins, codec::text("FILE"),
              "Lines of source_x source_y target_x target_y, and perhaps a weight");
  options.add("mask", mask, codec::text("FILE"),
              "An image that is non-zero on the pixels to warp (default: all)");
  options.add("rest", rest, codec::text("FILE"),
              "The shape to keep, as --positions writes it (default: the image's)");
  options.add("start", start, codec::text("FILE"), "The --positions of an earlier warp, to go on from");
  options.add("dataset", dataset, codec::text("PATH"), "The array to read in a file of several");
  warp.declare(options);
  options.group("Output");
  options.add("positions", positions, codec::text("FILE"),
              "Also write the mesh as three frames: x, y, and the angle in radians");
  resources.declare(options);
}

WarpFiles::WarpFiles(const WarpFileOptions& options, Shape shape)
    : frame{1, shape.y, shape.x},
      nodes{3, mesh_nodes(shape.y, options.warp.spacing), mesh_nodes(shape.x, options.warp.spacing)},
      mask(read_mask(options.mask, frame)),
      rest(read_points(options.rest, nodes)),
      start(read_points(options.start, nodes)),
      pins(read_usable_pins(options, frame, mask)) {}

WarpReport warp_file(const std::filesystem::path& input, const WarpFileOptions& options,
                     const OutputOptions& output, Monitor& monitor) {
  WarpFileOptions used = validated(options);
  check_names(input, options, output);
  const std::shared_future<Device> opening = options.resources.open();
  const bool may_have_colours = io::extension_of(input) == ".png" && std::filesystem::is_regular_file(input);
  const auto stack = may_have_colours ? nullptr : open_stack(input, options.dataset);
  const bool is_stack = stack && stack->info().shape.z > 1;
  Image image = is_stack ? Image{} : read_image(input, options.dataset);
  const Shape shape = is_stack ? stack->info().shape : image.shape;
  const WarpFiles files(options, shape);
  const Shape frame = files.frame;
  const Shape nodes = files.nodes;

  const auto create = [&](const io::Path& path, Shape size, Metadata metadata) {
    metadata.settings = settings_of("warp", Options(&used));
    return create_stack(path, {size, DataType::float32, metadata}, {.overwrite = output.overwrite});
  };
  const auto positions = options.positions.empty() ? nullptr : create(options.positions, nodes, {});
  const auto frames = is_stack ? create(output.path, shape, stack->info().metadata) : nullptr;
  if (!is_stack && output.path.has_extension()) io::require_vacant(output.path, output.overwrite);

  const Device& device = opening.get();
  options.resources.require(
      device, "warp",
      std::max(nodes.frame_size() * solver_bytes_per_node,
               frame.size() * drawing_bytes_per_pixel + 2 * image.shape.size() * Index{sizeof(float)}));
  const Interruptible scope(monitor);
  const Stopwatch clock;
  PartMonitor solving(monitor, 0, 0.5);
  const Warp warp(device, files.controls(), options.warp, solving);
  const double solved = clock.seconds();
  const ArapResult& mesh = warp.meshes();
  if (positions) write_points(mesh, *positions);
  if (frames) {
    PartMonitor drawing(monitor, 0.5, 1);
    draw_stack(warp, device, stack, options.resources, *frames, drawing);
  } else {
    draw_image(warp, device, std::move(image), output);
  }
  if (positions) positions->commit();
  return {{shape, device.info().name, {{"solve", solved}, {"draw and write", clock.seconds() - solved}}},
          mesh.energies[0],
          mesh.iterations,
          mesh.stop_reason};
}

}  // namespace tomolith
