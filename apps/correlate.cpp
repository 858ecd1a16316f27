#include "correlate.hpp"

#include <fmt/format.h>

#include <numbers>

#include "tomolith/tasks/correlate.hpp"

namespace tomolith::app {
namespace {

template <class T>
Json rows_of(const std::vector<T>& values, Index columns) {
  Json rows = Json::array();
  for (auto row = values.begin(); row != values.end(); row += columns)
    rows.push_back(std::vector(row, row + columns));
  return rows;
}

Result run_correlate(const Arguments& arguments, Console& console, const CorrelateOptions& options) {
  const CorrelateReport report =
      correlate(arguments.input, arguments.data, options, arguments.output, console);
  Result result{{{"device", report.device}}};
  const bool is_table = report.references > 1 || options.best;
  result.json["scores"] = is_table ? rows_of(report.scores, report.columns()) : Json(report.scores);
  if (options.best) result.json["indices"] = rows_of(report.indices, report.columns());
  for (const Match& match : report.matches) {
    result.json["shifts"].push_back({match.motion.x, match.motion.y});
    result.json["angles"].push_back(match.motion.angle * 180 / std::numbers::pi);
    result.json["uncertainties"].push_back(match.uncertainty);
  }
  if (arguments.output.path.empty()) {
    result.text = report.csv();
  } else {
    result.json["output"] = arguments.output.path.string();
  }
  result.summary = fmt::format(
      "{} {} {}{} against {} reference{}, on {} in {}.", options.align ? "Aligned" : "Scored", report.images,
      options.volumes ? "volume" : "image", report.images == 1 ? "" : "s", report.references,
      report.references == 1 ? "" : "s", report.device, format_seconds(console.seconds()));
  return result;
}

}  // namespace

Command correlate_command() {
  return bind<CorrelateOptions>({"correlate", "Score or align a stack of images against a reference",
                                 "correlate reference.tif stack.tif --align --average mean.tif",
                                 "The reference image, or a stack of them",
                                 "The table, as .csv, .npy, .tif or .h5 (default: CSV on standard output)",
                                 "The images: a file, a folder, or a pattern in quotes", false},
                                run_correlate);
}

}  // namespace tomolith::app
