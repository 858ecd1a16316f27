#include <cufft.h>
#include <fmt/format.h>

#include "tomolith/compute/cuda/runtime.hpp"
#include "tomolith/compute/shared_library.hpp"
#include "tomolith/core/error.hpp"

#define TOMOLITH_TEXT(number) #number
#define TOMOLITH_CUFFT_FILE(major) "libcufft.so." TOMOLITH_TEXT(major)

namespace tomolith::cuda {
namespace {

constexpr const char* library = TOMOLITH_CUFFT_FILE(CUFFT_VER_MAJOR);
TOMOLITH_LAZY(library, cufftCreate);
TOMOLITH_LAZY(library, cufftDestroy);
TOMOLITH_LAZY(library, cufftExecC2C);
TOMOLITH_LAZY(library, cufftMakePlanMany64);
TOMOLITH_LAZY(library, cufftSetStream);

void check(cufftResult status) {
  if (status == CUFFT_ALLOC_FAILED) throw MemoryError("the GPU has no room for an FFT; lower --memory");
  if (status != CUFFT_SUCCESS)
    throw DeviceError(fmt::format("cuFFT failed with status {}", static_cast<int>(status)));
}

class CufftPlan final : public FftPlan {
 public:
  explicit CufftPlan(Queue queue) : queue_(queue) { check(cufftCreate(&handle_)); }
  CufftPlan(const CufftPlan&) = delete;
  CufftPlan& operator=(const CufftPlan&) = delete;
  ~CufftPlan() override {
    const Current current(queue_.index);
    cufftDestroy(handle_);
  }

  void make(std::vector<long long> sizes, Index batch) {
    std::size_t workspace = 0;
    check(cufftMakePlanMany64(handle_, static_cast<int>(sizes.size()), sizes.data(), nullptr, 1, 0, nullptr,
                              1, 0, CUFFT_C2C, batch, &workspace));
    check(cufftSetStream(handle_, queue_.stream));
  }

  void run(Address data, bool inverse) override {
    const Current current(queue_.index);
    auto* array = static_cast<cufftComplex*>(data.pointer());
    check(cufftExecC2C(handle_, array, array, inverse ? CUFFT_INVERSE : CUFFT_FORWARD));
  }

 private:
  Queue queue_;
  cufftHandle handle_ = 0;
};

}  // namespace

void require_cufft() { cufftCreate.load(); }

std::unique_ptr<FftPlan> plan_cufft(Queue queue, std::span<const Index> sizes, Index batch) {
  const Current current(queue.index);
  auto plan = std::make_unique<CufftPlan>(queue);
  plan->make({sizes.begin(), sizes.end()}, batch);
  return plan;
}

}  // namespace tomolith::cuda
