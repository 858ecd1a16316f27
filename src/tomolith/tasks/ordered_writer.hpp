#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "tomolith/core/error.hpp"
#include "tomolith/core/monitor.hpp"
#include "tomolith/io/stack.hpp"

namespace tomolith {

/// Hands frames to `take(first, count, samples)` in order. Threads that come early wait for their turn.
class OrderedWriter final : public Writer {
 public:
  OrderedWriter(Monitor& monitor, std::function<void(Index, Index, const std::byte*)> take)
      : monitor_(monitor), take_(std::move(take)) {}

  void write(Index first, Index count, const std::byte* samples) override {
    std::unique_lock lock(mutex_);
    // The thread before may have failed.
    while (!turn_.wait_for(lock, std::chrono::milliseconds(50), [&] { return next_ == first; })) {
      if (has_failed_) throw Cancelled();
      monitor_.check();
      Interruptible::monitor().check();
    }
    has_failed_ = true;
    take_(first, count, samples);
    has_failed_ = false;
    next_ += count;
    turn_.notify_all();
  }
  void commit() override {}

 private:
  Monitor& monitor_;
  std::function<void(Index, Index, const std::byte*)> take_;
  std::mutex mutex_;
  std::condition_variable turn_;
  Index next_ = 0;
  bool has_failed_ = false;
};

}  // namespace tomolith
