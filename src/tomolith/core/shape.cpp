#include "tomolith/core/shape.hpp"

#include <fmt/format.h>

#include "tomolith/core/error.hpp"

namespace tomolith {

std::string to_string(Shape shape) { return fmt::format("{} x {} x {}", shape.z, shape.y, shape.x); }

void require_shape(const char* what, Shape actual, Shape expected) {
  if (actual != expected) {
    throw InputError(
        fmt::format("the shape of {} is {}, but {} is needed", what, to_string(actual), to_string(expected)));
  }
}

}  // namespace tomolith
