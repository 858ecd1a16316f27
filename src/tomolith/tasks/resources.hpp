#pragma once

#include <functional>
#include <future>

#include "tomolith/compute/device.hpp"

namespace tomolith {

struct ResourceOptions : DeviceOptions {
  std::optional<Index> memory;

  void declare(Options& options);

  /// Starts opening the device, which for a GPU takes long enough to do other work meanwhile.
  std::shared_future<Device> open() const;

  /// The size, up to `most`, of the equal pieces that `total` is cut into, so that `bytes(size)` fits the
  /// memory. Throws `MemoryError` if one `unit`, such as "slice", does not.
  Index piece_size(const Device& where, Index total, Index most, const char* unit,
                   const std::function<Index(Index)>& bytes) const;
};

}  // namespace tomolith
