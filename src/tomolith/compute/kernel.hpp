#pragma once

// A kernel as the back ends see it. cmake/Kernels.cmake makes one `KernelCode` of each function that a
// `.kernel` file marks ELEMENT or GROUP.

#include <span>

#include "tomolith/compute/address.hpp"

namespace tomolith {

class Device;

/// A value of `size` bytes or, where `value` is null, a buffer.
struct Argument {
  const void* value = nullptr;
  std::size_t size = 0;
  Address buffer;
};

struct KernelCode {
  const char* name;
  const char* parameters;  ///< As written, from after the site or the local memory; each starts with a comma.
  const char* source;      ///< The whole `.kernel` file.
  /// Runs segments `[first, last)` and returns their sum. Null for a work-group kernel.
  double (*cpu)(Shape, Index first, Index last, const Argument*);
  const void* (*cuda)();
};

struct KernelCall {
  const KernelCode& code;
  Shape shape;  ///< Of the elements or the groups.
  std::span<const Argument> arguments;
  bool sums = false;
  Index local_bytes = 0;

  bool is_group() const { return code.cpu == nullptr; }
  /// The work-groups to start on a GPU.
  Index group_count() const;
};

/// Throws unless memory of `owner` can be used on `user`.
void require_device(const Device& owner, const Device& user);

}  // namespace tomolith
