#pragma once

#include "tomolith/tasks/orbit.hpp"
#include "tomolith/tasks/resources.hpp"
#include "tomolith/tasks/stream.hpp"
#include "tomolith/tomo/phantom.hpp"

namespace tomolith {

struct SimulateOptions {
  PhantomKind phantom = PhantomKind::shepp_logan;
  std::optional<double> radius;
  Index columns = 256;
  Index rows = 32;
  std::optional<double> pixel_size;
  ScannerOptions orbit;
  std::optional<Values> values;
  std::optional<double> photons;
  double stripes = 0;
  double shifts = 0;
  Index seed = 0;
  std::string truth;
  ResourceOptions resources;

  void declare(Options& options);
};

struct SimulateReport : Report {
  double center = 0;
  std::vector<std::array<double, 2>>
      shifts;  ///< Of each view's content, as `(x, y)` pixels. Empty if there are none.
};

/// Writes a scan of exact line integrals through a phantom, and on request the phantom as `recon` should find
/// it.
SimulateReport simulate(const SimulateOptions& options, const OutputOptions& output,
                        Monitor& monitor = Monitor::silent());

}  // namespace tomolith
