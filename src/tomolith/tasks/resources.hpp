#pragma once

#include <functional>
#include <future>
#include <span>

#include "tomolith/compute/device.hpp"
#include "tomolith/core/ranks.hpp"

namespace tomolith {

struct ResourceOptions : DeviceOptions {
  std::optional<Index> memory;
  std::string scratch;  ///< Declared only where a solver may need it.

  Ranks* ranks = &Ranks::alone();
  Index sharers = 1;  ///< The ranks that use this one's device.

  void declare(Options& options);
  void declare_scratch(Options& options);

  /// Makes these the resources of one process among `job`. The ranks of a machine take its GPUs, or those of
  /// a list, in turn, and divide its cores.
  void join(Ranks& job);
  /// Makes the budget that of one among `count` ranks in this process.
  void share_device(Index count);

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

/// "cuda:0,cuda:1". With several ranks it is collective, and the first gets each name once.
std::string names_of(std::span<const Device> devices, Ranks& ranks = Ranks::alone());

}  // namespace tomolith
