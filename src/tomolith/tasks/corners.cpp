#include "tomolith/tasks/corners.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/io/picture.hpp"
#include "tomolith/linalg/vector.hpp"

namespace tomolith {
namespace {

/// Enough to keep a GPU busy, and few enough that reading overlaps the search.
constexpr Index piece_pixels = Index{1} << 23;
constexpr Index most_drawn_frames = 16;

/// The usual reason for finding nothing is a threshold in other units than the image.
void explain_emptiness(const Reader& images, const CornerOptions& options, Monitor& monitor) {
  const Shape shape = images.info().shape;
  if (std::min(shape.y, shape.x) < 2 * options.edge + 3) {
    monitor.warn(fmt::format("an image of {} x {} has no room for a corner within an edge of {}", shape.y,
                             shape.x, options.edge));
    return;
  }
  std::vector<float> pixels(shape.frame_size());
  const Index middle = shape.z / 2;
  images.read_float({&middle, 1}, {0, shape.y}, {0, shape.x}, pixels.data());
  std::erase_if(pixels, [](float value) { return !std::isfinite(value); });
  if (pixels.empty()) return;
  const auto [low, high] = std::ranges::minmax(pixels);
  const double span = double{high} - low;
  if (span > 0 && (span < options.threshold || span > 1000 * options.threshold)) {
    monitor.warn(fmt::format(
        "no corners: a threshold of {:g} does not suit values from {:.4g} to {:.4g}; try --threshold {:.2g}",
        options.threshold, low, high, span / 8));
  }
}

void require_output(const OutputOptions& output) {
  const std::string extension = io::extension_of(output.path);
  if (extension != ".csv" && extension != ".png") {
    throw InputError(
        fmt::format("cannot write {}: end its name with .csv for a table of corners, or .png for a picture",
                    output.path.string()));
  }
  const io::Output trial(output.path, 0, output.overwrite);
}

void draw_corners(const Images& images, const CornerReport& report, const OutputOptions& output,
                  Monitor& monitor) {
  const Shape shape = report.shape;
  const Index count = std::min(shape.z, most_drawn_frames);
  if (count < shape.z) monitor.note(fmt::format("the picture shows {} of the {} frames", count, shape.z));
  std::vector<Panel> panels(count);
  bool all_bytes = true;
  for (Index k = 0; k < count; ++k) {
    monitor.check();
    const Index frame = k * (shape.z - 1) / std::max<Index>(count - 1, 1);
    Image image = images.read(frame);
    all_bytes = all_bytes && image.type == DataType::uint8;
    image.samples.resize((image.shape.z < 3 ? 1 : 3) * shape.frame_size());
    const std::vector<Corner>& corners = report.frames[frame];
    panels[k] = {shape.z > 1 ? fmt::format("frame {}: {} corners", frame, corners.size()) : "", shape.y,
                 shape.x, std::move(image.samples)};
    for (const Corner& corner : corners) panels[k].marks.push_back({corner.x, corner.y});
  }
  const auto window = all_bytes ? std::optional(std::array{0.0, 255.0}) : std::nullopt;
  write_picture(output.path, panels, window, output.overwrite, 1);
}

}  // namespace

CornerReport find_corners(const std::shared_ptr<const Reader>& images, const CornerOptions& options,
                          const Device& device, const ResourceOptions& resources, Monitor& monitor) {
  const Shape shape = images->info().shape;
  require_searchable(shape, options);
  const Index run =
      resources.piece_size(device, shape.z, piece_pixels / shape.frame_size(), "image", [&](Index frames) {
        const Shape piece{frames, shape.y, shape.x};
        return Graph::items_in_flight * piece.size() * Index{sizeof(float)} + susan_memory(piece);
      });
  const bool is_real = images->info().type == DataType::float32 || images->info().type == DataType::float64;
  CornerReport report{{shape, device.info().name}};
  Index not_finite = 0;
  const auto search = [&](Ports& ports) {
    while (const Slab* slab = ports.pull()) {
      const View<float> frames = slab->floats().on(ports.device());
      if (is_real) not_finite += count_not_finite(Vector<float>(frames));
      std::ranges::move(susan(frames, options).to_host(), std::back_inserter(report.frames));
      ports.monitor().progress(static_cast<double>(report.frames.size()) / static_cast<double>(shape.z));
    }
  };
  Graph graph;
  graph.add("search", search, {graph.add("read", read_frames_task(images, run))});
  report.timings = graph.run(device, monitor);
  if (not_finite > 0)
    monitor.warn(
        fmt::format("{} values are NaN or infinite, and the pixels near them have no response", not_finite));
  if (std::ranges::all_of(report.frames, &std::vector<Corner>::empty))
    explain_emptiness(*images, options, monitor);
  return report;
}

CornerReport find_corners(const Images& images, const CornerOptions& options,
                          const ResourceOptions& resources, const OutputOptions& output, Monitor& monitor) {
  require_searchable(images.grey->info().shape, options);
  if (!output.path.empty()) require_output(output);
  for (const std::string& note : images.grey->notes()) monitor.note(note);
  CornerReport report = find_corners(images.grey, options, Device::open(resources), resources, monitor);
  if (io::extension_of(output.path) == ".csv")
    io::write_text(output.path, to_csv(report.frames), output.overwrite);
  if (io::extension_of(output.path) == ".png") draw_corners(images, report, output, monitor);
  return report;
}

std::string to_csv(std::span<const std::vector<Corner>> frames) {
  const bool several = frames.size() > 1;
  std::string text = several ? "frame,x,y,score\n" : "x,y,score\n";
  for (std::size_t frame = 0; frame < frames.size(); ++frame) {
    const std::string start = several ? fmt::format("{},", frame) : "";
    for (const Corner& corner : frames[frame])
      fmt::format_to(std::back_inserter(text), "{}{},{},{}\n", start, corner.x, corner.y, corner.score);
  }
  return text;
}

}  // namespace tomolith
