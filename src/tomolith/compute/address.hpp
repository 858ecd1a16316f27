#pragma once

#include <cstddef>

#include "tomolith/core/shape.hpp"

namespace tomolith {

/// A place in device memory. The offset is apart because an OpenCL buffer has no pointer arithmetic.
struct Address {
  void* memory = nullptr;
  Index offset = 0;  ///< Bytes.

  void* pointer() const { return static_cast<std::byte*>(memory) + offset; }
};

}  // namespace tomolith
