#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tomolith {

/// The one of `names` that takes the fewest edits to reach from `wanted`.
struct Nearest {
  Nearest(std::string_view wanted, std::span<const std::string> names);

  std::string name;
  bool is_close = false;  ///< Enough to be what was meant.
};

}  // namespace tomolith
