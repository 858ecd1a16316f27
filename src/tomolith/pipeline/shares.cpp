#include "tomolith/pipeline/shares.hpp"

#include <algorithm>

#include "tomolith/core/monitor.hpp"

namespace tomolith {

bool Shares::is_too_slow(const Worker& worker) const {
  const auto done_with = [](const Worker& one, Index more) {
    return one.pace * static_cast<double>(std::ssize(one.taken) + more);
  };
  return std::ranges::any_of(workers_, [&](const Worker& other) {
    return !other.has_left && other.finished > 0 && done_with(other, pieces_ - next_) < done_with(worker, 1);
  });
}

std::optional<Index> Shares::piece(std::size_t number, Index i) {
  std::unique_lock lock(mutex_);
  Worker& worker = workers_.at(number);
  while (std::ssize(worker.taken) <= i && next_ < pieces_ && !worker.has_left) {
    if (workers_.size() > 1 && !worker.taken.empty() && worker.finished == 0) {
      finished_.wait_for(lock, std::chrono::milliseconds(50));
      Interruptible::monitor().check();
    } else if (is_too_slow(worker)) {
      worker.has_left = true;
    } else {
      worker.taken.push_back(next_++);
    }
  }
  return i < std::ssize(worker.taken) ? std::optional(worker.taken[i]) : std::nullopt;
}

void Shares::finish(std::size_t number) {
  const std::scoped_lock lock(mutex_);
  Worker& worker = workers_.at(number);
  worker.pace = clock_.seconds() / static_cast<double>(++worker.finished);
  finished_.notify_all();
}

}  // namespace tomolith
