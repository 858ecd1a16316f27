#include "tomolith/tasks/resources.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <thread>

#include "tomolith/core/error.hpp"
#include "tomolith/io/file.hpp"
#include "tomolith/io/text_list.hpp"

namespace tomolith {

namespace {

/// The devices that a name without a number may mean: the GPUs of the best kind, or else the name itself.
std::vector<DeviceOptions> spelt_out(const DeviceOptions& given) {
  const std::string name = io::lower_case(given.device);
  if (name != "auto" && name != "cuda" && name != "opencl") return {given};
  const std::vector<DeviceInfo> all = list_devices();
  for (const std::string kind : {"cuda", "opencl"}) {
    std::vector<DeviceOptions> found;
    for (const DeviceInfo& info : all) {
      if ((name == kind || name == "auto") && info.name.starts_with(kind) && info.problem.empty() &&
          info.rank > 1)
        found.push_back({info.name, given.threads});
    }
    if (!found.empty()) return found;
  }
  return {given};
}

}  // namespace

void ResourceOptions::join(Ranks& job) {
  ranks = &job;
  if (job.size() == 1) return;
  const auto [place, neighbours] = job.on_machine();
  std::vector<DeviceOptions> list = each_device();
  if (list.size() == 1) list = spelt_out(list.front());
  const auto name_for = [&](Index rank) { return list[rank % list.size()].device; };
  device = name_for(place);
  sharers = std::ranges::count(std::views::iota(Index{0}, neighbours), device, name_for);
  // A rank that `mpirun` has bound to fewer cores gets only those.
  if (!threads) threads = std::max<Index>(1, std::thread::hardware_concurrency() / neighbours);
}

void ResourceOptions::share_device(Index count) {
  sharers = count;
  if (memory) *memory /= count;
}

void ResourceOptions::declare(Options& options) {
  DeviceOptions::declare(options);
  options.add("memory", memory, codec::bytes(),
              "The most memory for arrays on the device, such as 512MiB (default: 80% of what is free)");
}

std::shared_future<Device> ResourceOptions::open() const {
  return std::async(std::launch::async, Device::open, DeviceOptions(*this));
}

std::vector<DeviceOptions> ResourceOptions::each_device() const {
  constexpr std::size_t most_devices = 64;
  std::vector<DeviceOptions> list;
  for (const std::string_view name : io::split(device, ", ")) list.push_back({std::string(name), threads});
  if (list.empty() || list.size() > most_devices)
    throw InputError(fmt::format("--device names from 1 to {} devices, not {}", most_devices, list.size()));
  return list;
}

std::shared_future<std::vector<Device>> ResourceOptions::open_all() const {
  return std::async(std::launch::async, [list = each_device()] {
    std::vector<Device> devices(list.size());
    std::ranges::transform(list, devices.begin(), Device::open);
    return devices;
  });
}

void ResourceOptions::declare_scratch(Options& options) {
  options.group("Resources");
  options.add("scratch", scratch, codec::text("FILE"),
              "The folder for work beyond memory (default: TMPDIR, or /var/tmp)");
}

Index ResourceOptions::budget(const Device& where) const {
  const Index free = where.free_memory();
  return std::min(memory.value_or(free / 5 * 4 / sharers), free);
}

void ResourceOptions::require(const Device& where, const char* unit, Index bytes) const {
  if (bytes <= budget(where)) return;
  const Index needed = round_up(bytes, 1 << 20);
  const Index free = where.free_memory();
  if (needed <= free) {
    throw MemoryError(fmt::format(
        "one {} needs {}, but the budget is {}; give --memory {} or more, or make the job smaller", unit,
        format_bytes(needed), format_bytes(budget(where)), codec::bytes().format(needed)));
  }
  throw MemoryError(
      fmt::format("one {} needs {}, but {} has {} free; choose another --device, or make the job smaller",
                  unit, format_bytes(needed), where.info().name, format_bytes(free)));
}

Index ResourceOptions::piece_size(const Device& where, Index total, Index most, const char* unit,
                                  const std::function<Index(Index)>& bytes) const {
  require(where, unit, bytes(1));
  const Index room = budget(where);
  const auto sizes = std::views::iota(Index{2}, std::clamp<Index>(most, 1, total) + 1);
  const Index largest =
      1 +
      (std::ranges::partition_point(sizes, [&](Index size) { return bytes(size) <= room; }) - sizes.begin());
  return divide_up(total, divide_up(total, largest));
}

std::string names_of(std::span<const Device> devices, Ranks& ranks) {
  std::string names;
  for (const Device& device : devices) names += (names.empty() ? "" : ",") + device.info().name;
  const std::vector<std::string> all = ranks.collect(names);
  return fmt::format("{}", fmt::join(std::set(all.begin(), all.end()), ","));
}

}  // namespace tomolith
