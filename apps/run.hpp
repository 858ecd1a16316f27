#pragma once

#include "commands.hpp"

namespace tomolith::app {

Command run_command();
Command tasks_command();
Command serve_command();

}  // namespace tomolith::app
