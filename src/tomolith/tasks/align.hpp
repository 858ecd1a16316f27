#pragma once

#include "tomolith/align/scan.hpp"
#include "tomolith/tasks/axis.hpp"

namespace tomolith {

/// What aligning takes from a command's options.
struct ScanAlignOptions {
  AlignOptions method;
  SelectionOptions selection;  ///< The part of the raw views that is matched.
  CenterChoice center;
  std::optional<Index> thickness;
  ResourceOptions resources;
};

/// Reads the selected views, binned further if the memory asks for it, and aligns them. The result is for the
/// whole raw views.
Alignment align_scan(const Sinograms& sinograms, const ScanAlignOptions& options, const Device& device,
                     Monitor& monitor = Monitor::silent());

/// Warns of `views`, if there are any: "views 3, 7 ... are left out".
void warn_left_out(const std::vector<Index>& views, const char* reason, Monitor& monitor);

struct AlignCommandOptions : ScanAlignOptions {
  std::string aligned_stack;
  std::string plot;
  std::string xf;
  std::string tlt;

  void declare(Options& options);
};

struct AlignReport : Report {
  Alignment alignment;
};

/// From a scan to an alignment, with the files that are asked for. `output.path` may be empty.
AlignReport align(const Scan& scan, const AlignCommandOptions& options, const OutputOptions& output,
                  Monitor& monitor = Monitor::silent());

}  // namespace tomolith
