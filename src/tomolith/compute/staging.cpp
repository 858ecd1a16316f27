#include "tomolith/compute/staging.hpp"

#include <algorithm>
#include <atomic>
#include <future>

#include "tomolith/core/monitor.hpp"

namespace tomolith {
namespace {

constexpr Index piece_bytes = Index{2} << 20;
constexpr Index most_lanes = 16;

}  // namespace

void Staging::run(Shape bytes, Index threads, const std::function<void(Index, Index, Lane*)>& move) {
  const Index frames = std::clamp<Index>(piece_bytes / bytes.frame_size(), 1, bytes.z);
  const Index count = std::min({threads, most_lanes, divide_up(bytes.z, frames)});
  const bool direct = backend_.info().kind == DeviceKind::cpu;
  std::unique_lock lock(mutex_, std::defer_lock);
  if (!direct) {
    lock.lock();
    lanes_.resize(most_lanes);
    backend_.finish();
  }

  Monitor& monitor = Interruptible::monitor();
  std::atomic<Index> next = 0;
  const auto work = [&](Index number) {
    try {
      const Interruptible scope(monitor);
      Lane* lane = direct ? nullptr : &lanes_[number];
      if (const Index needed = frames * bytes.frame_size(); lane != nullptr && lane->bytes < needed) {
        if (!lane->queue) lane->queue = backend_.fork();
        lane->host = lane->queue->allocate_pinned(needed);
        if (!lane->host) lane->host = allocate_shared_host(needed);  // Works too, only slower.
        lane->bytes = needed;
      }
      for (Index first = next.fetch_add(frames); first < bytes.z; first = next.fetch_add(frames)) {
        monitor.check();
        move(first, std::min(frames, bytes.z - first), lane);
      }
    } catch (...) {
      next = bytes.z;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (Index number = 1; number < count; ++number)
    others.push_back(std::async(std::launch::async, work, number));
  work(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace tomolith
