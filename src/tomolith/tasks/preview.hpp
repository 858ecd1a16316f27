#pragma once

#include "tomolith/tasks/recon.hpp"

namespace tomolith {

struct PreviewOptions {
  ReconOptions recon;
  std::optional<Index> slices;
  std::string sweep;
  std::optional<std::array<double, 2>> range;

  void declare(Options& options);
};

/// Draws three orthogonal slices, some level ones, or one for each value of a swept option, reading only the
/// rows that they need.
/// A stack without angles that `recon` or `simulate` wrote is a volume already, and is drawn as it is.
Report preview(const Scan& scan, const PreviewOptions& options, const OutputOptions& output,
               Monitor& monitor = Monitor::silent());

}  // namespace tomolith
