#pragma once

#include <string_view>

namespace tomolith {

std::string_view version();

}  // namespace tomolith
