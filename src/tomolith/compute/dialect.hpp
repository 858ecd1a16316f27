#pragma once

// The C++ and CUDA side of the language that `.kernel` files are written in: the common subset of C++ and
// OpenCL C 1.2, plus the names below. opencl/dialect.cl is the other side.

#include <math.h>  // Not <cmath>: an unqualified sqrt of a float must stay float.

#include <type_traits>

#include "tomolith/core/shape.hpp"

#ifdef __CUDACC__
#define FUNC __host__ __device__ __forceinline__
#define GROUP __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#else
#define FUNC inline
#define GROUP inline
#define UNROLL
#endif
#define ELEMENT FUNC
#define GLOBAL
#define LOCAL

namespace tomolith::dialect {

using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned int;
/// What an element kernel returns to have it summed: double, except on OpenCL devices that lack it.
using Sum = double;

struct alignas(8) Float2 {
  float x, y;
};

template <class T>
FUNC T min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
FUNC T max(T a, T b) {
  return b > a ? b : a;
}
template <class T>
FUNC T clamp(T value, T low, T high) {
  return min(max(value, low), high);
}

/// Clamps to 0 and 1. NaN gives 0.
FUNC float saturate(float value) {
#ifdef __CUDA_ARCH__
  return __saturatef(value);
#else
  return min(max(0.0F, value), 1.0F);
#endif
}

/// `1 / value` to about the last bit, in one instruction on a GPU.
FUNC float quick_inverse(float value) {
#ifdef __CUDA_ARCH__
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
#else
  return 1 / value;
#endif
}

/// Loads an aligned struct that nobody reads again soon, so that it leaves the cache to what is reused.
template <class T>
FUNC T read_once(const T* from) {
#ifdef __CUDA_ARCH__
  using Word = std::conditional_t<sizeof(T) == 8, uint2, uint4>;
  Word words[sizeof(T) / sizeof(Word)];
  for (uint k = 0; k < sizeof(T) / sizeof(Word); ++k)
    words[k] = __ldcs(reinterpret_cast<const Word*>(from) + k);
  T value;
  memcpy(&value, words, sizeof value);
  return value;
#else
  return *from;
#endif
}

/// The barrier of a work-group kernel. Those never run on the CPU back end.
GROUP void sync_group() {
#ifdef __CUDA_ARCH__
  __syncthreads();
#endif
}

#include "tomolith/compute/site.kernel"

}  // namespace tomolith::dialect
