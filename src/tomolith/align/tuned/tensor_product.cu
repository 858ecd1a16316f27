// Float32 products on tensor cores. A standardised value is the sum of two halves to 2^-22, and of their four
// products the smallest is left out. A block of 2 x 4 warps takes 128 x 128 sums, 32 pixels at a time.

#include <cuda_fp16.h>

#include "tomolith/align/tuned/tensor_product.hpp"

namespace tomolith::tensor {
namespace {

constexpr int tile = 128;
constexpr int depth = 32;
constexpr int threads = 256;
/// In pairs of pixels. The padding spreads eight rows over all banks.
constexpr int row_pitch = depth / 2 + 4;
constexpr int rows_at_once = threads / (depth / 2);

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800

/// The high and the low halves of a tile's frames.
using Planes = __half2[2][tile][row_pitch];

__device__ __forceinline__ void store_split(Planes& planes, int row, int pair, float2 values) {
  const __half2 high = __float22half2_rn(values);
  planes[0][row][pair] = high;
  planes[1][row][pair] = __floats2half2_rn(values.x - __low2float(high), values.y - __high2float(high));
}

/// Four matrices of 8 x 8. Each lane names one row.
__device__ __forceinline__ void load_matrices(unsigned (&to)[4], const __half2* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row)))
               : "memory");
}

__device__ __forceinline__ void add_product(float (&sums)[4], const unsigned (&a)[4], const unsigned* b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

/// A warp's 64 x 32 sums, from `first_image` and `first_reference`.
__device__ __forceinline__ void multiply_planes(const Planes& images, const Planes& references,
                                                int first_image, int first_reference,
                                                float (&sums)[4][4][4]) {
  const int lane = threadIdx.x % 32;
  unsigned b[4][2][4];
#pragma unroll
  for (int k = 0; k < 8; ++k)
    load_matrices(b[k / 2][k % 2], &references[k % 2][first_reference + k / 2 * 8 + lane % 8][lane / 8 * 4]);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    unsigned a[2][2][4];
#pragma unroll
    for (int k = 0; k < 4; ++k)
      load_matrices(a[k / 2][k % 2],
                    &images[k % 2][first_image + 16 * i + lane % 16][k / 2 * 8 + lane / 16 * 4]);
    // Tensor cores round their sums towards zero, so these start afresh. Neighbouring products are
    // independent.
    float parts[4][4] = {};
#pragma unroll
    for (int term = 0; term < 6; ++term) {
      const int step = term % 2;
#pragma unroll
      for (int j = 0; j < 4; ++j)
        add_product(parts[j], a[step][term / 2 == 0], b[j][term / 2 == 1] + 2 * step);
    }
#pragma unroll
    for (int k = 0; k < 16; ++k) sums[i][k / 4][k % 4] += parts[k / 4][k % 4];
  }
}

__global__ void __launch_bounds__(threads) multiply_split(FrameProduct p) {
  __shared__ __align__(16) Planes images;
  __shared__ __align__(16) Planes references;
  __shared__ float4 levels[tile];  // The mean's two parts, the deviation and its inverse.
  const Index across = divide_up(p.shape.x, tile);
  const Index down = divide_up(p.shape.y, tile);
  const Index first_reference = blockIdx.x % across * tile;
  const Index first_image = blockIdx.x / across % down * tile;
  const Index piece = blockIdx.x / across / down;
  const int last_image = static_cast<int>(min(p.shape.y - first_image, Index{tile})) - 1;
  const int last_reference = static_cast<int>(min(p.shape.x - first_reference, Index{tile})) - 1;
  const int length = static_cast<int>(min(p.size - piece * p.piece, p.piece));
  const float* own_images = p.images + first_image * p.size + piece * p.piece;
  const float* own_references = p.references + first_reference * p.pitch + piece * p.piece;
  if (threadIdx.x < tile) {
    const float* moments = p.moments + 4 * (first_image + min(static_cast<int>(threadIdx.x), last_image));
    levels[threadIdx.x] = {moments[0], moments[1], moments[2], moments[2] > 0 ? 1 / moments[2] : 0};
  }

  const int pair = threadIdx.x % (depth / 2);
  const int warp = threadIdx.x / 32;
  float sums[4][4][4] = {};
  // A turn's pixels are on their way while the turn before is multiplied.
  const int first_row = threadIdx.x / (depth / 2);
  float2 pixels[2][tile / rows_at_once];
  bool counts[2];
  const auto fetch = [&](int first) {
    const int left = min(first + 2 * pair, (length - 1) & ~1);
    const int places[2] = {left, min(left + 1, length - 1)};
#pragma unroll
    for (int k = 0; k < tile / rows_at_once; ++k) {
      const int row = first_row + k * rows_at_once;
      const float* image = own_images + min(row, last_image) * p.size;
      pixels[0][k] = {__ldg(image + places[0]), __ldg(image + places[1])};
      pixels[1][k] =
          __ldg(reinterpret_cast<const float2*>(own_references + min(row, last_reference) * p.pitch + left));
    }
    for (int k = 0; k < 2; ++k)
      counts[k] = first + 2 * pair + k < length &&
                  (p.usage == nullptr || !isnan(p.usage[piece * p.piece + places[k]]));
  };
  fetch(0);
  for (int first = 0; first < length; first += depth) {
    __syncthreads();
#pragma unroll
    for (int k = 0; k < tile / rows_at_once; ++k) {
      const int row = first_row + k * rows_at_once;
      const float4 level = levels[row];
      const auto standard = [&](float value, bool is_used) {
        return is_used ? (value - level.x - level.y) * level.w : 0;
      };
      store_split(images, row, pair,
                  {standard(pixels[0][k].x, counts[0]), standard(pixels[0][k].y, counts[1])});
      store_split(references, row, pair, pixels[1][k]);
    }
    __syncthreads();
    fetch(first + depth);
    multiply_planes(images, references, warp / 4 * 64, warp % 4 * 32, sums);
  }

#pragma unroll
  for (int k = 0; k < 64; ++k) {
    const int i = k / 16, j = k / 4 % 4, part = k % 4;
    const int image = warp / 4 * 64 + 16 * i + part / 2 * 8 + threadIdx.x % 32 / 4;
    const int reference = warp % 4 * 32 + 8 * j + threadIdx.x % 4 * 2 + part % 2;
    if (image <= last_image && reference <= last_reference)
      p.products[(piece * p.shape.y + first_image + image) * p.shape.x + first_reference + reference] =
          sums[i][j][part] * levels[image].z;
  }
}

#else

__global__ void multiply_split(FrameProduct) { static_assert(row_pitch > 0 && rows_at_once > 0); }

#endif

}  // namespace

void queue_product(const FrameProduct& product, void* stream) {
  const Index blocks = product.shape.z * divide_up(product.shape.y, tile) * divide_up(product.shape.x, tile);
  multiply_split<<<blocks, threads, 0, static_cast<cudaStream_t>(stream)>>>(product);
}

}  // namespace tomolith::tensor
