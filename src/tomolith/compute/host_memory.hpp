#pragma once

#include <cstddef>
#include <memory>

#include "tomolith/core/shape.hpp"

namespace tomolith {

Index total_host_memory();
/// What can be allocated without swapping, within the limits of this process's control groups.
Index free_host_memory();

/// Aligned for any vector, and in huge pages if it is large. Null if there is no room. Release it with
/// `free`.
void* allocate_host(Index bytes);
/// The same, owned. Throws `MemoryError`.
std::shared_ptr<std::byte> allocate_shared_host(Index bytes);

}  // namespace tomolith
