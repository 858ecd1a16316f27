#include "tomolith/tasks/align.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tomolith/core/error.hpp"
#include "tomolith/core/stopwatch.hpp"
#include "tomolith/io/imod.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/io/picture.hpp"
#include "tomolith/tasks/alignment_file.hpp"
#include "tomolith/tasks/corrections.hpp"
#include "tomolith/tasks/scan_geometry.hpp"
#include "tomolith/tasks/slab.hpp"
#include "tomolith/tomo/angles.hpp"

namespace tomolith {
namespace {

/// Larger scans are binned, since by then each view has a million pixels to fix its two shifts.
constexpr Index most_samples = Index{1} << 30;
constexpr Index smallest_binned_side = 32;

Window window_of(const Selection& selection) {
  return Window::binned(
      {static_cast<double>(selection.columns.begin), static_cast<double>(selection.rows.begin)},
      {static_cast<double>(selection.column_bin), static_cast<double>(selection.row_bin)});
}

/// In the pixels of `selection`.
AlignHints hints_for(const Sinograms& sinograms, const ScanAlignOptions& options,
                     const Selection& selection) {
  const Metadata& metadata = sinograms.scan().metadata;
  AlignHints hints{metadata.axis_angle.value_or(0)};
  const Shape whole = Alignment::turned_by(sinograms.shape(), hints.axis_angle).aligned_shape();
  const Window aligned =
      aligned_window(selection.shape(), window_of(selection), sinograms.shape(), hints.axis_angle);
  const double middle = 0.5 * static_cast<double>(whole.x - 1);
  const double center =
      options.center.column.value_or(options.center.search ? middle : metadata.center.value_or(middle));
  hints.keeps_center = options.center.column.has_value();
  if (hints.keeps_center || center != middle || !shows_center(selection.take(sinograms.angles())))
    hints.center = aligned.map().inverse()({center, 0}).x;
  if (options.thickness || metadata.values == Values::tem)
    hints.thickness = static_cast<double>(options.thickness.value_or(whole.x / 3)) / aligned.scale.x;
  if (!is_plain_beam(metadata)) {
    if (hints.axis_angle != 0)
      throw InputError("in this beam the axis's angle is the detector's roll; give --detector-roll");
    hints.rays = rays_of(metadata, sinograms.shape(), options.center.column)
                     .take_views(selection.views)
                     .crop(selection.rows, selection.columns)
                     .bin(selection.row_bin, selection.column_bin);
    if (!metadata.poses.empty()) hints.center = center_of(*hints.rays);
  }
  return hints;
}

Selection affordable_selection(const Sinograms& sinograms, const ScanAlignOptions& options,
                               const Device& device, Monitor& monitor) {
  SelectionOptions chosen = options.selection;
  for (const Index view : sinograms.dark_views()) chosen.exclude_views.push_back({view, view + 1});
  for (;; chosen.bin *= 2) {
    Selection selection(chosen, sinograms.shape());
    const Shape shape = selection.shape();
    const Index bytes = shape.size() * Index{sizeof(float)} +
                        alignment_memory(device, shape, hints_for(sinograms, options, selection));
    const bool fits = shape.size() <= most_samples && bytes <= options.resources.budget(device);
    if (!fits && shape.x >= 2 * smallest_binned_side) continue;
    options.resources.require(device, "binned copy of the scan", bytes);
    if (chosen.bin > options.selection.bin)
      monitor.note(fmt::format("aligned on views binned by {}", chosen.bin));
    return selection;
  }
}

/// The used views, as line integrals.
std::unique_ptr<Writer> write_aligned(const Sinograms& raw, const Alignment& alignment,
                                      const AlignCommandOptions& options, const Device& device,
                                      bool overwrite, Monitor& monitor) {
  const Sinograms sinograms = raw.aligned_by(alignment);
  Selection selection({}, sinograms.shape());
  std::erase_if(selection.views, [&](Index view) { return !alignment.views[view].used; });
  StackInfo info{selection.shape(), DataType::float32, raw.scan().metadata};
  Metadata& metadata = info.metadata;
  keep_views(metadata, selection.views);
  for (double& angle : metadata.angles) angle += alignment.angle_offset;
  metadata.column_shifts = metadata.row_shifts = {};
  if (metadata.poses.empty()) {
    metadata.center = alignment.center;
  } else {
    metadata.poses =
        rays_of(raw.scan().metadata, raw.shape(), alignment.center).take_views(selection.views).views();
  }
  metadata.axis_angle = 0;
  metadata.values = metadata.values == Values::linear || metadata.values == Values::tem ? Values::linear
                                                                                        : Values::attenuation;
  AlignCommandOptions used = options;
  metadata.settings = settings_of("align", Options(&used));
  std::unique_ptr<Writer> writer = create_stack(options.aligned_stack, info, {.overwrite = overwrite});

  const std::vector<Index> views = selection.views;
  const Index most = std::max<Index>(1, (Index{1} << 26) / info.shape.frame_size());
  const Index count = options.resources.piece_size(device, info.shape.z, most, "view", [&](Index frames) {
    Selection some = selection;
    some.views.resize(frames);
    return sinograms.memory(some, info.shape.y) + some.shape().size() * Index{sizeof(float)};
  });
  for (Index first = 0; first < info.shape.z; first += count) {
    selection.views.assign(views.begin() + first, views.begin() + std::min(first + count, info.shape.z));
    const Array<float> frames(device, selection.shape());
    sinograms.load(selection, std::vector{Range{0, info.shape.y}}, frames, monitor);
    stream_out(frames.as<const std::byte>(), [&](Index done, Index more, const std::byte* host) {
      writer->write(first + done, more, host);
    });
  }
  return writer;
}

io::Path plot_path(const AlignCommandOptions& options, const OutputOptions& output) {
  if (!options.plot.empty()) return options.plot == "none" ? "" : options.plot;
  return output.path.empty() ? "" : io::Path(output.path).replace_extension(".png");
}

/// Throws now what writing would after the work.
void check_outputs(const AlignCommandOptions& options, const OutputOptions& output) {
  const auto require_ending = [](const io::Path& path, std::initializer_list<std::string_view> endings) {
    if (!path.empty() && std::ranges::count(endings, io::extension_of(path)) == 0)
      throw InputError(fmt::format("the name {} must end in {}", path.string(), fmt::join(endings, " or ")));
  };
  io::require_distinct({}, {output.path, options.xf, options.aligned_stack, plot_path(options, output)});
  require_ending(output.path, {".json", ".xf"});
  require_ending(options.xf, {".xf"});
  require_ending(options.tlt, {".tlt"});
  if (options.method.mode == AlignMode::nonrigid && io::extension_of(output.path) == ".xf")
    throw InputError("an .xf holds no warps; write a .json, and the rigid part with --xf");
  for (const io::Path& path : {output.path, io::Path(options.xf), io::Path(options.tlt)}) {
    if (!path.empty()) const io::Output trial(path, 0, output.overwrite);
  }
  if (const io::Path plot = plot_path(options, output); !plot.empty())
    require_picture_path(plot, output.overwrite);
  if (!options.aligned_stack.empty())
    create_stack(options.aligned_stack, {{1, 1, 1}}, {.overwrite = output.overwrite});
}

}  // namespace

void warn_left_out(const std::vector<Index>& views, const char* reason, Monitor& monitor) {
  constexpr std::size_t most_listed = 30;
  if (views.empty()) return;
  monitor.warn(
      fmt::format("left out as {}: view{} {}{}", reason, views.size() > 1 ? "s" : "",
                  fmt::join(std::span(views).first(std::min(views.size(), most_listed)), ", "),
                  views.size() > most_listed ? fmt::format(" and {} more", views.size() - most_listed) : ""));
}

Alignment align_scan(const Sinograms& sinograms, const ScanAlignOptions& options, const Device& device,
                     Monitor& monitor) {
  const std::vector<double>& angles = sinograms.angles();
  const Selection selection = affordable_selection(sinograms, options, device, monitor);
  AlignHints hints = hints_for(sinograms, options, selection);
  // The aligner's own first guess is for parallel rays.
  if (hints.rays && !hints.center && can_search_center(sinograms, options.selection)) {
    const Center found = search_center(
        sinograms.with_setup({.detector_roll = sinograms.scan().metadata.setup.detector_roll.value_or(0)}),
        options.selection, Device::cpu(options.resources.threads), monitor);
    if (found.confidence >= Center::trusted)
      hints.center = window_of(selection).map().inverse()({found.column, 0}).x;
  }
  AlignOptions method = options.method;
  if (method.mesh_spacing)
    method.mesh_spacing = std::max<Index>(4, *method.mesh_spacing / selection.column_bin);
  Alignment part;
  {
    const Array<float> views(device, selection.shape());
    sinograms.load(selection, options.resources, views, monitor);
    part = align_views(views, selection.take(angles), hints, method, monitor);
  }
  device.trim();
  Alignment alignment =
      widened(part, window_of(selection), selection.views, sinograms.shape(), hints.axis_angle);
  alignment.angles = angles;

  std::vector<Index> hopeless = selection.views;
  std::erase_if(hopeless, [&](Index view) { return alignment.views[view].used; });
  warn_left_out(sinograms.dark_views(), "dark", monitor);
  warn_left_out(hopeless, "blank or unlike the others", monitor);
  return alignment;
}

void AlignCommandOptions::declare(Options& options) {
  options.group("Alignment");
  options.add("align", method.mode, align_codec(), "Shifts and the axis, or smooth warps on top of those")
      .aliases = {"mode"};
  method.declare(options);
  declare_thickness(options, thickness);
  declare_center(options, center);
  selection.declare(options);
  options.group("Output");
  options.add("aligned-stack", aligned_stack, codec::text("FILE"),
              "Also write the used views, corrected and aligned");
  options.add("plot", plot, codec::text("FILE"),
              "A PNG of the shifts and scores, or none (default: beside the output)");
  options.add("xf", xf, codec::text("FILE"), "Also write IMOD's transforms");
  options.add("tlt", tlt, codec::text("FILE"),
              "Also write IMOD's angles, with the offset that levels a slab");
  resources.declare(options);
}

AlignReport align(const Scan& scan, const AlignCommandOptions& options, const OutputOptions& output,
                  Monitor& monitor) {
  const Stopwatch clock;
  const std::shared_future<Device> opening = validated(options).resources.open();
  check_outputs(options, output);
  const Sinograms sinograms = screened_views(scan, options.resources, monitor);
  const Device& device = opening.get();
  AlignReport report{{sinograms.shape(), device.info().name},
                     align_scan(sinograms, options, device, monitor)};
  report.timings.push_back({"align", clock.seconds()});

  const Alignment& alignment = report.alignment;
  if (!options.aligned_stack.empty())
    write_aligned(sinograms, alignment, options, device, output.overwrite, monitor)->commit();
  monitor.check();
  if (!options.xf.empty()) write_alignment(options.xf, alignment, output.overwrite);
  if (!options.tlt.empty()) {
    std::vector<double> angles = alignment.angles;
    for (double& angle : angles) angle += alignment.angle_offset;
    write_tilts(options.tlt, angles, output.overwrite);
  }
  if (const io::Path plot = plot_path(options, output); !plot.empty())
    plot_alignment(plot, alignment, output.overwrite);
  if (!output.path.empty()) write_alignment(output.path, alignment, output.overwrite);
  return report;
}

}  // namespace tomolith
