#include "warp.hpp"

#include <fmt/format.h>

#include "tomolith/tasks/warp.hpp"

namespace tomolith::app {
namespace {

Result run_warp(const Arguments& arguments, Console& console, const WarpFileOptions& options) {
  const WarpReport report = warp_file(arguments.input, options, arguments.output, console);
  Result result = written(report, arguments, console);
  result.json["energy"] = report.energy;
  result.json["iterations"] = report.iterations;
  result.json["stop_reason"] = to_string(report.stop_reason);
  result.summary += fmt::format(" Energy {:.7g} after {} iterations ({}).", report.energy, report.iterations,
                                to_string(report.stop_reason));
  return result;
}

}  // namespace

Command warp_command() {
  return bind<WarpFileOptions>({"warp", "Deform an image as rigidly as its pins allow",
                                "warp cat.png --pins pins.txt --mask mask.png -o warped.png",
                                "A grey or colour PNG, or a TIFF, HDF5 or .npy image or stack",
                                "A .png file, or for grey images also .tif, .h5 or .npy"},
                               run_warp);
}

}  // namespace tomolith::app
