#pragma once

// Hopper's product for each count of groups. One instruction takes all the slices, since several narrow ones
// are slower, and PTX wants each register of its sums by name. TOMOLITH_GROUPS_n lists the first n groups
// with their operand numbers.

#include <cstdint>

// clang-format off
#define TOMOLITH_GROUPS_1(FIRST, NEXT) FIRST(0, 5, 6, 7, 8)
#define TOMOLITH_GROUPS_2(FIRST, NEXT) TOMOLITH_GROUPS_1(FIRST, NEXT) NEXT(1, 9, 10, 11, 12)
#define TOMOLITH_GROUPS_3(FIRST, NEXT) TOMOLITH_GROUPS_2(FIRST, NEXT) NEXT(2, 13, 14, 15, 16)
#define TOMOLITH_GROUPS_4(FIRST, NEXT) TOMOLITH_GROUPS_3(FIRST, NEXT) NEXT(3, 17, 18, 19, 20)
#define TOMOLITH_GROUPS_5(FIRST, NEXT) TOMOLITH_GROUPS_4(FIRST, NEXT) NEXT(4, 21, 22, 23, 24)
#define TOMOLITH_GROUPS_6(FIRST, NEXT) TOMOLITH_GROUPS_5(FIRST, NEXT) NEXT(5, 25, 26, 27, 28)
#define TOMOLITH_GROUPS_7(FIRST, NEXT) TOMOLITH_GROUPS_6(FIRST, NEXT) NEXT(6, 29, 30, 31, 32)
#define TOMOLITH_GROUPS_8(FIRST, NEXT) TOMOLITH_GROUPS_7(FIRST, NEXT) NEXT(7, 33, 34, 35, 36)
#define TOMOLITH_GROUPS_9(FIRST, NEXT) TOMOLITH_GROUPS_8(FIRST, NEXT) NEXT(8, 37, 38, 39, 40)
#define TOMOLITH_GROUPS_10(FIRST, NEXT) TOMOLITH_GROUPS_9(FIRST, NEXT) NEXT(9, 41, 42, 43, 44)
#define TOMOLITH_GROUPS_11(FIRST, NEXT) TOMOLITH_GROUPS_10(FIRST, NEXT) NEXT(10, 45, 46, 47, 48)
#define TOMOLITH_GROUPS_12(FIRST, NEXT) TOMOLITH_GROUPS_11(FIRST, NEXT) NEXT(11, 49, 50, 51, 52)
#define TOMOLITH_GROUPS_13(FIRST, NEXT) TOMOLITH_GROUPS_12(FIRST, NEXT) NEXT(12, 53, 54, 55, 56)
#define TOMOLITH_GROUPS_14(FIRST, NEXT) TOMOLITH_GROUPS_13(FIRST, NEXT) NEXT(13, 57, 58, 59, 60)
#define TOMOLITH_GROUPS_15(FIRST, NEXT) TOMOLITH_GROUPS_14(FIRST, NEXT) NEXT(14, 61, 62, 63, 64)
#define TOMOLITH_GROUPS_16(FIRST, NEXT) TOMOLITH_GROUPS_15(FIRST, NEXT) NEXT(15, 65, 66, 67, 68)
#define TOMOLITH_NAMES(group, a, b, c, d) "%" #a ",%" #b ",%" #c ",%" #d
#define TOMOLITH_MORE_NAMES(...) "," TOMOLITH_NAMES(__VA_ARGS__)
#define TOMOLITH_BIND(group, ...) , "+f"(sums[4 * group]), "+f"(sums[4 * group + 1]), "+f"(sums[4 * group + 2]), "+f"(sums[4 * group + 3])

// The weights and the descriptor are bound as outputs only so that their numbers come first.
#define TOMOLITH_PRODUCT(count, slices)                                                                 \
  if constexpr (groups == count)                                                                        \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #slices "k16.f32.f16.f16 {"                        \
                 TOMOLITH_GROUPS_##count(TOMOLITH_NAMES, TOMOLITH_MORE_NAMES)                           \
                 "}, {%0,%1,%2,%3}, %4, 1, 1, 1, 1;"                                                    \
                 : "+r"(weights[0]), "+r"(weights[1]), "+r"(weights[2]), "+r"(weights[3]), "+l"(descriptor) \
                   TOMOLITH_GROUPS_##count(TOMOLITH_BIND, TOMOLITH_BIND))

namespace tomolith::tensor {

/// `cells` and `pitch` are the two halves of the matrix descriptor.
template <int groups>
__device__ __forceinline__ void queue_product(float* sums, std::uint32_t (&weights)[4], std::uint32_t cells, int pitch) {
  std::uint64_t descriptor;
  asm("mov.b64 %0, {%1, %2};" : "=l"(descriptor) : "r"(cells), "r"(pitch));
  TOMOLITH_PRODUCT(1, 8); TOMOLITH_PRODUCT(2, 16); TOMOLITH_PRODUCT(3, 24); TOMOLITH_PRODUCT(4, 32);
  TOMOLITH_PRODUCT(5, 40); TOMOLITH_PRODUCT(6, 48); TOMOLITH_PRODUCT(7, 56); TOMOLITH_PRODUCT(8, 64);
  TOMOLITH_PRODUCT(9, 72); TOMOLITH_PRODUCT(10, 80); TOMOLITH_PRODUCT(11, 88); TOMOLITH_PRODUCT(12, 96);
  TOMOLITH_PRODUCT(13, 104); TOMOLITH_PRODUCT(14, 112); TOMOLITH_PRODUCT(15, 120); TOMOLITH_PRODUCT(16, 128);
}
// clang-format on

}  // namespace tomolith::tensor
