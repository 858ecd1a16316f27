#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <numeric>
#include <thread>

#include "tomolith/compute/cuda/runtime.hpp"
#include "tomolith/compute/dialect.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith {
namespace cuda {
namespace {

constexpr int oldest_capability = 75;

/// Faults the pages in, those of a large buffer on several threads.
void touch(std::byte* memory, Index bytes) {
  const Index piece = std::max(Index{64} << 20, divide_up(bytes, 16));
  std::vector<std::jthread> others;
  for (Index first = piece; first < bytes; first += piece)
    others.emplace_back([=] { std::memset(memory + first, 0, std::min(piece, bytes - first)); });
  std::memset(memory, 0, std::min(piece, bytes));
}

class CudaBackend final : public Backend {
 public:
  CudaBackend(DeviceInfo info, int index) : Backend(std::move(info)), queue_{index} {
    const Current current(index);
    check(cudaStreamCreateWithFlags(&queue_.stream, cudaStreamNonBlocking));
  }
  CudaBackend(const CudaBackend&) = delete;
  CudaBackend& operator=(const CudaBackend&) = delete;
  ~CudaBackend() override {
    const Current current(queue_.index);
    if (sums_ != nullptr) cudaFree(sums_);
    if (event_ != nullptr) cudaEventDestroy(event_);
    cudaStreamDestroy(queue_.stream);
  }

  Queue queue() const { return queue_; }
  std::unique_ptr<Backend> fork() const override {
    return std::make_unique<CudaBackend>(info(), queue_.index);
  }

  Index free_memory() const override {
    const Current current(queue_.index);
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total));
    return static_cast<Index>(free);
  }

  void* allocate(Index bytes) override {
    if (bytes > info().memory) return nullptr;
    const Current current(queue_.index);
    void* memory = nullptr;
    const cudaError_t status = cudaMalloc(&memory, bytes);
    if (status != cudaErrorMemoryAllocation) check(status);
    cudaGetLastError();
    return status == cudaSuccess ? memory : nullptr;
  }

  void release(void* memory) noexcept override {
    const Current current(queue_.index);
    cudaStreamSynchronize(queue_.stream);
    cudaFree(memory);
  }

  // Threads touch their own pages at once, whereas the driver would fault them in one buffer at a time.
  PinnedMemory allocate_pinned(Index bytes) override {
    const Current current(queue_.index);
    const PinnedMemory memory = allocate_shared_host(bytes);
    touch(memory.get(), bytes);
    if (cudaHostRegister(memory.get(), bytes, cudaHostRegisterDefault) != cudaSuccess) {
      cudaGetLastError();
      return nullptr;
    }
    return {memory.get(), [memory, index = queue_.index](std::byte* host) {
              const Current owner(index);
              cudaHostUnregister(host);
            }};
  }

  void upload(const void* from, Address to, Index bytes) override {
    transfer(from, to.pointer(), bytes, cudaMemcpyHostToDevice);
    finish();
  }

  void download(Address from, void* to, Index bytes) override {
    transfer(from.pointer(), to, bytes, cudaMemcpyDeviceToHost);
    finish();
  }

  void copy(Address from, Address to, Index bytes) override {
    transfer(from.pointer(), to.pointer(), bytes, cudaMemcpyDeviceToDevice);
  }

  void finish() override {
    const Current current(queue_.index);
    check(cudaStreamSynchronize(queue_.stream));
  }

  bool order_with(void* stream, bool stream_waits) noexcept override {
    const Current current(queue_.index);
    const std::scoped_lock lock(mutex_);
    auto* other = static_cast<cudaStream_t>(stream);
    return (event_ != nullptr || cudaEventCreateWithFlags(&event_, cudaEventDisableTiming) == cudaSuccess) &&
           cudaEventRecord(event_, stream_waits ? queue_.stream : other) == cudaSuccess &&
           cudaStreamWaitEvent(stream_waits ? other : queue_.stream, event_) == cudaSuccess;
  }

  double launch(const KernelCall& call) override {
    const Current current(queue_.index);
    const std::scoped_lock lock(mutex_);
    if (call.sums && sums_ == nullptr) check(cudaMalloc(&sums_, dialect::most_groups * sizeof(double)));
    Shape shape = call.shape;
    std::vector<void*> buffers(call.arguments.size());
    std::vector<void*> values{&shape, static_cast<void*>(&sums_)};
    for (std::size_t k = 0; k < buffers.size(); ++k) {
      const Argument& argument = call.arguments[k];
      buffers[k] = argument.buffer.pointer();
      values.push_back(argument.value != nullptr ? const_cast<void*>(argument.value)
                                                 : static_cast<void*>(&buffers[k]));
    }
    const Index groups = call.group_count();
    check(cudaLaunchKernel(call.code.cuda(), groups, dialect::group_size, values.data(), call.local_bytes,
                           queue_.stream));
    if (!call.sums) return 0;
    std::vector<double> sums(groups);
    download({sums_}, sums.data(), groups * Index{sizeof(double)});
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

  std::unique_ptr<FftPlan> plan_fft(std::span<const Index> sizes, Index batch) override {
    return plan_cufft(queue_, sizes, batch);
  }

 private:
  void transfer(const void* from, void* to, Index bytes, cudaMemcpyKind kind) const {
    const Current current(queue_.index);
    check(cudaMemcpyAsync(to, from, bytes, kind, queue_.stream));
  }

  Queue queue_;
  std::mutex mutex_;
  void* sums_ = nullptr;
  cudaEvent_t event_ = nullptr;
};

DeviceInfo describe(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index));
  const int capability = 10 * properties.major + properties.minor;
  DeviceInfo info{DeviceKind::cuda, fmt::format("cuda:{}", index), properties.name,
                  static_cast<Index>(properties.totalGlobalMem),
                  1.0 * capability * properties.multiProcessorCount};
  if (capability < oldest_capability) {
    info.problem =
        fmt::format("its compute capability is {}.{}, and CUDA needs 7.5 here; try --device opencl",
                    properties.major, properties.minor);
  }
  return info;
}

}  // namespace

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  if (status == cudaErrorMemoryAllocation)
    throw MemoryError("the GPU is out of memory; lower --memory or stop other programs on it");
  throw DeviceError(fmt::format("CUDA failed: {}", cudaGetErrorString(status)));
}

Current::Current(int index) noexcept {
  changed_ = cudaGetDevice(&outer_) == cudaSuccess && outer_ != index && cudaSetDevice(index) == cudaSuccess;
}

Current::~Current() {
  if (changed_) cudaSetDevice(outer_);
}

int Queue::attribute(cudaDeviceAttr name) const {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, name, index));
  return value;
}

Queue queue_of(const Device& device) { return dynamic_cast<const CudaBackend&>(device.backend()).queue(); }

}  // namespace cuda

std::vector<DeviceInfo> cuda_devices() {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) throw DeviceError("no NVIDIA driver is installed");
  if (driver / 1000 < CUDART_VERSION / 1000) {
    throw DeviceError(
        fmt::format("the NVIDIA driver supports CUDA {}.{}, but this build needs {}; update the driver or "
                    "try --device opencl",
                    driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000));
  }
  int count = 0;
  cuda::check(cudaGetDeviceCount(&count));
  cuda::require_cufft();
  std::vector<DeviceInfo> devices(count);
  for (int index = 0; index < count; ++index) devices[index] = cuda::describe(index);
  return devices;
}

std::unique_ptr<Backend> open_cuda(int index) {
  return std::make_unique<cuda::CudaBackend>(cuda::describe(index), index);
}

}  // namespace tomolith
