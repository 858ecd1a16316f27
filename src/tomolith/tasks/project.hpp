#pragma once

#include "tomolith/tasks/orbit.hpp"
#include "tomolith/tasks/resources.hpp"
#include "tomolith/tasks/stream.hpp"
#include "tomolith/tomo/precision.hpp"

namespace tomolith {

struct ProjectOptions {
  std::optional<Index> columns;
  std::optional<Index> rows;
  std::optional<double> voxel_size;
  std::optional<double> pixel_size;
  ScannerOptions orbit;
  Precision precision = Precision::fast;
  ResourceOptions resources;

  void declare(Options& options);
};

/// Writes the line integrals of a volume as a scan.
Report project(const std::shared_ptr<const Reader>& volume, const ProjectOptions& options,
               const OutputOptions& output, Monitor& monitor = Monitor::silent());

}  // namespace tomolith
