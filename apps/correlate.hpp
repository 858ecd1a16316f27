#pragma once

#include "commands.hpp"

namespace tomolith::app {

Command correlate_command();

}  // namespace tomolith::app
