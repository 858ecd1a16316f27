#pragma once

#include <array>
#include <type_traits>

#include "tomolith/compute/array.hpp"
#include "tomolith/compute/dialect.hpp"
#include "tomolith/compute/kernel.hpp"

namespace tomolith {

/// The typed handle of a kernel function.
template <class Signature>
struct Kernel : KernelCode {};

/// Picks between a kernel's versions for float and for double.
template <class T, class Single, class Double>
constexpr auto& for_type(const Single& single, const Double& twice) {
  if constexpr (std::is_same_v<std::remove_const_t<T>, float>) {
    return single;
  } else {
    return twice;
  }
}

namespace detail {

/// What the caller passes for a kernel's parameter: a view for a pointer, and anything else as it is.
template <class P>
using Passed = std::conditional_t<std::is_pointer_v<P>, View<std::remove_pointer_t<P>>, P>;

template <class T>
Argument describe(const Device& /*device*/, const T& value) {
  return {&value, sizeof value};
}

template <class T>
Argument describe(const Device& device, const View<T>& view) {
  if (view.size() > 0) require_device(view.device(), device);
  return {.buffer = view.address()};
}

double run(const Device& device, const KernelCall& call);

}  // namespace detail

/// Calls an element kernel once for each site of `shape`, in any order. If it returns a `Sum`, this waits
/// and returns the total, which is the same on every run.
template <class R, class... P>
R launch(const Device& device, const Kernel<R(dialect::Site, P...)>& kernel, Shape shape,
         const detail::Passed<P>&... arguments) {
  const std::array<Argument, sizeof...(P)> list{detail::describe(device, arguments)...};
  return static_cast<R>(detail::run(device, {kernel, shape, list, !std::is_void_v<R>}));
}

/// Runs a work-group kernel, on CUDA or OpenCL, with `group_size` lanes for each site of `groups`.
/// Each group has `local_count` elements of local memory.
template <class Local, class... P>
void launch_groups(const Device& device, const Kernel<void(dialect::Site, int, Local*, P...)>& kernel,
                   Shape groups, Index local_count, const detail::Passed<P>&... arguments) {
  const std::array<Argument, sizeof...(P)> list{detail::describe(device, arguments)...};
  detail::run(device, {kernel, groups, list, false, local_count * Index{sizeof(Local)}});
}

}  // namespace tomolith
