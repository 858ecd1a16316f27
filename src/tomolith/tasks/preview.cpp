#include "tomolith/tasks/preview.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "tomolith/core/error.hpp"
#include "tomolith/tasks/cuts.hpp"

namespace tomolith {
namespace {

constexpr Index most_panels = 100;
constexpr Index usual_slices = 3;
/// Upright slices of fewer rows show nothing.
constexpr Index fewest_upright_slices = 16;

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

/// A thin reconstruction, and the plane of it that is shown.
struct Cut {
  std::string label;
  ReconOptions options;
  int axis = 0;  ///< That it lies across.
};

/// What the plan has found, for other parts of its volume. Their slices are in the ROI.
ReconOptions shared_options(const ReconPlan& plan, ReconOptions common) {
  common.center = plan.options.center;
  common.known_alignment = plan.options.known_alignment;
  common.setup = plan.options.setup;
  if (plan.frame) common.selection.rows = plan.options.selection.rows, common.roi = plan.options.roi;
  common.roi = common.roi.value_or(std::array<Range, 3>{});
  Range& slices = (*common.roi)[2];
  if (!plan.frame && common.selection.rows) slices = *std::exchange(common.selection.rows, {});
  slices = slices.within(plan.frame ? plan.frame->shape.z : plan.sinograms.shape().y, "rows");
  return common;
}

std::vector<Cut> level_cuts(const ReconOptions& common, Index count) {
  const Range rows = (*common.roi)[2];
  const Index bin = std::min(common.selection.bin, rows.size());
  std::vector<Cut> cuts;
  for (const Index row : spread(rows.size() / bin, count)) {
    cuts.push_back({fmt::format("row {}", rows.begin + row * bin), common});
    (*cuts.back().options.roi)[2] = {rows.begin + row * bin, rows.begin + (row + 1) * bin};
  }
  return cuts;
}

Cut upright_cut(const ReconPlan& plan, ReconOptions options, int axis) {
  const Grid& grid = plan.layout.grid;
  const double length = axis == 1 ? grid.shape.y * grid.voxel.y : grid.shape.x * grid.voxel.x;
  Range& pixels = (*options.roi)[2 - axis];
  const Index middle =
      pixels.begin + std::llround(length / (plan.frame ? plan.frame->voxel.x : plan.pixel_size())) / 2;
  pixels = {middle, middle + 1};
  return {fmt::format("{} = {}", "zyx"[axis], middle), options, axis};
}

std::vector<Cut> cuts_of(const Sinograms& sinograms, const PreviewOptions& options, Monitor& monitor) {
  const std::size_t equals = options.sweep.find('=');
  if (!options.sweep.empty() && equals == std::string::npos) {
    throw InputError(fmt::format(
        "--sweep: '{}' is not NAME=VALUES, such as center=290:300:0.5 or filter=ramp,hann", options.sweep));
  }
  const std::string name = options.sweep.substr(0, equals);
  const std::vector<std::string> values =
      name.empty() ? std::vector<std::string>{} : sweep_values(options.sweep.substr(equals + 1));
  ReconOptions first = options.recon;
  if (!name.empty()) Options(&first).set(name, values.front());
  first.slab.orientation = Orientation::axis;
  const ReconPlan plan(sinograms, first, monitor);
  const ReconOptions common = shared_options(plan, first);

  const Cut middle = level_cuts(common, 1).front();
  std::vector<Cut> cuts;
  for (const std::string& value : values) {
    cuts.push_back({fmt::format("{} {}", name, value), middle.options});
    Options(&cuts.back().options).set(name, value);
  }
  if (!cuts.empty()) return cuts;
  // An iterative method would solve for all voxels, to show one upright plane.
  if (options.slices || !is_analytic(common.method) || plan.layout.shape().z < fewest_upright_slices)
    return level_cuts(common, options.slices.value_or(usual_slices));
  return {middle, upright_cut(plan, common, 1), upright_cut(plan, common, 2)};
}

std::vector<Panel> reconstruct_panels(const Scan& scan, const PreviewOptions& options, Report& report,
                                      Monitor& monitor) {
  const std::shared_future<Device> device = options.recon.resources.open();
  const std::vector<Cut> cuts = cuts_of(Sinograms(scan, options.recon.invert, monitor), options, monitor);
  std::vector<Panel> panels;
  for (const Cut& cut : cuts) {
    PartMonitor part(monitor, 1.0 * panels.size() / cuts.size(), 1.0 * (panels.size() + 1) / cuts.size());
    const ReconPlan plan(Sinograms(scan, cut.options.invert, part), cut.options, part);
    const StackInfo info = plan.output();
    const auto voxels = std::make_shared<std::vector<float>>(info.shape.size());
    MemoryWriter writer(reinterpret_cast<std::byte*>(voxels->data()), info);
    report.device = run_recon(plan, device.get(), writer, part).device;
    panels.push_back(middle_cut(*memory_stack(info, {voxels, voxels->data()}), cut.axis, Device::cpu(1)));
    panels.back().label = cut.label;
  }
  return panels;
}

std::vector<Panel> read_panels(const Reader& volume, const PreviewOptions& options) {
  const Shape shape = volume.info().shape;
  const Device cpu = Device::cpu(options.recon.resources.threads);
  if (!options.slices && shape.z >= fewest_upright_slices)
    return {middle_cut(volume, 0, cpu), middle_cut(volume, 1, cpu), middle_cut(volume, 2, cpu)};
  std::vector<Panel> panels;
  for (const Index slice : spread(shape.z, options.slices.value_or(usual_slices)))
    panels.push_back(cut_at(volume, 0, slice, cpu));
  return panels;
}

}  // namespace

void PreviewOptions::declare(Options& options) {
  options.group("Picture");
  options.add("slices", slices, codec::integer(1, most_panels),
              "Show this many level slices, reading only their rows (default: three orthogonal ones)");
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
  const Interruptible scope(monitor);
  Report report{.device = "cpu"};
  const bool drawn_as_it_is = is_volume(scan.metadata);
  if (drawn_as_it_is && !options.sweep.empty())
    throw InputError("--sweep needs a scan, and this is a volume");
  const std::vector<Panel> panels =
      drawn_as_it_is ? read_panels(*scan.stack, options) : reconstruct_panels(scan, options, report, monitor);
  const auto [black, white] = write_picture(output.path, panels, options.range, output.overwrite);
  if (!options.range) monitor.note(fmt::format("black at {:.3g} and white at {:.3g}", black, white));
  report.shape = {std::ssize(panels), panels.front().height, panels.front().width};
  return report;
}

}  // namespace tomolith
