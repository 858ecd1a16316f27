#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "tomolith/compute/backend.hpp"

namespace tomolith {

/// One thread's way to and from a GPU.
struct Lane {
  std::unique_ptr<Backend> queue;
  PinnedMemory host;
  Index bytes = 0;
};

/// Moves large arrays in pieces through a few small pinned buffers. Pinning a whole array would take
/// longer than copying it.
class Staging {
 public:
  explicit Staging(Backend& backend) : backend_(backend) {}

  /// Waits for the queue, then calls `move(first, count, lane)` for runs of the frames of `bytes` on up to
  /// `threads` threads. These may block on files, so they are not the compute threads. The CPU gets no lane.
  void run(Shape bytes, Index threads, const std::function<void(Index, Index, Lane*)>& move);

 private:
  Backend& backend_;
  std::mutex mutex_;
  std::vector<Lane> lanes_;
};

}  // namespace tomolith
