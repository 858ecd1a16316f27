#include "tomolith/core/version.hpp"

namespace tomolith {

std::string_view version() { return TOMOLITH_VERSION; }

}  // namespace tomolith
