#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tomolith/core/options.hpp"
#include "tomolith/core/shape.hpp"

namespace tomolith {

class Backend;
class Pool;
class Staging;
class Threads;

enum class DeviceKind { cpu, cuda, opencl };

struct DeviceInfo {
  DeviceKind kind = DeviceKind::cpu;
  std::string name;         ///< As `--device` takes it: "cuda:0".
  std::string description;  ///< "NVIDIA H100 80GB HBM3"
  Index memory = 0;         ///< Bytes.
  /// How `auto` ranks it. The CPU has 1, and a device that is slower than the CPU has 0.
  double rank = 0;
  std::string problem;  ///< Why it cannot be used. Empty if it can.
};

struct DeviceOptions {
  std::string device = "auto";
  std::optional<Index> threads;

  void declare(Options& options);
};

/// Every device, and an entry with a `problem` for each back end that has none.
std::vector<DeviceInfo> list_devices();

/// A cheap handle to a device's memory, one ordered queue on it and that queue's memory pool.
/// Work on a GPU is queued and runs later; transfers to and from the host wait for it.
class Device {
 public:
  /// No device. Only assignment and destruction are allowed.
  Device() = default;
  Device(std::unique_ptr<Backend> backend, std::shared_ptr<Threads> threads);

  static Device open(const DeviceOptions& options = {});
  /// With `threads` unset or above the cores that this process may use, those cores.
  static Device cpu(std::optional<Index> threads = {});

  /// Another queue and pool on the same device, one for each `number`. They last as long as this one, so
  /// repeated work finds its buffers ready. Memory may pass between queues once the first has finished with
  /// it.
  Device sibling(std::size_t number) const;

  const DeviceInfo& info() const;
  DeviceKind kind() const { return info().kind; }
  bool shares_memory_with(const Device& other) const;
  Index free_memory() const;
  /// Returns the memory that the pools, the siblings' included, keep for later.
  void trim() const;
  /// Waits for all queued work.
  void finish() const;

  /// The number of host threads that work for this device.
  Index threads() const;
  /// Calls `body(i)` for each `i` below `count` on those threads.
  void parallel_for(Index count, const std::function<void(Index)>& body) const;

  Backend& backend() const;
  Pool& pool() const;
  Staging& staging() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Puts the work queued on a CUDA device during its life into the order of a caller's `cudaStream_t`: after
/// what that stream holds now, and before what it gets later. Neither end waits on the host.
class StreamOrder {
 public:
  StreamOrder(Device device, void* stream);
  StreamOrder(const StreamOrder&) = delete;
  StreamOrder& operator=(const StreamOrder&) = delete;
  ~StreamOrder();

 private:
  Device device_;
  void* stream_;
};

}  // namespace tomolith
