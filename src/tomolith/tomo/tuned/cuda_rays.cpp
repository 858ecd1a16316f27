#include "tomolith/tomo/tuned/cuda_rays.hpp"

#include <algorithm>

#include "tomolith/compute/cuda/runtime.hpp"
#include "tomolith/tomo/tuned/cuda_rays_kernels.hpp"

namespace tomolith::rays {

using dialect::RayPass;
using dialect::Term;

bool cuda_adjoint(const RayPass& pass, const View<const Term>& terms, const View<const float>& packed,
                  const View<float>& volume) {
  const cuda::Queue queue = cuda::queue_of(volume.device());
  if (pass.widened != 0 || pass.terms > most_terms ||
      std::min({pass.volume.a, pass.volume.b, pass.volume.c}) < cube_side / 2 ||
      queue.attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) < scatter_shared_bytes()) {
    return false;
  }
  const cuda::Current current(queue.index);
  queue_scatter(pass, terms.data(), packed.data(), volume.data(), queue.stream);
  cuda::check(cudaGetLastError());
  return true;
}

bool fits_windows(const RayPass& pass, std::span<const Term> terms) {
  // Shadows are largest at the volume's corners. A tile that still does not fit is only slow.
  for (const Term& term : terms) {
    for (int corner = 0; corner < 8; ++corner) {
      const auto place = [&](int bit, int count, int side) {
        return (corner & bit) != 0 ? std::max(0, count - side) : 0;
      };
      const dialect::BoxOutline outline = dialect::outline_of(
          &term, place(1, pass.volume.a, window_side), place(2, pass.volume.b, window_depth),
          place(4, pass.volume.c, window_side), std::min(window_side, pass.volume.a) - 1,
          std::min(window_depth, pass.volume.b) - 1, std::min(window_side, pass.volume.c) - 1, 0, 0);
      if (outline.high_column - outline.low_column > window_columns - 3 ||
          outline.high_row - outline.low_row > window_rows - 3)
        return false;
    }
  }
  return true;
}

bool cuda_interpolate(const RayPass& pass, bool is_upright, const View<const Term>& terms,
                      const View<const float>& data, const View<float>& volume) {
  const cuda::Queue queue = cuda::queue_of(volume.device());
  if (pass.terms > most_terms || pass.volume.b < window_depth / 4 ||
      Index{pass.rows} * pass.columns >= Index{1} << 31 ||
      queue.attribute(cudaDevAttrComputeCapabilityMajor) < 8) {
    return false;
  }
  const cuda::Current current(queue.index);
  queue_interpolation(pass, is_upright, terms.data(), data.data(), volume.data(), queue.stream);
  cuda::check(cudaGetLastError());
  return true;
}

}  // namespace tomolith::rays
