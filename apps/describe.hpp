#pragma once

#include "commands.hpp"
#include "tomolith/io/scan.hpp"

namespace tomolith::app {

Result describe_scan(const Scan& scan);
Result describe_devices();

}  // namespace tomolith::app
