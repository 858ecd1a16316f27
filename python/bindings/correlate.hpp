#pragma once

#include "bridge.hpp"

namespace tomolith::python {

void bind_correlate(nb::module_& module);

}  // namespace tomolith::python
