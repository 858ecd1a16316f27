#pragma once

#include "tomolith/io/stack.hpp"
#include "tomolith/linalg/spill.hpp"

namespace tomolith {

/// A reader of the frames that lie one after another in `store`.
std::shared_ptr<const Reader> stored_stack(StackInfo info, std::shared_ptr<const Store> store);

}  // namespace tomolith
