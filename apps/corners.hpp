#pragma once

#include "commands.hpp"

namespace tomolith::app {

Command corners_command();

}  // namespace tomolith::app
