#pragma once

#include "commands.hpp"
#include "tomolith/io/scan.hpp"

namespace tomolith::app {

struct InfoOptions {
  std::string plot;
  std::string save_geometry;

  void declare(Options& options);
};

Result describe_scan(const Scan& scan, const InfoOptions& options, bool overwrite);
Result describe_devices();

}  // namespace tomolith::app
