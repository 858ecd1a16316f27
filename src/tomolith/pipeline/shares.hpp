#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <vector>

#include "tomolith/core/shape.hpp"
#include "tomolith/core/stopwatch.hpp"

namespace tomolith {

/// Deals equal pieces of work to workers that ask ahead of their progress, so that a slow one does not hoard
/// them.
class Shares {
 public:
  Shares(Index pieces, std::size_t workers) : pieces_(pieces), workers_(workers) {}

  /// The worker's piece `i`, which is the same for whoever asks, or nothing if it gets no more. Among several
  /// workers, the second waits until the first has shown the worker's speed.
  std::optional<Index> piece(std::size_t worker, Index i);
  /// It has finished one more.
  void finish(std::size_t worker);

 private:
  struct Worker {
    std::vector<Index> taken;
    Index finished = 0;
    double pace = 0;  ///< Seconds for each piece.
    bool has_left = false;
  };

  bool is_too_slow(const Worker& worker) const;

  Index pieces_;
  Index next_ = 0;
  std::vector<Worker> workers_;
  Stopwatch clock_;
  std::mutex mutex_;
  std::condition_variable finished_;
};

}  // namespace tomolith
