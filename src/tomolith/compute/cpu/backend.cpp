#include "tomolith/compute/backend.hpp"

#include <fftw3.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <numeric>

#include "tomolith/compute/cpu/threads.hpp"
#include "tomolith/compute/dialect.hpp"
#include "tomolith/compute/host_memory.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

/// Elements in one thread's share. It does not depend on the threads, so neither does a sum.
constexpr Index share = 16384;

/// Only FFTW's execution is thread-safe.
std::mutex planner;

class FftwPlan final : public FftPlan {
 public:
  FftwPlan(std::shared_ptr<Threads> threads, std::span<const Index> sizes, Index batch)
      : threads_(std::move(threads)), batch_(batch) {
    std::vector<fftwf_iodim64> axes(sizes.size());
    for (Index axis = std::ssize(sizes) - 1; axis >= 0; --axis) {
      axes[axis] = {sizes[axis], size_, size_};
      size_ *= sizes[axis];
    }
    // An estimated plan is the same on every run, and only looks at the array's alignment.
    alignas(64) fftwf_complex aligned{};
    const std::scoped_lock lock(planner);
    for (const bool inverse : {false, true}) {
      for (const bool unaligned : {false, true}) {
        plan(inverse, unaligned) = fftwf_plan_guru64_dft(
            static_cast<int>(axes.size()), axes.data(), 0, nullptr, &aligned, &aligned,
            inverse ? FFTW_BACKWARD : FFTW_FORWARD, FFTW_ESTIMATE | (unaligned ? FFTW_UNALIGNED : 0));
      }
    }
  }
  FftwPlan(const FftwPlan&) = delete;
  FftwPlan& operator=(const FftwPlan&) = delete;
  ~FftwPlan() override {
    const std::scoped_lock lock(planner);
    std::ranges::for_each(plans_, fftwf_destroy_plan);
  }

  void run(Address data, bool inverse) override {
    const Index per_share = divide_up(share, size_);
    threads_->run(divide_up(batch_, per_share), [&](Index part) {
      for (Index i = part * per_share; i < std::min(batch_, (part + 1) * per_share); ++i) {
        fftwf_complex* array = static_cast<fftwf_complex*>(data.pointer()) + i * size_;
        // A transform's strides would hide from the processor that all of the array is needed.
        for (Index k = 0; k < std::min(size_, share); k += 64 / sizeof *array) __builtin_prefetch(array + k);
        fftwf_execute_dft(plan(inverse, fftwf_alignment_of(*array) != 0), array, array);
      }
    });
  }

 private:
  fftwf_plan& plan(bool inverse, bool unaligned) {
    return plans_.at((inverse ? 2 : 0) + (unaligned ? 1 : 0));
  }

  std::shared_ptr<Threads> threads_;
  Index size_ = 1;
  Index batch_;
  std::array<fftwf_plan, 4> plans_{};
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(std::shared_ptr<Threads> threads)
      : Backend({DeviceKind::cpu, "cpu",
                 fmt::format("{} thread{}", threads->count(), threads->count() == 1 ? "" : "s"),
                 total_host_memory(), 1}),
        threads_(std::move(threads)) {}

  std::unique_ptr<Backend> fork() const override { return open_cpu(threads_); }

  Index free_memory() const override { return free_host_memory(); }
  void* allocate(Index bytes) override { return bytes <= info().memory ? allocate_host(bytes) : nullptr; }
  void release(void* memory) noexcept override { std::free(memory); }

  void upload(const void* from, Address to, Index bytes) override { std::memcpy(to.pointer(), from, bytes); }
  void download(Address from, void* to, Index bytes) override { std::memcpy(to, from.pointer(), bytes); }
  void copy(Address from, Address to, Index bytes) override {
    std::memmove(to.pointer(), from.pointer(), bytes);
  }
  void finish() override {}

  double launch(const KernelCall& call) override {
    if (call.is_group())
      throw DeviceError(fmt::format("the work-group kernel {} needs a GPU", call.code.name));
    const Index segments = dialect::segment_count(call.shape);
    const Index per_share = share / std::min<Index>(call.shape.x, dialect::segment_size);
    std::vector<double> sums(divide_up(segments, per_share));
    threads_->run(std::ssize(sums), [&](Index part) {
      sums[part] = call.code.cpu(call.shape, part * per_share, std::min(segments, (part + 1) * per_share),
                                 call.arguments.data());
    });
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

  std::unique_ptr<FftPlan> plan_fft(std::span<const Index> sizes, Index batch) override {
    return std::make_unique<FftwPlan>(threads_, sizes, batch);
  }

 private:
  std::shared_ptr<Threads> threads_;
};

}  // namespace

std::unique_ptr<Backend> open_cpu(std::shared_ptr<Threads> threads) {
  return std::make_unique<CpuBackend>(std::move(threads));
}

}  // namespace tomolith
