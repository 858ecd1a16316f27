#include "corners.hpp"

#include <fmt/format.h>

#include "tomolith/tasks/corners.hpp"

namespace tomolith::app {
namespace {

/// Follows the flag that every command has. JSON takes hundreds of bytes a corner, so it is made only on
/// request.
struct JsonOption {
  bool wanted = false;

  void declare(Options& options) {
    options.group("General");
    options.add("json", wanted, codec::flag(), "Print the result as one JSON object, with the corners");
  }
};

Json list_corners(const CornerReport& report) {
  Json list = Json::array();
  for (Index frame = 0; frame < report.shape.z; ++frame) {
    for (const Corner& corner : report.frames[frame]) {
      list.push_back({{"x", corner.x}, {"y", corner.y}, {"score", corner.score}});
      if (report.shape.z > 1) list.back()["frame"] = frame;
    }
  }
  return list;
}

Result run_corners(const Arguments& arguments, Console& console, const DatasetOption& input,
                   const CornerOptions& options, const ResourceOptions& resources, const JsonOption& json) {
  const std::filesystem::path& output = arguments.output.path;
  const CornerReport report = find_corners(open_images(arguments.input, input.dataset), options, resources,
                                           arguments.output, console);
  Result result = written(report, arguments, console);
  if (output.empty()) result.json.erase("output");
  if (json.wanted) {
    result.json["corners"] = list_corners(report);
  } else if (output.empty()) {
    result.text = to_csv(report.frames);
  }
  std::size_t count = 0;
  for (const std::vector<Corner>& frame : report.frames) count += frame.size();
  result.summary = fmt::format("Found {} corner{} in {} on {} in {}{}.", count, count == 1 ? "" : "s",
                               to_string(report.shape), report.device, format_seconds(console.seconds()),
                               output.empty() ? "" : ", and wrote " + output.string());
  return result;
}

}  // namespace

Command corners_command() {
  return bind<DatasetOption, CornerOptions, ResourceOptions, JsonOption>(
      {.name = "corners",
       .purpose = "Find SUSAN corners in an image, or in each of a stack",
       .example = "corners photo.png --max-corners 500 -o corners.csv",
       .input = "A PNG or TIFF in grey or colour, an HDF5 or .npy file, a folder of images, or a pattern in "
                "quotes",
       .output = "A .csv table, or a .png with the corners drawn (default: the table on standard output)",
       .needs_output = false},
      run_corners);
}

}  // namespace tomolith::app
