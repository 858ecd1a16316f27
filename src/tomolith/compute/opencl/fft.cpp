#include <fmt/format.h>

// VkFFT's own includes come first, since it is included inside a namespace.
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <memory.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tomolith/compute/opencl/api.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith::opencl {
namespace {

// VkFFT prints numbers into its kernels, and would set the whole process's locale for that.
// `NumbersInC` sets it for this thread alone.
char* setlocale(int /*category*/, const char* /*name*/) { return nullptr; }

class NumbersInC {
 public:
  NumbersInC() : outer_(uselocale(newlocale(LC_ALL_MASK, "C", nullptr))) {}
  NumbersInC(const NumbersInC&) = delete;
  NumbersInC& operator=(const NumbersInC&) = delete;
  ~NumbersInC() { freelocale(uselocale(outer_)); }

 private:
  locale_t outer_;
};

#define VKFFT_BACKEND 3
#include <vkFFT.h>

void check_vkfft(VkFFTResult status) {
  if (status == VKFFT_ERROR_FAILED_TO_ALLOCATE)
    throw MemoryError("the OpenCL device has no room for an FFT; lower --memory");
  if (status != VKFFT_SUCCESS)
    throw DeviceError(fmt::format("VkFFT failed with status {}", static_cast<int>(status)));
}

class VkfftPlan final : public FftPlan {
 public:
  VkfftPlan(Context& context, cl_command_queue queue, std::span<const Index> sizes, Index batch)
      : queue_(queue), bytes_(batch * sizeof(cl_float2)) {
    VkFFTConfiguration configuration{};
    configuration.FFTdim = sizes.size();
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      configuration.size[axis] = sizes[sizes.size() - 1 - axis];
      bytes_ *= configuration.size[axis];
    }
    configuration.numberBatches = batch;
    configuration.device = &context.device;
    configuration.context = &context.context;
    configuration.bufferSize = &bytes_;
    configuration.specifyOffsetsAtLaunch = 1;
    configuration.useLUT = 1;  // A device's own sine may have only a few digits.
    const NumbersInC numbers;
    check_vkfft(initializeVkFFT(&application_, configuration));
  }
  VkfftPlan(const VkfftPlan&) = delete;
  VkfftPlan& operator=(const VkfftPlan&) = delete;
  ~VkfftPlan() override { deleteVkFFT(&application_); }

  void run(Address data, bool inverse) override {
    buffer_ = static_cast<cl_mem>(data.memory);
    VkFFTLaunchParams launch{};
    launch.commandQueue = &queue_;
    launch.buffer = &buffer_;
    launch.bufferOffset = data.offset;
    check_vkfft(VkFFTAppend(&application_, inverse ? 1 : -1, &launch));
  }

 private:
  cl_command_queue queue_;
  uint64_t bytes_;
  cl_mem buffer_ = nullptr;
  VkFFTApplication application_{};
};

}  // namespace

std::unique_ptr<FftPlan> plan_vkfft(Context& context, cl_command_queue queue, std::span<const Index> sizes,
                                    Index batch) {
  return std::make_unique<VkfftPlan>(context, queue, sizes, batch);
}

}  // namespace tomolith::opencl
