#include "tomolith/tasks/resources.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "tomolith/core/error.hpp"

namespace tomolith {

void ResourceOptions::declare(Options& options) {
  DeviceOptions::declare(options);
  options.add("memory", memory, codec::bytes(),
              "The most memory for arrays on the device, such as 512MiB (default: 80% of what is free)");
}

std::shared_future<Device> ResourceOptions::open() const {
  return std::async(std::launch::async, Device::open, DeviceOptions(*this));
}

Index ResourceOptions::piece_size(const Device& where, Index total, Index most, const char* unit,
                                  const std::function<Index(Index)>& bytes) const {
  const Index free = where.free_memory();
  const Index budget = std::min(memory.value_or(free / 5 * 4), free);
  const auto sizes = std::views::iota(Index{1}, std::clamp<Index>(most, 1, total) + 1);
  const Index largest =
      std::ranges::partition_point(sizes, [&](Index size) { return bytes(size) <= budget; }) - sizes.begin();
  if (largest > 0) return divide_up(total, divide_up(total, largest));
  const Index needed = round_up(bytes(1), 1 << 20);
  if (needed <= free) {
    throw MemoryError(fmt::format(
        "one {} needs {}, but the budget is {}; give --memory {} or more, or make the job smaller", unit,
        format_bytes(needed), format_bytes(budget), codec::bytes().format(needed)));
  }
  throw MemoryError(
      fmt::format("one {} needs {}, but {} has {} free; choose another --device, or make the job smaller",
                  unit, format_bytes(needed), where.info().name, format_bytes(free)));
}

}  // namespace tomolith
