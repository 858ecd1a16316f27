#include "tomolith/core/data_type.hpp"

#include <array>

namespace tomolith {

std::string_view to_string(DataType type) {
  constexpr std::array names{"uint8", "int8",   "uint16", "int16",   "uint32",
                             "int32", "uint64", "int64",  "float32", "float64"};
  return names.at(static_cast<std::size_t>(type));
}

}  // namespace tomolith
