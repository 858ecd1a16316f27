#include "tomolith/tasks/preview.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "tomolith/core/error.hpp"
#include "tomolith/io/picture.hpp"

namespace tomolith {
namespace {

constexpr Index most_panels = 100;

/// The middles of `count` equal parts of `total`.
std::vector<Index> spread(Index total, Index count) {
  std::vector<Index> places(std::min(count, total));
  for (Index k = 0; k < std::ssize(places); ++k) places[k] = (2 * k + 1) * total / (2 * std::ssize(places));
  return places;
}

/// "A:B:STEP" or "A,B,C"
std::vector<std::string> sweep_values(const std::string& text) {
  const char separator = text.find(':') != std::string::npos ? ':' : ',';
  std::vector<std::string> parts;
  std::istringstream list(text);
  for (std::string part; std::getline(list, part, separator);) parts.push_back(part);
  if (separator == ':' && (parts.size() == 2 || parts.size() == 3)) {
    const double first = codec::real().parse(parts[0]);
    const double step = parts.size() == 3 ? codec::positive().parse(parts[2]) : 1;
    const double count = std::ceil((codec::real().parse(parts[1]) - first) / step - 1e-9);
    parts.clear();
    for (Index k = 0; k < std::min<double>(count, most_panels + 1); ++k)
      parts.push_back(fmt::format("{:.10g}", first + k * step));
  }
  if (parts.empty() || std::ssize(parts) > most_panels)
    throw InputError(fmt::format("--sweep: '{}' must give from 1 to {} values", text, most_panels));
  return parts;
}

/// Each panel's label and options.
std::vector<std::pair<std::string, ReconOptions>> panel_options(const Sinograms& sinograms,
                                                                const PreviewOptions& options,
                                                                Monitor& monitor) {
  const std::size_t equals = options.sweep.find('=');
  if (!options.sweep.empty() && equals == std::string::npos) {
    throw InputError(fmt::format(
        "--sweep: '{}' is not NAME=VALUES, such as center=290:300:0.5 or filter=ramp,hann", options.sweep));
  }
  const std::string name = options.sweep.substr(0, equals);
  const std::vector<std::string> values =
      name.empty() ? std::vector<std::string>{} : sweep_values(options.sweep.substr(equals + 1));
  ReconOptions common = options.recon;
  if (!name.empty()) Options(&common).set(name, values.front());
  common.slab.orientation = Orientation::axis;
  const ReconPlan plan(sinograms, common, monitor);
  common.center = plan.options.center;
  common.known_alignment = plan.options.known_alignment;
  common.setup = plan.options.setup;
  std::vector<std::pair<std::string, ReconOptions>> panels;
  if (plan.frame) common.selection.rows = plan.options.selection.rows, common.roi = plan.options.roi;
  common.roi = common.roi.value_or(std::array<Range, 3>{});
  Range& slices = (*common.roi)[2];
  if (!plan.frame && common.selection.rows) slices = *std::exchange(common.selection.rows, {});
  const Range rows = slices.within(plan.frame ? plan.frame->shape.z : plan.sinograms.shape().y, "rows");
  const Index bin = std::min(common.selection.bin, rows.size());
  for (const Index row : spread(rows.size() / bin, name.empty() ? options.slices : 1)) {
    slices = {rows.begin + row * bin, rows.begin + (row + 1) * bin};
    if (name.empty()) panels.emplace_back(fmt::format("row {}", slices.begin), common);
  }
  for (const std::string& value : values)
    Options(&panels.emplace_back(fmt::format("{} {}", name, value), common).second).set(name, value);
  return panels;
}

std::vector<Panel> reconstruct_panels(const Scan& scan, const PreviewOptions& options, Report& report,
                                      Monitor& monitor) {
  const std::shared_future<Device> device = options.recon.resources.open();
  const auto list = panel_options(Sinograms(scan, options.recon.invert, monitor), options, monitor);
  std::vector<Panel> panels;
  for (const auto& [label, recon] : list) {
    PartMonitor part(monitor, 1.0 * panels.size() / list.size(), 1.0 * (panels.size() + 1) / list.size());
    const ReconPlan plan(Sinograms(scan, recon.invert, part), recon, part);
    const StackInfo info = plan.output();
    std::vector<float> slices(info.shape.size());
    MemoryWriter writer(reinterpret_cast<std::byte*>(slices.data()), info);
    report.device = run_recon(plan, device.get(), writer, part).device;
    const auto middle = slices.begin() + info.shape.z / 2 * info.shape.frame_size();
    panels.push_back({label, info.shape.y, info.shape.x, {middle, middle + info.shape.frame_size()}});
  }
  return panels;
}

std::vector<Panel> read_panels(const Reader& volume, Index count) {
  const Shape shape = volume.info().shape;
  std::vector<Panel> panels;
  for (const Index slice : spread(shape.z, count)) {
    panels.push_back(
        {fmt::format("slice {}", slice), shape.y, shape.x, std::vector<float>(shape.frame_size())});
    volume.read_float({&slice, 1}, {0, shape.y}, {0, shape.x}, panels.back().pixels.data());
  }
  return panels;
}

}  // namespace

void PreviewOptions::declare(Options& options) {
  options.group("Picture");
  options.add("slices", slices, codec::integer(1, most_panels),
              "How many slices to show, spread over the rows");
  options.add("sweep", sweep, codec::text("NAME=A:B:STEP|NAME=A,B,..."),
              "Show the middle row once for each value of an option");
  options.add("range", range, codec::interval(),
              "The values for black and white (default: from percentiles)");
  recon.declare(options);
}

Report preview(const Scan& scan, const PreviewOptions& options, const OutputOptions& output,
               Monitor& monitor) {
  validated(options);
  require_picture_path(output.path, output.overwrite);
  if (!options.recon.solver.checkpoint.empty() || !options.recon.files.plot.empty())
    throw InputError("--checkpoint and --plot belong to recon, not to preview");
  Report report{.device = "cpu"};
  const bool drawn_as_it_is = is_volume(scan.metadata);
  if (drawn_as_it_is && !options.sweep.empty())
    throw InputError("--sweep needs a scan, and this is a volume");
  const std::vector<Panel> panels = drawn_as_it_is ? read_panels(*scan.stack, options.slices)
                                                   : reconstruct_panels(scan, options, report, monitor);
  const auto [black, white] = write_picture(output.path, panels, options.range, output.overwrite);
  if (!options.range) monitor.note(fmt::format("black at {:.3g} and white at {:.3g}", black, white));
  report.shape = {std::ssize(panels), panels.front().height, panels.front().width};
  return report;
}

}  // namespace tomolith
