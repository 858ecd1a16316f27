#include "tomolith/tomo/tuned/cuda_rays_kernels.hpp"

namespace tomolith::dialect {
#include "tomolith/tomo/rays/tiles.kernel"
}

namespace tomolith::rays {
namespace {

using namespace dialect;

constexpr int warp_size = 32;
constexpr unsigned whole_warp = ~0U;

// Interpolation. Each view's window is copied to shared memory while the one before it is read. A warp is 8 x
// 4 columns of voxels, which read few enough pixels at a time to keep clear of each other's banks.

constexpr int window_threads = window_side * window_side;

/// A term, from a tile's first voxel and its window's first pixel. The window may reach beyond the detector.
struct alignas(16) Window {
  int first_column, first_row, columns, rows;  ///< No columns if the tile is not seen.
  NearVoxels column, row, depth;               ///< Scaled so that the depth is 1 on the detector.

  __device__ bool fits() const { return columns <= window_columns && rows <= window_rows; }
};

__device__ Window window_of(const Term* term, const RayPass& pass, int a, int b, int c) {
  const BoxOutline outline =
      outline_of(term, a, b, c, min(window_side, pass.volume.a - a) - 1,
                 min(window_depth, pass.volume.b - b) - 1, min(window_side, pass.volume.c - c) - 1, 0, 0);
  if (outline.high_column <= -1 || outline.low_column >= pass.columns || outline.high_row <= -1 ||
      outline.low_row >= pass.rows)
    return {};
  const int column = floor_to_int(outline.low_column), row = floor_to_int(outline.low_row);
  const auto near = [&](const OverVoxels& f, int pixel) {
    const NearVoxels g = near_voxels(f, pixel, term->depth, a, b, c);
    const float scale = 1 / term->detector_depth;
    return NearVoxels{scale * g.at, scale * g.per_a, scale * g.per_b, scale * g.per_c};
  };
  return {column,
          row,
          floor_to_int(outline.high_column) + 2 - column,
          floor_to_int(outline.high_row) + 2 - row,
          near(term->column, column),
          near(term->row, row),
          near(term->depth, 0)};
}

__device__ void start_copy(const Window& window, const RayPass& pass, const float* view, float* pixels) {
#if __CUDA_ARCH__ >= 800
  if (!window.fits()) return;
  const int warp = threadIdx.x / warp_size;
  constexpr int warps = window_threads / warp_size;
  for (int i = threadIdx.x % warp_size; i < window.columns; i += warp_size) {
    const int column = window.first_column + i;
    const unsigned rows = static_cast<unsigned>(column) < pass.columns ? pass.rows : 0;
    auto to = static_cast<unsigned>(__cvta_generic_to_shared(pixels + warp * window_columns + i));
    for (int row = window.first_row + warp; row < window.first_row + window.rows;
         row += warps, to += 4 * warps * window_columns) {
      const bool inside = static_cast<unsigned>(row) < rows;
      asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(to),
                   "l"(view + (inside ? static_cast<unsigned>(row * pass.columns + column) : 0)),
                   "r"(inside ? 4 : 0)
                   : "memory");
    }
  }
#endif
}

__device__ void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

/// For a place from 0 on. Adding 2^23 leaves the whole part in the low bits, faster than a conversion would.
__device__ Split split(float place) {
  const float shifted = __fadd_rd(place, 0x1p23F);
  return {__float_as_int(shifted) - __float_as_int(0x1p23F), place - (shifted - 0x1p23F)};
}

/// Voxels past the volume's end, from `count` on, repeat the last.
template <bool is_upright, bool is_whole>
__device__ __forceinline__ void add_window(const Window& window, const float* pixels, BlockPlace place,
                                           int count, float (&sums)[window_depth]) {
  const float column = near_voxel(window.column, place), row = near_voxel(window.row, place),
              depth = near_voxel(window.depth, place);
  const float column_step = window.column.per_b, row_step = window.row.per_b, depth_step = window.depth.per_b;
  const float last = static_cast<float>(count - 1), first_inverse = quick_inverse(depth);
#pragma unroll
  for (int k = 0; k < window_depth; ++k) {
    const float b = is_whole ? k : fminf(k, last);
    const float inverse = is_upright ? first_inverse : quick_inverse(depth + b * depth_step);
    const Split u = split((is_upright ? column : column + b * column_step) * inverse);
    const Split v =
        split(is_upright ? row * inverse + b * (row_step * inverse) : (row + b * row_step) * inverse);
    const float right = inverse * inverse * u.rest, left = inverse * inverse - right;
    const float* p = pixels + u.whole + v.whole * window_columns;
    const float upper = left * p[0] + right * p[1];
    sums[k] += fmaf(v.rest, fmaf(left, p[window_columns], fmaf(right, p[window_columns + 1], -upper)), upper);
  }
}

template <bool is_upright>
__global__ void __launch_bounds__(window_threads, 3)
    interpolate_windows(RayPass pass, const Term* terms, const float* data, float* volume) {
  __shared__ Window windows[most_terms];
  __shared__ float pixels[2][window_rows * window_columns];
  const int first_a = blockIdx.x * window_side, first_b = blockIdx.z * window_depth,
            first_c = blockIdx.y * window_side;
  if (is_outside(pass.field, first_a, first_c, window_side, window_side, 1)) return;
  if (threadIdx.x < pass.terms)
    windows[threadIdx.x] = window_of(terms + threadIdx.x, pass, first_a, first_b, first_c);
  __syncthreads();

  const int warp = threadIdx.x / warp_size, lane = threadIdx.x % warp_size;
  const BlockPlace place{warp % 2 * 8 + lane % 8, 0, warp / 2 * 4 + lane / 8};
  const int a = first_a + place.a, c = first_c + place.c, count = min(window_depth, pass.volume.b - first_b);
  const bool is_wanted = a < pass.volume.a && c < pass.volume.c && !is_outside(pass.field, a, c, 1, 1, 1);
  const Index frame = Index{pass.rows} * pass.columns;
  float sums[window_depth] = {};
  start_copy(windows[0], pass, data, pixels[0]);
  for (int term = 0; term < pass.terms; ++term) {
    finish_copies();
    if (term + 1 < pass.terms)
      start_copy(windows[term + 1], pass, data + (term + 1) * frame, pixels[(term + 1) % 2]);
    const Window& window = windows[term];
    if (!is_wanted || window.columns == 0) continue;
    if (!window.fits()) {
#pragma unroll 1
      for (int b = first_b; b < first_b + count; ++b)
        volume[voxel_index(pass.volume, a, b, c)] +=
            interpolated_view(terms + term, pass, a, b, c, data + term * frame);
    } else if (count == window_depth) {
      add_window<is_upright, true>(window, pixels[term % 2], place, count, sums);
    } else {
      add_window<is_upright, false>(window, pixels[term % 2], place, count, sums);
    }
  }
  if (!is_wanted) return;
#pragma unroll
  for (int k = 0; k < window_depth; ++k) {
    // Nothing else writes this voxel, but an atomic need not wait for its old value.
    if (k < count) atomicAdd(volume + voxel_index(pass.volume, a, first_b + k, c), sums[k]);
  }
}

// The adjoint as a scatter, which unlike the gather weighs only the voxels that a ray meets. The sums are
// integers, so their order does not matter and results repeat. A warp takes one ray at a time with a lane in
// each plane, and each plane has a bank of shared memory to itself.

constexpr int scatter_warps = 32;
/// A border takes all that falls outside, which saves a branch. Its last line has zeros added beyond it.
constexpr int cube_pitch = cube_side + 2;
constexpr int place_bits = 24;

struct Cube {
  int sums[cube_pitch * (cube_pitch + 1) + 1][cube_side];
  int4 rays[scatter_warps][warp_size];  ///< The place along a and b in the first plane, and their slopes.
  int values[scatter_warps][warp_size];
  NearTerm terms[most_terms];
  float bounds[most_terms];  ///< On what a term adds to one voxel.
};

__device__ const float* first_pixel(const RayPass& pass, const NearTerm& near, int term,
                                    const float* packed) {
  return packed + packed_index(pass.packing, term, near.first_column, near.first_row);
}

/// Not finite if a pixel is not.
__device__ float bound_of(const RayPass& pass, const NearTerm& near, const float* pixels) {
  if (near.columns == 0) return 0;
  int peak = 0;
  for (int row = threadIdx.x % warp_size; row < near.shadow_rows; row += warp_size) {
#pragma unroll 8
    for (int column = 0; column < near.shadow_columns; ++column)
      peak = max(peak, __float_as_int(fabsf(pixels[column * pass.packing.pitch + row])));
  }
  for (int other = 1; other < warp_size; other *= 2)
    peak = max(peak, __shfl_xor_sync(whole_warp, peak, other));
  return __int_as_float(peak) * static_cast<float>(near.columns) * static_cast<float>(near.rows);
}

__device__ bool crosses_cube(float start, float slope) {
  const float end = start + (cube_side - 1) * slope;
  return fabsf(slope) < 2 && fmaxf(start, end) > -1 && fminf(start, end) < cube_side;
}

__device__ int to_place(float voxels) { return __float2int_rn(voxels * (1 << place_bits)); }

/// `value` times the fraction of `place`.
__device__ int share_of(int value, unsigned place) {
  Index product;
  // The compiler would make this a full 64-bit product.
  asm("mul.wide.s32 %0, %1, %2;" : "=l"(product) : "r"(value), "r"(place % (1U << place_bits)));
  return static_cast<int>(product >> place_bits);
}

__device__ __forceinline__ void scatter_ray(Cube& cube, int4 ray, int value, int plane) {
  constexpr unsigned border = (cube_side + 1U) << place_bits;
  const unsigned a = min<unsigned>(ray.x + plane * ray.z, border),
                 b = min<unsigned>(ray.y + plane * ray.w, border);
  int* sum = &cube.sums[(a >> place_bits) * cube_pitch + (b >> place_bits)][plane];
  const int far = share_of(value, a), near = value - far, near_high = share_of(near, b),
            far_high = share_of(far, b);
  atomicAdd(sum, near - near_high);
  atomicAdd(sum + cube_side, near_high);
  atomicAdd(sum + cube_pitch * cube_side, far - far_high);
  atomicAdd(sum + (cube_pitch + 1) * cube_side, far_high);
}

__global__ void __launch_bounds__(scatter_warps* warp_size)
    scatter_cubes(RayPass pass, const Term* terms, const float* packed, float* volume) {
  extern __shared__ __align__(16) char shared[];
  Cube& cube = *reinterpret_cast<Cube*>(shared);
  const int warp = threadIdx.x / warp_size, lane = threadIdx.x % warp_size;
  if (threadIdx.x < pass.terms)
    cube.terms[threadIdx.x] = near_term({0, blockIdx.z, blockIdx.y, blockIdx.x}, pass,
                                        {cube_side / 2, cube_side / 2, cube_side}, terms + threadIdx.x);
  for (int cell = warp; cell < cube_pitch * cube_pitch; cell += scatter_warps) cube.sums[cell][lane] = 0;
  __syncthreads();
  for (int term = warp; term < pass.terms; term += scatter_warps) {
    const float bound = bound_of(pass, cube.terms[term], first_pixel(pass, cube.terms[term], term, packed));
    if (lane == 0) cube.bounds[term] = bound;
  }
  __syncthreads();
  float bound = 0;
  for (int term = 0; term < pass.terms; ++term) bound += cube.bounds[term];
  if (bound == 0) return;
  bound = bound < 0x1p-120F ? 0x1p-120F : bound;
  const float scale = 1 / bound;

  // The warps take runs of 32 pixels in turn, through all the terms.
  int run = warp;
  for (int term = 0; term < pass.terms; ++term) {
    const NearTerm& near = cube.terms[term];
    if (cube.bounds[term] == 0) continue;
    const int count = near.shadow_columns * near.shadow_rows, runs = (count + warp_size - 1) / warp_size;
    for (; run < runs; run += scatter_warps) {
      const unsigned pixel = run * warp_size + lane, column = pixel / near.shadow_rows,
                     row = pixel % near.shadow_rows;
      const float value =
          pixel < count ? first_pixel(pass, near, term, packed)[column * pass.packing.pitch + row] : 0;
      const NearRay ray = near_ray(near, column, row);
      const bool hits = crosses_cube(ray.a, ray.slope_a) && crosses_cube(ray.b, ray.slope_b) && value != 0;
      const unsigned hitting = __ballot_sync(whole_warp, hits);
      if (hits) {
        const int slot = __popc(hitting & ((1U << lane) - 1));
        cube.rays[warp][slot] = {to_place(ray.a + 1), to_place(ray.b + 1), to_place(ray.slope_a),
                                 to_place(ray.slope_b)};
        cube.values[warp][slot] = __float2int_rn(value * scale * 0x1p29F);
      }
      __syncwarp();
#pragma unroll 4
      for (int slot = 0; slot < __popc(hitting); ++slot)
        scatter_ray(cube, cube.rays[warp][slot], cube.values[warp][slot], lane);
      __syncwarp();
    }
    run -= runs;
  }
  __syncthreads();

  // The lanes run along whichever of a and c is x.
  const int i = pass.volume.step_c == 1 ? warp : lane, plane = pass.volume.step_c == 1 ? lane : warp;
  const int a = blockIdx.x * cube_side + i, c = blockIdx.z * cube_side + plane;
  if (a >= pass.volume.a || c >= pass.volume.c) return;
  for (int j = 0, b = blockIdx.y * cube_side; j < cube_side && b < pass.volume.b; ++j, ++b) {
    float& voxel = volume[voxel_index(pass.volume, a, b, c)];
    voxel += static_cast<float>(cube.sums[(i + 1) * cube_pitch + j + 1][plane]) * 0x1p-29F * bound;
  }
}

unsigned blocks(int count, int side) { return (count + side - 1) / side; }

}  // namespace

void queue_interpolation(const RayPass& pass, bool is_upright, const Term* terms, const float* data,
                         float* volume, cudaStream_t stream) {
  const dim3 grid(blocks(pass.volume.a, window_side), blocks(pass.volume.c, window_side),
                  blocks(pass.volume.b, window_depth));
  (is_upright ? interpolate_windows<true> : interpolate_windows<false>)<<<grid, window_threads, 0, stream>>>(
      pass, terms, data, volume);
}

int scatter_shared_bytes() { return sizeof(Cube); }

void queue_scatter(const RayPass& pass, const Term* terms, const float* packed, float* volume,
                   cudaStream_t stream) {
  // A failure here makes the launch fail.
  cudaFuncSetAttribute(scatter_cubes, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Cube));
  const dim3 grid(blocks(pass.volume.a, cube_side), blocks(pass.volume.b, cube_side),
                  blocks(pass.volume.c, cube_side));
  scatter_cubes<<<grid, scatter_warps * warp_size, sizeof(Cube), stream>>>(pass, terms, packed, volume);
}

}  // namespace tomolith::rays
