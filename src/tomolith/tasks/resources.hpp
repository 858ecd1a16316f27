#pragma once

#include <functional>
#include <future>
#include <span>

#include "tomolith/compute/device.hpp"

namespace tomolith {

struct ResourceOptions : DeviceOptions {
  std::optional<Index> memory;
  std::string scratch;  ///< Declared only where a solver may need it.

  void declare(Options& options);
  void declare_scratch(Options& options);

  /// Starts opening the device, which for a GPU takes long enough to do other work meanwhile.
  std::shared_future<Device> open() const;

  /// The same for each of a list such as "cuda:0,cuda:1".
  std::shared_future<std::vector<Device>> open_all() const;
  std::vector<DeviceOptions> each_device() const;

  Index budget(const Device& where) const;
  /// Throws `MemoryError` unless the `bytes` of one `unit`, such as "slice", fit the budget.
  void require(const Device& where, const char* unit, Index bytes) const;

  /// The size, up to `most`, of the equal pieces that `total` is cut into, so that `bytes(size)` fits the
  /// budget.
  Index piece_size(const Device& where, Index total, Index most, const char* unit,
                   const std::function<Index(Index)>& bytes) const;
};

/// "cuda:0,cuda:1"
std::string names_of(std::span<const Device> devices);

}  // namespace tomolith
