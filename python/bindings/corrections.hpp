#pragma once

#include "bridge.hpp"

namespace tomolith::python {

void bind_corrections(nb::module_& module);

}  // namespace tomolith::python
