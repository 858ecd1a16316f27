#include "tomolith/compute/device.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "tomolith/compute/backend.hpp"
#include "tomolith/compute/build.hpp"
#include "tomolith/compute/cpu/threads.hpp"
#include "tomolith/compute/pool.hpp"
#include "tomolith/compute/staging.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

struct Family {
  DeviceKind kind;
  const char* name;
  const char* if_not_built;
  std::vector<DeviceInfo> (*devices)() = nullptr;
  std::unique_ptr<Backend> (*open)(int) = nullptr;
};

/// The GPU back ends, the faster first.
std::array<Family, 2> families() {
  Family cuda{DeviceKind::cuda, "cuda", "this build has no CUDA; install the CUDA toolkit and build again"};
  Family opencl{DeviceKind::opencl, "opencl",
                "this build has no OpenCL; install its headers and VkFFT and build again"};
  if constexpr (has_cuda) cuda.devices = cuda_devices, cuda.open = open_cuda;
  if constexpr (has_opencl) opencl.devices = opencl_devices, opencl.open = open_opencl;
  return {cuda, opencl};
}

std::vector<DeviceInfo> devices_of(const Family& family) {
  DeviceInfo none{.kind = family.kind, .name = family.name, .problem = family.if_not_built};
  try {
    if (family.devices != nullptr) return family.devices();
  } catch (const DeviceError& error) {
    none.problem = error.what();
  }
  return {none};
}

/// The best device of `family` that ranks above `least` and opens. Otherwise null, with the reason in
/// `problem`.
std::unique_ptr<Backend> open_best(const Family& family, double least, std::string& problem) {
  std::vector<DeviceInfo> devices = devices_of(family);
  while (true) {
    const auto best = std::ranges::max_element(devices, {}, &DeviceInfo::rank);
    if (best->rank <= least) return nullptr;
    try {
      if (best->problem.empty()) return family.open(static_cast<int>(best - devices.begin()));
      problem = best->problem;
    } catch (const Error& error) {
      problem = error.what();
    }
    best->rank = least;
  }
}

std::unique_ptr<Backend> open_numbered(const Family& family, Index index, std::string& problem) {
  const std::vector<DeviceInfo> devices = devices_of(family);
  const bool exists = index < std::ssize(devices);
  problem = devices[exists ? index : 0].problem;
  if (problem.empty() && !exists) problem = fmt::format("the last one is {}", devices.back().name);
  return problem.empty() ? family.open(static_cast<int>(index)) : nullptr;
}

std::unique_ptr<Backend> open_backend(std::string_view text, const std::shared_ptr<Threads>& threads) {
  const std::size_t colon = text.find(':');
  const bool numbered = colon != std::string_view::npos;
  const Codec<int> kinds = codec::choice_of({{"cuda", 0}, {"opencl", 1}, {"cpu", 2}, {"auto", 3}});
  const std::string kind = kinds.format(kinds.parse(text.substr(0, colon)));
  std::string problem;
  for (const Family& family : families()) {
    if (kind == "auto" && !numbered) {
      if (auto backend = open_best(family, 1, problem)) return backend;
    } else if (kind == family.name) {
      auto backend = numbered
                         ? open_numbered(family, codec::integer(0).parse(text.substr(colon + 1)), problem)
                         : open_best(family, -1, problem);
      if (backend) return backend;
      throw DeviceError(
          fmt::format("{} cannot be used: {}; `tomolith devices` lists what can", text, problem));
    }
  }
  if (numbered) throw InputError(fmt::format("'{}' takes no number", kind));
  return open_cpu(threads);
}

}  // namespace

void DeviceOptions::declare(Options& options) {
  options.group("Resources");
  options.add("device", device, codec::text("auto|cpu|cuda[:N]|opencl[:N]"),
              "Where to compute; auto takes the fastest that works");
  options.add("threads", threads, codec::integer(1),
              "The most CPU threads to use (default: the cores allowed)");
}

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> all{Device::cpu().info()};
  for (const Family& family : families()) std::ranges::copy(devices_of(family), std::back_inserter(all));
  return all;
}

struct Device::State {
  State(std::unique_ptr<Backend> queue, std::shared_ptr<Threads> workers)
      : backend(std::move(queue)), threads(std::move(workers)), pool(*backend), staging(*backend) {}

  std::unique_ptr<Backend> backend;
  std::shared_ptr<Threads> threads;
  Pool pool;
  Staging staging;
  std::mutex mutex;
  std::vector<Device> siblings;
};

Device::Device(std::unique_ptr<Backend> backend, std::shared_ptr<Threads> threads)
    : state_(std::make_shared<State>(std::move(backend), std::move(threads))) {}

Device Device::open(const DeviceOptions& options) {
  auto threads = Threads::shared(validated(options).threads);
  try {
    return {open_backend(options.device, threads), threads};
  } catch (const InputError& error) {
    throw InputError(fmt::format("--device: {}", error.what()));
  }
}

Device Device::cpu(std::optional<Index> threads) { return open({"cpu", threads}); }

Device Device::sibling(std::size_t number) const {
  const std::scoped_lock lock(state_->mutex);
  while (state_->siblings.size() <= number) state_->siblings.emplace_back(backend().fork(), state_->threads);
  return state_->siblings[number];
}

void Device::trim() const {
  pool().trim();
  const std::scoped_lock lock(state_->mutex);
  for (const Device& sibling : state_->siblings) sibling.trim();
}

const DeviceInfo& Device::info() const { return backend().info(); }

bool Device::shares_memory_with(const Device& other) const {
  return state_ == other.state_ || info().name == other.info().name;
}

Index Device::free_memory() const { return backend().free_memory() + pool().idle_bytes(); }

void Device::finish() const { backend().finish(); }

Index Device::threads() const { return state_->threads->count(); }

void Device::parallel_for(Index count, const std::function<void(Index)>& body) const {
  state_->threads->run(count, body);
}

Backend& Device::backend() const { return *state_->backend; }

Pool& Device::pool() const { return state_->pool; }

Staging& Device::staging() const { return state_->staging; }

StreamOrder::StreamOrder(Device device, void* stream) : device_(std::move(device)), stream_(stream) {
  if (!device_.backend().order_with(stream_, false))
    throw DeviceError(fmt::format("{} cannot follow the caller's CUDA stream", device_.info().name));
}

StreamOrder::~StreamOrder() { device_.backend().order_with(stream_, true); }

}  // namespace tomolith
