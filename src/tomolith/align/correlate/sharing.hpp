#pragma once

// Ways to share work out.

#include <algorithm>
#include <atomic>

#include "tomolith/compute/device.hpp"
#include "tomolith/compute/dialect.hpp"
#include "tomolith/core/monitor.hpp"

namespace tomolith {

/// A launch of at least `count` sites in which a GPU's lane takes one, for kernels that loop.
inline Shape spread(Index count) { return {1, divide_up(count, dialect::group_size), dialect::group_size}; }

/// Calls `body(first, count)` for each chunk of `total`, at most `workers` at once. On the CPU, a thread that
/// takes a small chunk through many kernels keeps it in its cache.
template <class Body>
void share_chunks(const Device& device, Index total, Index chunk, Index workers, const Body& body) {
  Monitor& monitor = Interruptible::monitor();
  std::atomic<Index> next = 0;
  device.parallel_for(std::min(workers, divide_up(total, chunk)), [&](Index) {
    for (Index first = next.fetch_add(chunk); first < total; first = next.fetch_add(chunk)) {
      monitor.check();
      body(first, std::min(chunk, total - first));
    }
  });
}

}  // namespace tomolith
