#pragma once

// What the CUDA back end shares with tuned kernels.

#include <cuda_runtime_api.h>

#include "tomolith/compute/backend.hpp"

namespace tomolith::cuda {

/// Throws `DeviceError`, or `MemoryError` if memory ran out, unless `status` is success.
void check(cudaError_t status);

/// Makes a GPU current on this thread, and then restores the caller's.
class Current {
 public:
  explicit Current(int index) noexcept;
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current();

 private:
  int outer_ = 0;
  bool changed_ = false;
};

struct Queue {
  int index = 0;
  cudaStream_t stream = nullptr;

  int attribute(cudaDeviceAttr name) const;
};

/// The queue of a CUDA device.
Queue queue_of(const Device& device);

/// Throws `DeviceError` if cuFFT is not installed.
void require_cufft();
std::unique_ptr<FftPlan> plan_cufft(Queue queue, std::span<const Index> sizes, Index batch);

}  // namespace tomolith::cuda
