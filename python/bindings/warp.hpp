#pragma once

#include "bridge.hpp"

namespace tomolith::python {

void bind_warp(nb::module_& module);

}  // namespace tomolith::python
