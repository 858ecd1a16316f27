#include "tomolith/tasks/recon_page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tomolith/core/error.hpp"
#include "tomolith/core/stopwatch.hpp"
#include "tomolith/core/version.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/io/page.hpp"
#include "tomolith/tasks/corrections.hpp"
#include "tomolith/tasks/cuts.hpp"
#include "tomolith/tasks/scan_files.hpp"
#include "tomolith/tasks/settings.hpp"
#include "tomolith/tasks/transcript.hpp"

namespace tomolith {
namespace {

constexpr Index longest_side = 1024;
constexpr Index histogram_bins = 200;
/// Of the second chart of the centre's scores, in columns.
constexpr double center_reach = 16;
/// Charts are shown small, beside the images.
constexpr int chart_width = 480;

/// Averages squares of pixels, which unlike leaving some out keeps thin rings visible.
Panel reduced(const Panel& panel) {
  const Index side = divide_up(std::max(panel.height, panel.width), longest_side);
  Panel small{"", divide_up(panel.height, side), divide_up(panel.width, side)};
  small.pixels.resize(small.height * small.width);
  const auto length = [&](Index place, Index size) { return std::min(side, size - place / side * side); };
  for (Index y = 0; y < panel.height; ++y) {
    for (Index x = 0; x < panel.width; ++x) {
      small.pixels[y / side * small.width + x / side] +=
          panel.pixels[y * panel.width + x] / (length(y, panel.height) * length(x, panel.width));
    }
  }
  return small;
}

void add_image(io::Page& page, const Panel& panel, std::array<double, 2> window) {
  const Panel small = reduced(panel);
  page.figure(picture_png({&small, 1}, window, longest_side / 2), panel.label);
}

/// Zeros are left out, since they are the mask.
Chart histogram(std::span<const Panel> cuts, std::array<double, 2> window) {
  const double step = 1.2 * (window[1] - window[0]) / histogram_bins;
  const double low = window[0] - 0.1 * (window[1] - window[0]);
  Series counts{"", std::vector<double>(histogram_bins), std::vector<double>(histogram_bins)};
  for (Index bin = 0; bin < histogram_bins; ++bin) counts.x[bin] = low + (bin + 0.5) * step;
  for (const Panel& cut : cuts) {
    for (const float value : cut.pixels) {
      const double place = (value - low) / step;
      if (value != 0 && place >= 0 && place < histogram_bins) ++counts.y[static_cast<Index>(place)];
    }
  }
  return {"Voxels", {counts}, "value"};
}

void add_volume(io::Page& page, const Reader& volume, const Device& cpu) {
  std::vector<Panel> cuts(volume.info().shape.z > 1 ? 3 : 1);
  for (int axis = 0; axis < std::ssize(cuts); ++axis) cuts[axis] = middle_cut(volume, axis, cpu);
  const std::array window = automatic_window(cuts);
  page.heading("Volume");
  page.paragraph(fmt::format("Black is {:.3g} and white {:.3g}, per {}.", window[0], window[1],
                             volume.info().metadata.voxel_size ? "millimetre" : "pixel"));
  for (const Panel& cut : cuts) add_image(page, cut, window);
  page.figure(chart_png(histogram(cuts, window), chart_width), "The histogram of these slices");
}

void add_sinogram(io::Page& page, const Sinograms& sinograms, const Selection& selection, const Device& cpu) {
  const Shape shape = selection.shape();
  const Range row{shape.y / 2, shape.y / 2 + 1};
  const Array<float> samples(cpu, {shape.z, 1, shape.x});
  sinograms.load(selection, {row}, samples, Interruptible::monitor());
  const Panel panel{fmt::format("The sinogram of row {}", selection.raw_rows(row).begin), shape.z, shape.x,
                    to_host(samples)};
  add_image(page, panel, automatic_window({&panel, 1}));
}

/// The search runs again, so that a centre that was given is seen against the data too.
void add_center(io::Page& page, const Sinograms& sinograms, SelectionOptions selection, double used,
                const Device& cpu) {
  selection.rows.reset();
  if (!can_search_center(sinograms, selection)) return;
  const Center found = search_center(sinograms, selection, cpu, Interruptible::monitor());
  const std::string verdict = fmt::format("{:.2f} was used; the search gives {:.2f} with confidence {:.2f}",
                                          used, found.column, found.confidence);
  if (found.scores.empty()) return page.paragraph("Centre: " + verdict + ".");
  const auto [low, high] = std::ranges::minmax(found.scores);
  const auto scores_within = [&](double reach) {
    Series curve{"score"};
    for (std::size_t k = 0; k < found.scores.size(); ++k) {
      if (!(std::abs(found.tried_columns[k] - used) <= reach)) continue;
      curve.x.push_back(found.tried_columns[k]);
      curve.y.push_back(found.scores[k]);
    }
    return chart_png({"Centre", {{"used", {used, used}, {low, high}}, curve}, "column"}, chart_width);
  };
  page.figure(scores_within(INFINITY), "The score of each centre");
  page.figure(scores_within(center_reach), verdict);
}

/// A plan's own views keep the shifts that its geometry takes up.
Sinograms searched_views(const Scan& scan, const ReconOptions& settled) {
  const Sinograms raw = Sinograms(scan, settled.invert, Monitor::silent()).with_setup(settled.setup);
  return with_pixels_corrected(raw, settled.corrections, settled.resources, Interruptible::monitor())
      .aligned_by(*settled.known_alignment);
}

void add_solver(io::Page& page, const Summary& solver) {
  Series curve{"", solver.residuals, solver.residuals};
  std::iota(curve.x.begin(), curve.x.end(), 1.0);
  page.figure(chart_png({"Relative residual", {curve}, "iteration"}, chart_width),
              fmt::format("The solver stopped for: {}", to_string(solver.stop_reason)));
}

std::string page_of(const Scan& scan, const ReconOptions& options, const OutputOptions& output,
                    const ReconReport& report, const Remarks& remarks, double seconds) {
  const Device cpu = Device::cpu(options.resources.threads);
  const std::shared_ptr<const Reader> volume = open_stack(output.path);
  io::Page page(output.path.string());
  page.paragraph(fmt::format("{} voxels from {}, by Tomolith {} on {}.", to_string(report.shape),
                             scan.path.empty() ? "an array" : scan.path.string(), version(), report.device));
  if (!remarks.warnings.empty()) page.list(remarks.warnings, true);
  add_volume(page, *volume, cpu);
  if (report.solver) add_solver(page, *report.solver);

  page.heading("Scan");
  // A daemon keeps its plan, so the views are then shown before any alignment or further correction.
  const Sinograms sinograms =
      report.plan ? report.plan->sinograms : Sinograms(scan, options.invert, Monitor::silent());
  const SelectionOptions& chosen = (report.plan ? report.plan->options : options).selection;
  add_sinogram(page, sinograms, Selection(chosen, sinograms.shape()), cpu);
  add_center(page, report.plan ? searched_views(scan, report.plan->options) : sinograms, chosen,
             report.center, cpu);
  if (!remarks.notes.empty()) {
    page.heading("Assumed");
    page.list(remarks.notes);
  }
  page.heading("Settings");
  page.table(volume->info().metadata.settings);
  page.heading("Times");
  page.paragraph("The steps overlap, so they add up to more than the whole.");
  Settings times{{"whole", fmt::format("{:.2f} s", seconds)}};
  for (const Timing& step : report.timings)
    times.emplace_back(step.name, fmt::format("{:.2f} s", step.seconds));
  page.table(times);
  return page.html();
}

}  // namespace

void PageOptions::declare(Options& options) {
  options.group("Output");
  options.add("report", report, codec::text("FILE"),
              "Also write an HTML page with slices, the centre's scores, warnings, settings and times");
}

ReconReport with_page(const PageOptions& page, const Scan& scan, const ReconOptions& options,
                      const OutputOptions& output, Monitor& monitor,
                      const std::function<ReconReport(Monitor&)>& make) {
  if (page.report.empty() || !options.resources.ranks->is_first()) return make(monitor);
  if (const std::string ending = io::extension_of(page.report); ending != ".html" && ending != ".htm")
    throw InputError(
        fmt::format("--report {}: a report is a web page; end its name with .html", page.report));
  require_apart_from(scan, {output.path, page.report});
  io::Output(page.report, 0, output.overwrite);  // NOLINT(bugprone-unused-raii): it is a trial.

  const Stopwatch clock;
  Transcript transcript(monitor, true);
  ReconReport report = make(transcript);
  const double seconds = clock.seconds();
  PartMonitor finished(monitor, 1, 1);
  Transcript drawing(finished, false);
  const Interruptible scope(drawing);
  io::write_text(page.report, page_of(scan, options, output, report, transcript.remarks(), seconds),
                 output.overwrite);
  return report;
}

}  // namespace tomolith
