#pragma once

#include "tomolith/align/warp.hpp"
#include "tomolith/tasks/resources.hpp"
#include "tomolith/tasks/stream.hpp"

namespace tomolith {

struct WarpFileOptions {
  std::string dataset;
  std::string pins;
  std::string mask;
  std::string rest;
  std::string start;
  std::string positions;
  WarpOptions warp;
  ResourceOptions resources;

  void declare(Options& options);
};

struct WarpReport : Report {
  double energy = 0;
  Index iterations = 0;
  StopReason stop_reason = StopReason::converged;
};

/// The controls of the files that `options` name, for frames of `shape`.
struct WarpFiles {
  WarpFiles(const WarpFileOptions& options, Shape shape);
  WarpControls controls() const { return {frame.y, frame.x, {pins}, mask, rest, start}; }

  Shape frame;
  Shape nodes;
  std::vector<std::uint8_t> mask;
  std::vector<float> rest;
  std::vector<float> start;
  std::vector<Pin> pins;
};

/// Warps an image, which keeps its channels and type, or all frames of a stack alike, which become float32.
WarpReport warp_file(const std::filesystem::path& input, const WarpFileOptions& options,
                     const OutputOptions& output, Monitor& monitor = Monitor::silent());

}  // namespace tomolith
