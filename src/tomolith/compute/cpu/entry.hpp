#pragma once

// Turns an element kernel into a vectorised loop over segments. Only generated files include this.

#include <type_traits>
#include <utility>

#include "tomolith/compute/cpu/clones.hpp"
#include "tomolith/compute/dialect.hpp"
#include "tomolith/compute/kernel.hpp"

namespace tomolith::cpu {

template <class P>
P unpack(const Argument& argument) {
  if constexpr (std::is_pointer_v<P>) {
    return static_cast<P>(argument.buffer.pointer());
  } else {
    return *static_cast<const P*>(argument.value);
  }
}

template <auto function>
struct Entry;

template <class R, class... P, R (*function)(dialect::Site, P...)>
struct Entry<function> {
  static double run(Shape shape, Index first, Index last, const Argument* arguments) {
    return [&]<std::size_t... k>(std::index_sequence<k...>) {
      return segments(shape, first, last, unpack<P>(arguments[k])...);
    }(std::index_sequence_for<P...>{});
  }

  TOMOLITH_FOR_EACH_ISA static double segments(Shape shape, Index first, Index last, P... arguments) {
    double total = 0;
    for (Index segment = first; segment < last; ++segment) {
      const dialect::Site start = dialect::segment_start(shape, segment);
      const Index length = dialect::segment_length(shape, start);
      if constexpr (std::is_void_v<R>) {
#pragma omp simd
        for (Index k = 0; k < length; ++k) element(start, k, arguments...);
      } else {
#pragma omp simd reduction(+ : total)
        for (Index k = 0; k < length; ++k) total += element(start, k, arguments...);
      }
    }
    return total;
  }

  // A struct made inside a simd loop gets one copy per lane in memory, which stops vectorisation.
  static R element(const dialect::Site& start, Index k, const P&... arguments) {
    return function(dialect::site_along(start, k), arguments...);
  }
};

}  // namespace tomolith::cpu
