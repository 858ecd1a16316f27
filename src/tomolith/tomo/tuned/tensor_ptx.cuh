#pragma once

// Thin wrappers round the PTX that the tensor-core gather needs. Addresses are in the shared window.

#include <cuda_fp16.h>

#include <cstdint>

#include "tomolith/core/shape.hpp"
#include "tomolith/tomo/tuned/tensor_wgmma.cuh"

namespace tomolith::tensor {

using Shared = std::uint32_t;
/// Where the cells of a product start. Adding 1 moves it on by a cell.
using Operand = std::uint32_t;
/// A lane's sums. Groups are stored in pairs.
template <int groups>
using Sums = float[4 * round_up(groups, 2)];

__device__ __forceinline__ Shared shared_address(const void* pointer) {
  return static_cast<Shared>(__cvta_generic_to_shared(pointer));
}

__device__ __forceinline__ std::uint32_t pack_halves(float low, float high) {
  const __half2 pair = __floats2half2_rn(low, high);
  return *reinterpret_cast<const std::uint32_t*>(&pair);
}

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800

__device__ __forceinline__ void init_barrier(Shared barrier, int arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

__device__ __forceinline__ void arrive(Shared barrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/// Arrives once this thread's copies so far have landed.
__device__ __forceinline__ void arrive_after_copies(Shared barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(barrier) : "memory");
}

/// Waits until the barrier's phase of this parity is over.
__device__ __forceinline__ void wait(Shared barrier, int parity) {
#if __CUDA_ARCH__ >= 900
#define TOMOLITH_WAIT "try_wait"
#else
#define TOMOLITH_WAIT "test_wait"
#endif
  asm volatile("{ .reg .pred over; again: mbarrier." TOMOLITH_WAIT
               ".parity.shared.b64 over, [%0], %1; @!over bra again; }" ::"r"(barrier),
               "r"(parity)
               : "memory");
}

__device__ __forceinline__ void copy_cell(Shared to, const void* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
}

__device__ __forceinline__ void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

#define TOMOLITH_SUMS8(s)                                                                           \
  "+f"((s)[0]), "+f"((s)[1]), "+f"((s)[2]), "+f"((s)[3]), "+f"((s)[4]), "+f"((s)[5]), "+f"((s)[6]), \
      "+f"((s)[7])
#define TOMOLITH_WEIGHTS(w) "r"((w)[0]), "r"((w)[1]), "r"((w)[2]), "r"((w)[3])

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/// Orders the cells that copies wrote before the tensor cores' reads of them.
__device__ __forceinline__ void publish_cells() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// Four warps at a time give up registers, or take those that others gave up.
template <int count>
__device__ __forceinline__ void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(count));
}
template <int count>
__device__ __forceinline__ void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(count));
}

/// The low half of a matrix descriptor, unswizzled and transposed. In cells: the start, and the next 8
/// samples.
__device__ __forceinline__ Operand operand_at(Shared cells) { return cells >> 4 | 8U << 16; }

/// Starts `sums += weights[i] x cells[i]` for two terms. Each takes 16 cells in every group, and the groups
/// are `pitch` cells apart. All four warps of a tile call this together.
template <int groups>
__device__ __forceinline__ void multiply(Sums<groups>& sums, std::uint32_t (&weights)[2][4],
                                         const Operand (&cells)[2], int pitch) {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  queue_product<groups>(sums, weights[0], cells[0], pitch);
  queue_product<groups>(sums, weights[1], cells[1], pitch);
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits until the products have read their operands and written their sums.
template <int count>
__device__ __forceinline__ void finish_products(float (&sums)[count]) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
  for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
}

#else

__device__ __forceinline__ void publish_cells() {}
template <int count>
__device__ __forceinline__ void shrink_registers() {}
template <int count>
__device__ __forceinline__ void grow_registers() {}

__device__ __forceinline__ Operand operand_at(Shared cells) { return cells / 16; }

template <int groups>
__device__ __forceinline__ void multiply(Sums<groups>& sums, std::uint32_t (&weights)[2][4],
                                         const Operand (&cells)[2], int pitch) {
  constexpr int pairs = divide_up(groups, 2);
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int k = 0; k < 2 * pairs; ++k) {
    const int i = k / pairs, group = k % pairs * 2;
    asm volatile(
        "{ .reg .b32 b<4>; ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {b0,b1,b2,b3}, [%12];"
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%8,%9,%10,%11}, {b0,b1}, "
        "{%0,%1,%2,%3};"
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%4,%5,%6,%7}, {%8,%9,%10,%11}, {b2,b3}, "
        "{%4,%5,%6,%7}; }"
        : TOMOLITH_SUMS8(sums + 4 * group)
        : TOMOLITH_WEIGHTS(weights[i]), "r"(16 * (cells[i] + (group + lane / 16) * pitch + lane % 16))
        : "memory");
  }
}

template <int count>
__device__ __forceinline__ void finish_products(float (&)[count]) {}

#endif
#endif

}  // namespace tomolith::tensor
