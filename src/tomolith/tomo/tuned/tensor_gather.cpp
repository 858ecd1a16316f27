#include "tomolith/tomo/tuned/tensor_gather.hpp"

#include <algorithm>

#include "tomolith/compute/cuda/runtime.hpp"
#include "tomolith/tomo/tuned/tensor_kernels.hpp"

namespace tomolith {
namespace tensor {
namespace {

/// Below these, packing and half-empty tiles cost more than tensor cores gain.
constexpr int fewest_slices = 4;
constexpr int fewest_views = 4;
/// Tensor cores round their sums towards zero, so a longer run of terms would show as a bias.
constexpr int most_terms = 2560;

class TensorGatherer final : public Gatherer {
 public:
  TensorGatherer(const Device& device, const TiledPlan& tiled)
      : gather_(tiled.plan.gather),
        tiling_(tiled.tiling),
        footprints_(to_device(device, tiled.plan.footprints)),
        peaks_(device, {1, 1, tensor_slices}) {}

  void run(const View<const float>& in, const View<float>& out, Array<std::byte>& workspace) const override {
    const Device& device = footprints_.device();
    const int runs = static_cast<int>(divide_up(gather_.samples + step_samples, run_cells));
    uint4* packed = workspace.reserve(device, {gather_.terms, runs, tiling_.groups * run_cells * cell_bytes})
                        .as<uint4>()
                        .data();
    const int share = static_cast<int>(divide_up(gather_.terms, divide_up(gather_.terms, most_terms)));
    const cuda::Queue queue = cuda::queue_of(device);
    const cuda::Current current(queue.index);
    for (int first = 0; first < gather_.slices; first += tiling_.used_groups * cell_slices) {
      Pass pass{gather_,
                tiling_,
                footprints_.data(),
                in.data() + first * gather_.in_slice,
                out.data() + first * gather_.out_slice,
                packed,
                peaks_.data(),
                runs};
      pass.gather.slices = std::min(tiling_.used_groups * cell_slices, gather_.slices - first);
      cuda::check(cudaMemsetAsync(pass.peaks, 0, peaks_.bytes(), queue.stream));
      queue_packing(pass, queue.stream);
      for (; pass.first_term < gather_.terms; pass.first_term += share) {
        pass.end_term = std::min(pass.first_term + share, gather_.terms);
        queue_sums(pass, queue.stream);
      }
      cuda::check(cudaGetLastError());
    }
  }

 private:
  dialect::Gather gather_;
  Tiling tiling_;
  Array<dialect::Footprint> footprints_;
  Array<unsigned> peaks_;
};

}  // namespace
}  // namespace tensor

std::unique_ptr<Gatherer> make_tensor_gatherer(const Device& device, const GatherPlan& plan) {
  const cuda::Queue queue = cuda::queue_of(device);
  if (plan.gather.slices < tensor::fewest_slices || std::ssize(plan.footprints) < tensor::fewest_views ||
      queue.attribute(cudaDevAttrComputeCapabilityMajor) < 8) {
    return nullptr;
  }
  const int shared_bytes = queue.attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  const std::optional<tensor::TiledPlan> tiled = tensor::tile(plan, shared_bytes);
  if (!tiled) return nullptr;
  const cuda::Current current(queue.index);
  cuda::check(cudaFuncSetAttribute(tensor::sum_kernel(tiled->tiling),
                                   cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  return std::make_unique<tensor::TensorGatherer>(device, *tiled);
}

}  // namespace tomolith
