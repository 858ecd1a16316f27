#pragma once

#include "commands.hpp"

namespace tomolith::app {

Command recon_command();

}  // namespace tomolith::app
