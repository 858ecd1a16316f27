#pragma once

#include <memory>

#include "tomolith/compute/array.hpp"

namespace tomolith {

/// Bytes outside the device. Many threads may use different parts at once.
class Store {
 public:
  virtual ~Store() = default;
  virtual void read(Index offset, Index count, std::byte* out) const = 0;
  virtual void write(Index offset, Index count, const std::byte* in) = 0;
};

class HostStore final : public Store {
 public:
  explicit HostStore(std::shared_ptr<std::byte> memory) : memory_(std::move(memory)) {}
  /// Borrows the caller's.
  explicit HostStore(std::byte* memory) : memory_(std::shared_ptr<void>(), memory) {}

  void read(Index offset, Index count, std::byte* out) const override;
  void write(Index offset, Index count, const std::byte* in) override;

 private:
  std::shared_ptr<std::byte> memory_;
};

/// Where the vectors of a problem too large for the device are kept.
struct Spill {
  /// The device memory that one operation on them may use.
  Index window_bytes = 0;
  std::function<std::shared_ptr<Store>(Index bytes)> make_store;
};

std::shared_ptr<Store> make_host_store(Index bytes);

/// Move the whole rows that `part` spans from frame `z` and row `y`, of an array of `shape` bytes.
void load_rows(const Store& store, Shape shape, Index z, Index y, const View<std::byte>& part);
void save_rows(Store& store, Shape shape, Index z, Index y, const View<const std::byte>& part);

}  // namespace tomolith
