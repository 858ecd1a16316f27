#pragma once

#include "tomolith/tasks/catalogue/catalogue.hpp"
#include "tomolith/tasks/orbit.hpp"
#include "tomolith/tomo/fbp.hpp"

namespace tomolith::catalogue {

/// Some slices of the projections so far. Views that are still to come are 0, and the result is scaled up to
/// make up for them.
struct Live : FilterOptions {
  std::vector<Range> rows;
  ScannerOptions orbit;
  std::optional<double> pixel_size;
  std::optional<Index> every;

  void declare(Options& options);
  Stage prepare(Inputs in) const;
};

}  // namespace tomolith::catalogue
