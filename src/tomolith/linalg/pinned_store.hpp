#pragma once

#include "tomolith/linalg/spill.hpp"

namespace tomolith {

/// Host memory that a GPU copies from and to by itself, at the full speed of its bus. Pinning takes longer
/// than a few copies, so this is for bytes that pass many times.
class PinnedStore final : public Store {
 public:
  /// An ordinary host store if the device refuses.
  static std::shared_ptr<Store> make(const Device& device, Index bytes);

  explicit PinnedStore(std::shared_ptr<std::byte> memory) : data_(memory.get()), host_(std::move(memory)) {}

  void read(Index offset, Index count, std::byte* out) const override { host_.read(offset, count, out); }
  void write(Index offset, Index count, const std::byte* in) override { host_.write(offset, count, in); }
  std::byte* data() const { return data_; }

 private:
  std::byte* data_;
  HostStore host_;
};

}  // namespace tomolith
