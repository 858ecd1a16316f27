// The gather on tensor cores. tensor_tiling.hpp describes the layout.

#include "tomolith/tomo/tuned/tensor_kernels.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

#include "tomolith/tomo/tuned/tensor_ptx.cuh"

namespace tomolith::tensor {
namespace {

using dialect::Footprint;
using dialect::Gather;

constexpr int loading_warps = 4;
constexpr int block_threads = 32 * (summing_warps + loading_warps);
/// Blocks run down strips this wide, so that those in flight share their samples in the second cache.
constexpr int strip_blocks = 8;

/// What a summing warp needs for one term.
struct alignas(16) Order {
  float position;  ///< Of its first output, from the first sample of its tile's window.
  float step;      ///< To the next column.
  float second;    ///< To its ninth output.
  float slope;
  float peak;  ///< `reach * slope`, or 0 if the window is empty.
  Operand cells;
  int samples;        ///< In its tile's window.
  int stage_samples;  ///< The most of any term in the stage.
};
static_assert(sizeof(Order) == order_bytes);

/// Backwards, a view's height goes into its samples; forwards, into its sums.
__device__ __forceinline__ float term_height(const Pass& pass, int term) {
  return pass.gather.forward ? 1 : pass.footprints[term].height;
}

/// The power of two that takes a slice's peak to the top of half precision's range.
__device__ __forceinline__ int slice_exponent(unsigned peak) {
  return 14 - max(static_cast<int>(peak >> 23) - 127, -112);
}

__device__ __forceinline__ float power_of_two(int exponent) { return __int_as_float((exponent + 127) << 23); }

/// Over (lines, slices), with a warp for each contiguous line of the input.
__global__ void find_peaks(Pass pass) {
  const Gather& g = pass.gather;
  const bool along_samples = g.in_sample == 1;
  const int lines = along_samples ? g.terms : g.samples, length = along_samples ? g.samples : g.terms;
  float peak = 0;
  for (int line = blockIdx.x * blockDim.y + threadIdx.y; line < lines; line += gridDim.x * blockDim.y) {
    const float* values =
        pass.in + blockIdx.y * g.in_slice + line * (along_samples ? g.in_term : g.in_sample);
    const float height = term_height(pass, line);
#pragma unroll 8
    for (int i = threadIdx.x; i < length; i += 32) peak = fmaxf(peak, fabsf(values[i] * height));
  }
  for (int distance = 16; distance > 0; distance /= 2)
    peak = fmaxf(peak, __shfl_xor_sync(~0U, peak, distance));
  if (threadIdx.x == 0) atomicMax(pass.peaks + blockIdx.y, __float_as_uint(peak));
}

/// A block packs 32 contiguous values of 8 lines in one group. Over (tiles, groups).
__global__ void pack_cells(Pass pass) {
  const Gather& g = pass.gather;
  const bool along_samples = g.in_sample == 1;
  const int thread = threadIdx.y * 32 + threadIdx.x, group = blockIdx.y;
  const int tiles_across = ((along_samples ? pass.runs * run_cells : g.terms) + 31) / 32;
  const int along = blockIdx.x % tiles_across * 32, line = blockIdx.x / tiles_across * 8;
  const int term = along_samples ? line + threadIdx.y : along + thread / 8;
  const int sample = along_samples ? along + threadIdx.x : line + thread % 8;
  if (term >= g.terms || sample >= pass.runs * run_cells) return;
  const float height = term_height(pass, term);
  float values[cell_slices];
#pragma unroll
  for (int k = 0; k < cell_slices; ++k) {
    const int slice = group * cell_slices + k;
    const float value = slice < g.slices && sample < g.samples
                            ? __ldg(pass.in + term * g.in_term + slice * g.in_slice + sample * g.in_sample)
                            : 0;
    values[k] = value * height * power_of_two(slice_exponent(pass.peaks[slice]));
  }
  pass.packed[((Index{term} * pass.runs + sample / run_cells) * pass.tiling.groups + group) * run_cells +
              sample % run_cells] =
      make_uint4(pack_halves(values[0], values[1]), pack_halves(values[2], values[3]),
                 pack_halves(values[4], values[5]), pack_halves(values[6], values[7]));
}

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800

struct Place {
  int row, column;
};

__device__ __forceinline__ Place block_place(const Pass& pass) {
  const int down = (pass.gather.rows + pass.tiling.block_rows() - 1) / pass.tiling.block_rows();
  const int strip = blockIdx.x / (down * strip_blocks), within = blockIdx.x % (down * strip_blocks);
  return {within / strip_blocks * pass.tiling.block_rows(),
          (strip * strip_blocks + within % strip_blocks) * pass.tiling.block_columns()};
}

__device__ __forceinline__ Place warp_place(const Tiling& tiling, Place block, int warp) {
  return {block.row + warp % tiling.warps_down * tiling.warp_rows,
          block.column + warp / tiling.warps_down * tiling.warp_columns()};
}

/// A place in the ring in shared memory: barriers that say when it is full and empty, its orders and its
/// cells.
struct Stage {
  Shared start;

  __device__ Shared full() const { return start; }
  __device__ Shared empty() const { return start + 8; }
  __device__ Order* orders() const {
    return static_cast<Order*>(__cvta_shared_to_generic(start + barrier_bytes));
  }
  __device__ Shared cells() const { return start + header_bytes; }
};

/// Widens `[low, high]` to hold those of the lanes from `first` up to `2 first` away.
__device__ __forceinline__ void join_windows(int& low, int& high, int first) {
#pragma unroll
  for (int distance = first; distance <= 2 * first; distance *= 2) {
    low = min(low, __shfl_xor_sync(~0U, low, distance));
    high = max(high, __shfl_xor_sync(~0U, high, distance));
  }
}

/// A loading warp fills every few stages. Each half of it takes one term, with a lane for each summing warp.
template <int groups>
__device__ __forceinline__ void load_stages(const Pass& pass, Shared ring, Place block, int loader) {
  const Gather& g = pass.gather;
  const Tiling& tiling = pass.tiling;
  const int lane = threadIdx.x % 32, half = lane / summing_warps, loaders = min(loading_warps, tiling.stages);
  const Place place = warp_place(tiling, block, lane % summing_warps);
  if (loader >= loaders) return;

  for (int round = loader; pass.first_term + round * stage_terms < pass.end_term; round += loaders) {
    const int term = pass.first_term + round * stage_terms + half;
    const Footprint f = pass.footprints[g.forward ? place.row : min(term, g.terms - 1)];
    const dialect::Span span = dialect::span_at(f, g.forward ? term : place.row, place.column);
    const float second = g.forward ? 8 * span.step : dialect::from_fixed(f.line_step);
    const bool used = term < pass.end_term && f.view >= 0 && place.column < g.columns;
    int low = INT_MAX / 2, high = INT_MIN / 2;
    if (used) {
      low = span.base + static_cast<int>(dialect::first_tap(
                            span.fraction + fminf(7 * span.step, 0) + fminf(second, 0), span.reach));
      high = span.base + static_cast<int>(
                             floorf(span.fraction + fmaxf(7 * span.step, 0) + fmaxf(second, 0) + span.reach));
    }
    join_windows(low, high, 1);
    const int tile_low = max(low, 0), tile_high = min(high, g.samples - 1);
    const int width = max(tile_high - tile_low + 1, 0);
    const int covered = round_up(max(width, __shfl_xor_sync(~0U, width, summing_warps)), step_samples);
    join_windows(low, high, tile_warps);
    // The last step may run past the samples, where the packed input has zeros.
    low = max(low, 0);
    high = low < g.samples ? min(high, g.samples + step_samples - 1) : -1;
    const int first = low / run_cells * run_cells;
    const int start = min(tile_low, first + tiling.pitch - covered);

    const Stage stage{ring + round % tiling.stages * pass.stage_bytes};
    if (round >= tiling.stages) wait(stage.empty(), (round / tiling.stages - 1) % 2);
    const Shared cells = stage.cells() + half * tiling.term_bytes();
    stage.orders()[lane] = {static_cast<float>(span.base - start) + span.fraction,
                            span.step,
                            second,
                            span.slope,
                            width > 0 ? span.reach * span.slope : 0,
                            operand_at(cells) + (start - first),
                            tile_high + 1 - start,
                            covered};
    // Half a warp copies one run of two groups at a time.
    const int odd = lane / run_cells % 2;
    const uint4* from =
        pass.packed + (Index{term} * pass.runs + first / run_cells) * (groups * run_cells) + lane % 16;
    Shared to = cells + (odd * tiling.pitch + lane % run_cells) * cell_bytes;
    for (int sample = first + lane % run_cells; sample <= high;
         sample += run_cells, from += groups * run_cells, to += run_cells * cell_bytes) {
      if (sample < low) continue;
#pragma unroll
      for (int group = 0; group < groups; group += 2)
        copy_cell(to + group * tiling.pitch * cell_bytes, from + group * run_cells);
    }
    arrive_after_copies(stage.full());
    arrive(stage.full());
  }
  wait_for_copies();
}

/// A lane's share of one step's weights: outputs `lane / 4` and 8 more, at the samples `2 (lane % 4)`, 1, 8
/// and 9 more.
__device__ __forceinline__ void weigh(std::uint32_t (&weights)[4], const Order& order, int first) {
  // `first` stays an integer, since ptxas 13.0 turns |x| of a float that counts down in a loop into a wrong
  // sum.
  const float distance = order.position - static_cast<float>(first);
  const float peak = first == 0 || first < order.samples ? order.peak : 0;
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    const float row = k % 2 == 0 ? distance : distance + order.second;
    const auto weight = [&](int sample) {
      return __saturatef(peak - order.slope * fabsf(row - static_cast<float>(sample)));
    };
    weights[k] = pack_halves(weight(k / 2 * 8), weight(k / 2 * 8 + 1));
  }
}

/// While one stage's products run, the warp fetches the next one's orders. The count of instructions here
/// sets the speed, so the first step, which is often the only one, stands apart from the loop.
template <int groups>
__device__ __forceinline__ void sum_stages(const Pass& pass, Shared ring, int warp, Sums<groups>& sums) {
  const int lane = threadIdx.x % 32;
  const float column = lane / 4, sample = lane % 4 * 2;
  Stage stage{ring}, last{~0U};
  int parity = 0;
  for (int left = pass.end_term - pass.first_term; left > 0; left -= stage_terms) {
    wait(stage.full(), parity);
    publish_cells();
    Order orders[stage_terms] = {stage.orders()[warp], stage.orders()[summing_warps + warp]};
#pragma unroll
    for (Order& order : orders) order.position += column * order.step - sample;
    const auto step = [&](int first) {
      std::uint32_t weights[stage_terms][4];
      weigh(weights[0], orders[0], first);
      weigh(weights[1], orders[1], first);
      multiply<groups>(sums, weights, {orders[0].cells + first, orders[1].cells + first}, pass.tiling.pitch);
    };
    finish_products(sums);
    if (last.start != ~0U) arrive(last.empty());
    if (orders[0].stage_samples > 0) {
      step(0);
#pragma unroll 1
      for (int first = step_samples; first < orders[0].stage_samples; first += step_samples) {
        finish_products(sums);
        step(first);
      }
    }
    last = stage;
    stage.start += pass.stage_bytes;
    if (stage.start == ring + pass.ring_bytes) stage.start = ring, parity ^= 1;
  }
  finish_products(sums);
}

/// Of each 8 slices, a lane holds the two from `2 (lane % 4)`.
template <int groups>
__device__ __forceinline__ void store_sums(const Pass& pass, Place place, const Sums<groups>& sums) {
  const Gather& g = pass.gather;
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int second = 0; second < 2; ++second) {
    const int row = place.row + (g.forward ? 0 : second),
              column = place.column + lane / 4 + (g.forward ? 8 * second : 0);
    if (row >= g.rows || column >= g.columns || (g.forward && pass.footprints[row].view < 0)) continue;
    const float height = g.forward ? pass.footprints[row].height : 1;
    float* out = pass.out + dialect::row_offset(g, pass.footprints, row) + column;
#pragma unroll
    for (int k = 0; k < 2 * groups; ++k) {
      const int slice = k / 2 * cell_slices + lane % 4 * 2 + k % 2;
      if (slice >= g.slices) continue;
      const float value = sums[k / 2 * 4 + 2 * second + k % 2] *
                          power_of_two(-slice_exponent(__ldg(pass.peaks + slice))) * height;
      if (pass.first_term == 0) {
        out[slice * g.out_slice] = value;
      } else {
        atomicAdd(out + slice * g.out_slice,
                  value);  // One thread owns each output; this only saves the wait for a load.
      }
    }
  }
}

#endif

template <int groups>
__global__ void __launch_bounds__(block_threads, 1)
    gather_tiles([[maybe_unused]] const __grid_constant__ Pass pass) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ __align__(128) char memory[];
  const Place block = block_place(pass);
  if (block.column >= pass.gather.columns ||
      dialect::is_outside(pass.gather.field, block.column, block.row, pass.tiling.block_columns(),
                          pass.tiling.block_rows(), 1)) {
    return;
  }
  // Cells that no copy reaches get weights of 0, but must not be NaN.
  for (int i = cell_bytes * threadIdx.x; i < pass.ring_bytes; i += cell_bytes * block_threads) {
    *reinterpret_cast<uint4*>(memory + i) = {};
  }
  __syncthreads();
  const Shared ring = __shfl_sync(~0U, shared_address(memory), 0);  // The shuffle keeps it in a register.
  // compute-sanitizer's synccheck loses count of barriers that several lanes start at once.
  if (threadIdx.x == 0) {
    for (int i = 0; i < pass.tiling.stages; ++i) {
      const Stage stage{ring + i * pass.stage_bytes};
      init_barrier(stage.full(), 2 * 32);  // Each lane's copies, and its order.
      init_barrier(stage.empty(), 32 * summing_warps);
    }
  }
  __syncthreads();

  const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
  if (warp >= summing_warps) {
    shrink_registers<64>();  // All start with 96.
    load_stages<round_up(groups, 2)>(pass, ring, block, warp - summing_warps);
  } else {
    grow_registers<104>();
    Sums<groups> sums = {};
    sum_stages<groups>(pass, ring, warp, sums);
    store_sums<groups>(pass, warp_place(pass.tiling, block, warp), sums);
  }
#endif
}

using TileKernel = void (*)(Pass);

TileKernel kernel_for(const Tiling& tiling) {
  return [&]<int... less>(std::integer_sequence<int, less...>) {
    return std::array<TileKernel, sizeof...(less)>{gather_tiles<less + 1>...}.at(tiling.used_groups - 1);
  }(std::make_integer_sequence<int, 16>());
}

}  // namespace

const void* sum_kernel(const Tiling& tiling) { return reinterpret_cast<const void*>(kernel_for(tiling)); }

void queue_packing(const Pass& pass, cudaStream_t stream) {
  const dim3 threads(32, 8);
  const bool along_samples = pass.gather.in_sample == 1;
  const Index tiles_down = divide_up(along_samples ? pass.gather.terms : pass.runs * run_cells, threads.y);
  const Index tiles_across = divide_up(along_samples ? pass.runs * run_cells : pass.gather.terms, threads.x);
  find_peaks<<<dim3(std::min<Index>(tiles_down, 256), pass.gather.slices), threads, 0, stream>>>(pass);
  pack_cells<<<dim3(tiles_down * tiles_across, pass.tiling.groups), threads, 0, stream>>>(pass);
}

void queue_sums(const Pass& pass, cudaStream_t stream) {
  const Index down = divide_up(pass.gather.rows, pass.tiling.block_rows());
  const Index across = round_up(divide_up(pass.gather.columns, pass.tiling.block_columns()), strip_blocks);
  kernel_for(pass.tiling)<<<down * across, block_threads, pass.ring_bytes, stream>>>(pass);
}

}  // namespace tomolith::tensor
