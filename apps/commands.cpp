#include "commands.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numbers>

#include "align.hpp"
#include "corners.hpp"
#include "correlate.hpp"
#include "describe.hpp"
#include "recon.hpp"
#include "run.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/tasks/convert.hpp"
#include "tomolith/tasks/corrections.hpp"
#include "tomolith/tasks/preview.hpp"
#include "tomolith/tasks/project.hpp"
#include "tomolith/tasks/simulate.hpp"
#include "tomolith/tasks/ultrasound.hpp"
#include "warp.hpp"

namespace tomolith::app {
namespace {

Result solved(const SolveReport& report, const Arguments& arguments, const Console& console) {
  Result result = written(report, arguments, console);
  add_summary(result, report.solver);
  return result;
}

Result run_info(const Arguments& arguments, Console&, const ScanOptions& input, const InfoOptions& options) {
  io::require_distinct({arguments.input, input.geometry}, {options.plot, options.save_geometry});
  return describe_scan(open_scan(arguments.input, input), options, arguments.output.overwrite);
}

Result run_center(const Arguments& arguments, Console& console, const ScanOptions& input,
                  const SelectionOptions& selection, const ResourceOptions& resources) {
  const Sinograms sinograms = screened_views(open_scan(arguments.input, input), resources, console);
  const Center center = report_center(sinograms, selection, Device::cpu(resources.threads), console);
  if (center.confidence < Center::trusted)
    console.warn(
        "the confidence is low; compare some centers with `tomolith preview --sweep center=A:B:STEP`");
  Result result{{{"center", center.column}, {"confidence", center.confidence}},
                fmt::format("center {:.2f}, confidence {:.2f}\n", center.column, center.confidence)};
  if (center.roll) {
    result.json["detector_roll"] = *center.roll * 180 / std::numbers::pi;
    result.text += fmt::format("detector roll {:.3f} degrees\n", *center.roll * 180 / std::numbers::pi);
  }
  if (center.is_reversed) result.json["reverse"] = *center.is_reversed;
  return result;
}

Result run_simulate(const Arguments& arguments, Console& console, const SimulateOptions& options) {
  const SimulateReport report = simulate(options, arguments.output, console);
  Result result = written(report, arguments, console);
  result.json["center"] = report.center;
  result.json["shifts"] = report.shifts;
  return result;
}

Result run_project(const Arguments& arguments, Console& console, const DatasetOption& input,
                   const ProjectOptions& options) {
  return written(project(open_stack(arguments.input, input.dataset), options, arguments.output, console),
                 arguments, console);
}

Result run_solve(const Arguments& arguments, Console& console, SolveOptions options) {
  options.resources.join(*arguments.ranks);
  return solved(solve(arguments.input, arguments.data, options, arguments.output, console), arguments,
                console);
}

Result run_ultrasound(const Arguments& arguments, Console& console, const DatasetOption& input,
                      const UltrasoundOptions& options) {
  return solved(
      reconstruct_paths(io::read_paths(arguments.input, input.dataset), options, arguments.output, console),
      arguments, console);
}

Result run_preview(const Arguments& arguments, Console& console, const ScanOptions& input,
                   const PreviewOptions& options) {
  return written(preview(open_scan(arguments.input, input), options, arguments.output, console), arguments,
                 console);
}

Result run_convert(const Arguments& arguments, Console& console, const ScanOptions& input,
                   const SelectionOptions& selection, const EncodingOptions& encoding,
                   const ResourceOptions& resources) {
  const OutputOptions output{arguments.output.path, arguments.output.overwrite, encoding};
  return written(convert(open_scan(arguments.input, input), selection, resources, output, console), arguments,
                 console);
}

Command on_ranks(Command command) {
  command.joins_ranks = true;
  return command;
}

}  // namespace

std::string where_and_when(const Report& report, const Console& console) {
  std::vector<std::string> parts;
  parts.reserve(report.timings.size());
  for (const Timing& timing : report.timings)
    parts.push_back(fmt::format("{} {}", timing.name, format_seconds(timing.seconds)));
  return fmt::format("on {} in {}{}.", report.device, format_seconds(console.seconds()),
                     parts.empty() ? "" : fmt::format(" ({})", fmt::join(parts, ", ")));
}

Result written(const Report& report, const Arguments& arguments, const Console& console) {
  Result result{{{"output", arguments.output.path.string()},
                 {"shape", {report.shape.z, report.shape.y, report.shape.x}},
                 {"device", report.device}}};
  for (const Timing& timing : report.timings) result.json["timings"][timing.name] = timing.seconds;
  if (report.scaling)
    result.json.update({{"range", report.scaling->range}, {"clipped", report.scaling->clipped}});
  result.summary = fmt::format("Wrote {}, {}, {}", arguments.output.path.string(), to_string(report.shape),
                               where_and_when(report, console));
  return result;
}

void add_summary(Result& result, const Summary& solver) {
  result.json["iterations"] = solver.residuals.size();
  result.json["residual"] = solver.residuals.back();
  result.json["residuals"] = solver.residuals;
  if (!solver.errors.empty()) result.json["errors"] = solver.errors;
  result.json["stop_reason"] = to_string(solver.stop_reason);
  result.summary += fmt::format(" Residual {:.3g} after {} iterations ({}).", solver.residuals.back(),
                                solver.residuals.size(), to_string(solver.stop_reason));
}

std::vector<Command> commands() {
  return {
      on_ranks(recon_command()),
      bind<ScanOptions, InfoOptions>(
          {"info", "Show what a file holds, and where each fact comes from", "info scan.h5", any_scan},
          run_info),
      bind<ScanOptions, SelectionOptions, ResourceOptions>(
          {"center", "Find the rotation axis", "center scan.h5 --rows 100:108", any_scan}, run_center),
      align_command(),
      correlate_command(),
      corners_command(),
      warp_command(),
      run_command(),
      tasks_command(),
      serve_command(),
      bind<ScanOptions, PreviewOptions>(
          {"preview", "Draw three slices, or one for each value of an option",
           "preview scan.h5 -o sweep.png --sweep center=290:302:2", any_scan, "A .png file"},
          run_preview),
      bind<SimulateOptions>({"simulate", "Make a scan of an analytic phantom",
                             "simulate -o scan.h5 --photons 5000 --truth truth.tif", nullptr, any_stack},
                            run_simulate),
      bind<DatasetOption, ProjectOptions>({"project", "Project a volume into a scan",
                                           "project volume.tif -o scan.h5 --views 180", any_scan, any_stack},
                                          run_project),
      bind<ScanOptions, SelectionOptions, EncodingOptions, ResourceOptions>(
          {"convert", "Copy a stack into another format",
           "convert images/ --flats flat.tif --arc 180 -o scan.h5", any_scan, any_stack},
          run_convert),
      on_ranks(bind<SolveOptions>({"solve", "Run an iterative method on your own matrix",
                                   "solve matrix.mtx data.txt --shape 8,8 -o image.tif",
                                   "The matrix: Matrix Market, SciPy's .npz, .mat or a dense .npy", any_stack,
                                   "One value for each row: text, .npy, .npz, .mat or .mtx"},
                                  run_solve)),
      bind<DatasetOption, UltrasoundOptions>(
          {"ultrasound", "Reconstruct sound speed or attenuation from straight paths",
           "ultrasound paths.csv --length-unit 1mm --shape 32,32 -o speed.tif",
           "Rows of emitter x y z, receiver x y z and a value; z may be left out", any_stack},
          run_ultrasound),
      bind<>({"devices", "List what can compute here, and why a GPU cannot", "devices"},
             [](const Arguments&, Console&) { return describe_devices(); }),
  };
}

}  // namespace tomolith::app
