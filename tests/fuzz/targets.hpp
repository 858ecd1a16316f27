#pragma once

#include <map>
#include <string>
#include <string_view>

namespace tomolith::fuzz {

/// Takes any bytes. It may throw an `Error`, and nothing else.
using Target = void (*)(std::string_view bytes);

/// By the names of their folders in seeds/.
const std::map<std::string, Target>& targets();

}  // namespace tomolith::fuzz
