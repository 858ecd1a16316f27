#include "align.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/io/output.hpp"
#include "tomolith/tasks/align.hpp"
#include "tomolith/tasks/alignment_file.hpp"

namespace tomolith::app {
namespace {

Result run_align(const Arguments& arguments, Console& console, const ScanOptions& input,
                 const AlignCommandOptions& options) {
  io::require_distinct({arguments.input, input.flats, input.darks, input.angles},
                       {options.aligned_stack, options.tlt});
  const AlignReport report = align(open_scan(arguments.input, input), options, arguments.output, console);
  const Alignment& alignment = report.alignment;
  Result result = written(report, arguments, console);
  result.json.update(Json::parse(to_json(alignment)));
  const auto used = std::ranges::count_if(alignment.views, &ViewAlignment::used);
  double squares = 0;
  for (const ViewAlignment& view : alignment.views)
    squares += std::pow(std::hypot(view.motion.x, view.motion.y), 2);
  result.summary += fmt::format(
      " {} views moved by {:.2f} pixels RMS; center {:.2f}, axis at {:.2f} degrees, quality {:.2f}.", used,
      std::sqrt(squares / static_cast<double>(used)), alignment.center,
      result.json["axis_angle"].get<double>(), alignment.quality);
  return result;
}

}  // namespace

Command align_command() {
  return bind<ScanOptions, AlignCommandOptions>(
      {"align", "Find how each view has moved", "align scan.h5 -o alignment.json",
       "A scan, or a tilt series with its .mdoc or .tlt beside it", "A .json file, or IMOD's .xf"},
      run_align);
}

}  // namespace tomolith::app
