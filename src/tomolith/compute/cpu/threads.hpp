#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "tomolith/core/shape.hpp"

namespace tomolith {

/// A bound on how many threads compute at once, however many callers there are.
class Threads {
 public:
  virtual ~Threads() = default;

  /// The process's one set of `count` threads, or of all the cores that it may use if those are fewer.
  static std::shared_ptr<Threads> shared(std::optional<Index> count);

  virtual Index count() const = 0;
  virtual void run(Index items, const std::function<void(Index)>& body) = 0;
};

}  // namespace tomolith
