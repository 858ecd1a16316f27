#pragma once

#include "bridge.hpp"

namespace tomolith::python {

void bind_corners(nb::module_& module);

}  // namespace tomolith::python
