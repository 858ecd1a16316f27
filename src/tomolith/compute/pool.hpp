#pragma once

#include <map>
#include <mutex>
#include <unordered_map>

#include "tomolith/core/shape.hpp"

namespace tomolith {

class Backend;

/// Keeps one queue's released blocks for its next allocations, so that neither waits for the device.
/// It never holds much more than was once in use at the same time.
class Pool {
 public:
  explicit Pool(Backend& backend) : backend_(backend) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { trim(); }

  /// Throws `MemoryError` with the bytes needed and free.
  void* take(Index bytes);
  void give_back(void* memory) noexcept;
  /// Returns the idle blocks to the device.
  void trim() noexcept;
  Index idle_bytes() const;

 private:
  using Blocks = std::multimap<Index, void*>;

  Blocks::iterator add_idle(Index bytes);
  void shrink_to(Index bytes) noexcept;

  Backend& backend_;
  mutable std::mutex mutex_;
  /// Each with its entry for `idle_`, so that giving it back allocates nothing.
  std::unordered_map<void*, Blocks::node_type> used_;
  Blocks idle_;
  Index used_bytes_ = 0;
  Index idle_bytes_ = 0;
  Index peak_bytes_ = 0;
};

}  // namespace tomolith
