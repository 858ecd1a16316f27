#pragma once

#include <cuda_runtime_api.h>

#include "tomolith/tomo/tuned/tensor_tiling.hpp"

namespace tomolith::tensor {

/// One launch: some terms of the slices of one pass. `gather.slices` and the pointers are those of the pass.
struct Pass {
  dialect::Gather gather;
  Tiling tiling;
  const dialect::Footprint* footprints;
  const float* in;
  float* out;
  uint4* packed;    ///< Cells as (term, run, group, sample in the run), with at least 16 samples of zeros at
                    ///< the end.
  unsigned* peaks;  ///< The bits of each slice's largest magnitude.
  int runs;
  int first_term = 0;
  int end_term = 0;
  int stage_bytes = tiling.stage_bytes();
  int ring_bytes = tiling.shared_bytes();
};

/// Fills `peaks`, which must be 0, and `packed` from all the terms.
void queue_packing(const Pass& pass, cudaStream_t stream);
/// Writes `out` or, after the first term, adds to it.
void queue_sums(const Pass& pass, cudaStream_t stream);
/// The kernel that `queue_sums` starts, for its attributes.
const void* sum_kernel(const Tiling& tiling);

}  // namespace tomolith::tensor
