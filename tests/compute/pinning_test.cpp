#include <atomic>
#include <cstring>

#include "support/devices.hpp"
#include "tomolith/compute/backend.hpp"
#include "tomolith/compute/cpu/threads.hpp"

namespace tomolith {
namespace {

/// A real device on a host that has no memory left to pin.
class Unpinned final : public Backend {
 public:
  Unpinned(std::unique_ptr<Backend> real, std::atomic<int>& refusals)
      : Backend(real->info()), real_(std::move(real)), refusals_(refusals) {}

  PinnedMemory allocate_pinned(Index /*bytes*/) override {
    ++refusals_;
    return nullptr;
  }
  std::unique_ptr<Backend> fork() const override {
    return std::make_unique<Unpinned>(real_->fork(), refusals_);
  }
  Index free_memory() const override { return real_->free_memory(); }
  void* allocate(Index bytes) override { return real_->allocate(bytes); }
  void release(void* memory) noexcept override { real_->release(memory); }
  void upload(const void* from, Address to, Index bytes) override { real_->upload(from, to, bytes); }
  void download(Address from, void* to, Index bytes) override { real_->download(from, to, bytes); }
  void copy(Address from, Address to, Index bytes) override { real_->copy(from, to, bytes); }
  void finish() override { real_->finish(); }
  double launch(const KernelCall& call) override { return real_->launch(call); }
  std::unique_ptr<FftPlan> plan_fft(std::span<const Index> sizes, Index batch) override {
    return real_->plan_fft(sizes, batch);
  }

 private:
  std::unique_ptr<Backend> real_;
  std::atomic<int>& refusals_;
};

DEVICE_SUITE(Pinning);

TEST_P(Pinning, StreamsKeepEveryElementWhereItFails) {
  std::atomic<int> refusals = 0;
  const Device unpinned(std::make_unique<Unpinned>(device.backend().fork(), refusals), Threads::shared({}));
  const Shape shape{37, 101, 503};
  const std::vector<float> values = test::noise(shape.size(), 1);
  const Index frame_bytes = shape.frame_size() * Index{sizeof(float)};
  const Array<float> array(unpinned, shape);
  stream_in(array.as<std::byte>(), [&](Index first, Index count, std::byte* host) {
    std::memcpy(host, &values[first * shape.frame_size()], count * frame_bytes);
  });
  std::vector<float> back(values.size());
  stream_out(array.as<const std::byte>(), [&](Index first, Index count, const std::byte* host) {
    std::memcpy(&back[first * shape.frame_size()], host, count * frame_bytes);
  });
  EXPECT_TRUE(back == values);
  EXPECT_EQ(refusals > 0, device.kind() != DeviceKind::cpu);
}

}  // namespace
}  // namespace tomolith
