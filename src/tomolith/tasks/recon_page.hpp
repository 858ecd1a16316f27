#pragma once

#include "tomolith/tasks/recon.hpp"

namespace tomolith {

struct PageOptions {
  std::string report;

  void declare(Options& options);
};

/// Calls `make`, which reconstructs `scan` into `output`, and then describes that in one HTML page if the
/// options name one. What would refuse the page comes first.
ReconReport with_page(const PageOptions& page, const Scan& scan, const ReconOptions& options,
                      const OutputOptions& output, Monitor& monitor,
                      const std::function<ReconReport(Monitor&)>& make);

}  // namespace tomolith
