#pragma once

// Turns a kernel function into a CUDA entry point. Only generated files include this.

#include <type_traits>

#include "tomolith/compute/dialect.hpp"

namespace tomolith::cuda {

template <auto function, class R, class... P>
__global__ void __launch_bounds__(dialect::group_size)
    element_entry(Shape shape, dialect::Sum* sums, P... arguments) {
  using namespace dialect;
  [[maybe_unused]] Sum total = 0;
  for (Index segment = blockIdx.x; segment < segment_count(shape); segment += gridDim.x) {
    const Site start = segment_start(shape, segment);
    for (int k = threadIdx.x; k < segment_length(shape, start); k += group_size) {
      if constexpr (std::is_void_v<R>) {
        function(site_along(start, k), arguments...);
      } else {
        total += function(site_along(start, k), arguments...);
      }
    }
  }
  if constexpr (!std::is_void_v<R>) {
    __shared__ Sum scratch[group_size];
    sum_over_group(threadIdx.x, scratch, total);
    if (threadIdx.x == 0) sums[blockIdx.x] = scratch[0];
  }
}

template <auto function, class Local, class... P>
__global__ void __launch_bounds__(dialect::group_size)
    group_entry(Shape groups, dialect::Sum* /*sums*/, P... arguments) {
  extern __shared__ __align__(16) char local[];
  const unsigned width = groups.x;
  function(dialect::site_at(groups, blockIdx.x / width, blockIdx.x % width), threadIdx.x,
           reinterpret_cast<Local*>(local), arguments...);
}

template <auto function, class Signature = std::remove_pointer_t<decltype(function)>>
struct ElementEntry;

template <auto function, class R, class... P>
struct ElementEntry<function, R(dialect::Site, P...)> {
  static const void* address() { return reinterpret_cast<const void*>(element_entry<function, R, P...>); }
};

template <auto function, class Signature = std::remove_pointer_t<decltype(function)>>
struct GroupEntry;

template <auto function, class Local, class... P>
struct GroupEntry<function, void(dialect::Site, int, Local*, P...)> {
  static const void* address() { return reinterpret_cast<const void*>(group_entry<function, Local, P...>); }
};

}  // namespace tomolith::cuda
