#pragma once

#include "commands.hpp"

namespace tomolith::app {

Command warp_command();

}  // namespace tomolith::app
