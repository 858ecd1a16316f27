#pragma once

#include <string_view>

namespace tomolith {

/// Returns `text`, which may have comments, for a JSON parser. Throws `InputError` if it nests so deep that
/// copying a value would overflow the stack, or has an object so wide that its ordered members would take
/// long.
std::string_view within_json_limits(std::string_view text);

}  // namespace tomolith
