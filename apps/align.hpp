#pragma once

#include "commands.hpp"

namespace tomolith::app {

Command align_command();

}  // namespace tomolith::app
