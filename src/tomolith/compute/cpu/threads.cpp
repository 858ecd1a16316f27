#include "tomolith/compute/cpu/threads.hpp"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <future>
#include <map>
#include <mutex>

#include "tomolith/core/monitor.hpp"

namespace tomolith {
namespace {

class Arena final : public Threads {
 public:
  explicit Arena(int count) : arena_(count) {}

  Index count() const override { return arena_.max_concurrency(); }

  void run(Index items, const std::function<void(Index)>& body) override {
    Monitor& monitor = Interruptible::monitor();
    const auto checked = [&](Index i) {
      monitor.check();
      body(i);
    };
    if (items == 1) {
      checked(0);
      return;
    }
#ifdef __SANITIZE_THREAD__
    // ThreadSanitizer cannot see how TBB orders its threads.
    const auto every_other = [&](Index first) {
      for (Index i = first; i < items; i += 2) checked(i);
    };
    auto odd = std::async(count() > 1 ? std::launch::async : std::launch::deferred, every_other, 1);
    every_other(0);
    odd.get();
#else
    // Isolation keeps a waiting caller from taking on another caller's long loop.
    arena_.execute(
        [&] { tbb::this_task_arena::isolate([&] { tbb::parallel_for(Index{0}, items, checked); }); });
#endif
  }

 private:
  tbb::task_arena arena_;
};

}  // namespace

std::shared_ptr<Threads> Threads::shared(std::optional<Index> count) {
  static std::mutex mutex;
  static std::map<int, std::weak_ptr<Threads>> arenas;
  const Index cores = tbb::info::default_concurrency();
  const int size = static_cast<int>(std::min(count.value_or(cores), cores));
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Threads> threads = arenas[size].lock();
  if (!threads) arenas[size] = threads = std::make_shared<Arena>(size);
  return threads;
}

}  // namespace tomolith
