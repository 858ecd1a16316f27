#include "tomolith/align/tuned/tensor_product.hpp"
#include "tomolith/compute/cuda/runtime.hpp"

namespace tomolith::tensor {

bool multiply_on_tensor_cores(const Device& device, const FrameProduct& product) {
  const cuda::Queue queue = cuda::queue_of(device);
  // A standardised value is at most the root of the count, and must fit a half.
  if (queue.attribute(cudaDevAttrComputeCapabilityMajor) < 8 || product.size > INT32_MAX) return false;
  const cuda::Current current(queue.index);
  queue_product(product, queue.stream);
  cuda::check(cudaGetLastError());
  return true;
}

}  // namespace tomolith::tensor
