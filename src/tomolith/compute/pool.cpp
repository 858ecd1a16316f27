#include "tomolith/compute/pool.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/compute/backend.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

/// Room above the peak, so that small blocks of changing sizes do not evict large ones.
constexpr Index slack = Index{2} << 20;
constexpr Index granule = 512;

}  // namespace

void* Pool::take(Index bytes) {
  bytes = round_up(bytes, granule);
  const std::scoped_lock lock(mutex_);
  auto fit = idle_.lower_bound(bytes);
  if (fit == idle_.end() || fit->first > 2 * bytes) fit = add_idle(bytes);
  Blocks::node_type& block = used_[fit->second];
  block = idle_.extract(fit);
  idle_bytes_ -= block.key();
  used_bytes_ += block.key();
  peak_bytes_ = std::max(peak_bytes_, used_bytes_);
  return block.mapped();
}

auto Pool::add_idle(Index bytes) -> Blocks::iterator {
  Blocks fresh{{bytes, nullptr}};
  void*& memory = fresh.begin()->second;
  shrink_to(std::max<Index>(peak_bytes_ - used_bytes_ - bytes, 0) + slack);
  memory = backend_.allocate(bytes);
  if (memory == nullptr) {
    shrink_to(0);
    memory = backend_.allocate(bytes);
  }
  if (memory == nullptr) {
    throw MemoryError(fmt::format(
        "{} has no room for an array of {}, with {} free; lower --memory or use a smaller problem",
        backend_.info().name, format_bytes(bytes), format_bytes(backend_.free_memory())));
  }
  idle_bytes_ += bytes;
  return idle_.insert(fresh.extract(bytes));
}

void Pool::give_back(void* memory) noexcept {
  const std::scoped_lock lock(mutex_);
  const Index bytes = idle_.insert(std::move(used_.extract(memory).mapped()))->first;
  used_bytes_ -= bytes;
  idle_bytes_ += bytes;
}

void Pool::trim() noexcept {
  const std::scoped_lock lock(mutex_);
  shrink_to(0);
  peak_bytes_ = used_bytes_;
}

Index Pool::idle_bytes() const {
  const std::scoped_lock lock(mutex_);
  return idle_bytes_;
}

void Pool::shrink_to(Index bytes) noexcept {
  while (idle_bytes_ > bytes) {
    const auto largest = idle_.extract(std::prev(idle_.end()));
    backend_.release(largest.mapped());
    idle_bytes_ -= largest.key();
  }
}

}  // namespace tomolith
