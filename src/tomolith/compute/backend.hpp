#pragma once

// What a back end provides: memory, a queue, launching and FFT plans. It holds no algorithm.

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "tomolith/compute/device.hpp"
#include "tomolith/compute/host_memory.hpp"
#include "tomolith/compute/kernel.hpp"

namespace tomolith {

class FftPlan {
 public:
  virtual ~FftPlan() = default;
  virtual void run(Address data, bool inverse) = 0;
};

/// Host memory that a device copies at full speed.
using PinnedMemory = std::shared_ptr<std::byte>;

class Backend {
 public:
  explicit Backend(DeviceInfo info) : info_(std::move(info)) {}
  virtual ~Backend() = default;

  const DeviceInfo& info() const { return info_; }
  virtual std::unique_ptr<Backend> fork() const = 0;

  virtual Index free_memory() const = 0;
  /// Null if there is no room.
  virtual void* allocate(Index bytes) = 0;
  /// Queued work may still be using `memory`.
  virtual void release(void* memory) noexcept = 0;
  /// Null if that is refused.
  virtual PinnedMemory allocate_pinned(Index /*bytes*/) { return nullptr; }

  /// `upload` and `download` return when they are done, and `copy` is queued.
  virtual void upload(const void* from, Address to, Index bytes) = 0;
  virtual void download(Address from, void* to, Index bytes) = 0;
  virtual void copy(Address from, Address to, Index bytes) = 0;
  virtual void finish() = 0;
  /// Makes the queue wait for a CUDA stream, or with `stream_waits` the stream for the queue. False on
  /// failure.
  virtual bool order_with(void* /*stream*/, bool /*stream_waits*/) noexcept { return false; }

  /// Queues a kernel. One that sums is waited for, and its sum returned.
  virtual double launch(const KernelCall& call) = 0;
  /// `batch` consecutive in-place transforms of complex float arrays of `sizes`, none of which is 1.
  virtual std::unique_ptr<FftPlan> plan_fft(std::span<const Index> sizes, Index batch) = 0;

 private:
  DeviceInfo info_;
};

// Each `*_devices` throws `DeviceError` with the reason if there are none.
std::unique_ptr<Backend> open_cpu(std::shared_ptr<Threads> threads);
std::vector<DeviceInfo> cuda_devices();
std::unique_ptr<Backend> open_cuda(int index);
std::vector<DeviceInfo> opencl_devices();
std::unique_ptr<Backend> open_opencl(int index);

}  // namespace tomolith
