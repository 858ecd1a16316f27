#include "tomolith/pipeline/graph.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <future>
#include <mutex>

#include "tomolith/core/error.hpp"
#include "tomolith/core/stopwatch.hpp"

namespace tomolith {
namespace {

struct Edge {
  std::shared_ptr<const Slab> offered;
  bool ended = false;      ///< The producer is done.
  bool abandoned = false;  ///< The consumer is done.
};

/// What the tasks of one run share.
class Run final : public PartMonitor {
 public:
  explicit Run(Monitor& monitor) : PartMonitor(monitor, 0, 1) {}

  bool cancelled() override { return failed_ || PartMonitor::cancelled(); }

  /// Changes edges under the lock, once `ready` holds.
  template <class Ready, class Change>
  void when(Ready ready, Change change) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return failed_ || ready(); });
    if (failed_) throw Cancelled();
    change();
    changed_.notify_all();
  }

  void fail(const std::exception_ptr& error) {
    const std::scoped_lock lock(mutex_);
    if (!failed_.exchange(true)) error_ = error;
    changed_.notify_all();
  }

  double seconds() const { return clock_.seconds(); }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  Stopwatch clock_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

class Worker final : public Ports {
 public:
  Worker(Run& run, Device device, std::size_t number)
      : run_(run), device_(std::move(device)), number_(number) {}

  void take_from(Worker& producer) {
    producer.outputs_.push_back(&inputs_.emplace_back());
    held_.emplace_back();
  }

  /// What a failed task still holds goes only with the worker, after the device has finished with it.
  void work(const Task& task) noexcept {
    try {
      resumed_ = run_.seconds();
      const Interruptible scope(run_);
      task(*this);
      device_.finish();
      pause();
      std::ranges::fill(held_, nullptr);
      run_.when([] { return true; },
                [&] {
                  for (Edge* edge : outputs_) edge->ended = true;
                  for (Edge& edge : inputs_) edge = {.abandoned = true};
                });
    } catch (...) {
      run_.fail(std::current_exception());
    }
  }

  const Timing& timing() const { return timing_; }
  const Device& device() const override { return device_; }
  Monitor& monitor() override { return run_; }
  void fail(const std::exception_ptr& error) override { run_.fail(error); }

  const Slab* pull(std::size_t input) override {
    Edge& edge = inputs_.at(input);
    device_.finish();
    held_[input] = nullptr;
    wait([&] { return edge.offered || edge.ended; }, [&] { held_[input] = std::move(edge.offered); });
    return held_[input].get();
  }

  void push(Slab slab) override {
    device_.finish();
    auto item = std::make_shared<const Slab>(std::move(slab));
    wait([] { return true; },
         [&] {
           for (Edge* edge : outputs_) edge->offered = edge->abandoned ? nullptr : item;
           item = nullptr;
         });
    wait(
        [&] {
          return std::ranges::none_of(outputs_, [](const Edge* edge) { return edge->offered != nullptr; });
        },
        [] {});
  }

 private:
  template <class Ready, class Change>
  void wait(Ready ready, Change change) {
    run_.check();
    pause();
    run_.when(ready, change);
    const std::scoped_lock lock(timing_mutex_);
    resumed_ = run_.seconds();
  }

  void pause() {
    constexpr double shortest = 2e-6;
    const std::scoped_lock lock(timing_mutex_);
    const double seconds = run_.seconds() - resumed_;
    timing_.seconds += seconds;
    if (seconds > shortest && timing_.spans.size() < Timing::most_spans)
      timing_.spans.push_back({number_, resumed_, seconds});
    resumed_ += seconds;
  }

  Run& run_;
  Device device_;
  std::deque<Edge> inputs_;
  std::vector<Edge*> outputs_;
  std::vector<std::shared_ptr<const Slab>> held_;
  std::size_t number_;
  std::mutex timing_mutex_;
  double resumed_ = 0;
  Timing timing_;
};

}  // namespace

Graph::Node Graph::add(std::string name, Task task, std::vector<Node> inputs) {
  if (std::ranges::any_of(inputs, [&](Node input) { return input >= steps_.size(); })) {
    throw InputError("an input of the task '" + name + "' is not in the graph");
  }
  steps_.push_back({std::move(name), std::move(task), std::move(inputs)});
  return steps_.size() - 1;
}

std::vector<Timing> Graph::run(const Device& device, Monitor& monitor) const {
  Run run(monitor);
  std::deque<Worker> workers;
  for (const Step& step : steps_) {
    Worker& worker = workers.emplace_back(run, device.sibling(workers.size()), workers.size());
    for (const Node input : step.inputs) worker.take_from(workers[input]);
  }
  device.finish();
  std::vector<std::future<void>> threads;
  try {
    for (Node node = 0; node < steps_.size(); ++node) {
      threads.push_back(std::async(std::launch::async, [&, node] { workers[node].work(steps_[node].task); }));
    }
    // Some monitors learn of an interruption only on the caller's thread.
    for (const std::future<void>& thread : threads) {
      while (thread.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout) monitor.check();
    }
  } catch (...) {
    run.fail(std::current_exception());
  }
  threads.clear();
  for (const Worker& worker : workers) worker.device().finish();
  run.rethrow();

  std::vector<Timing> timings;
  for (Node node = 0; node < steps_.size(); ++node) {
    auto timing = std::ranges::find(timings, steps_[node].name, &Timing::name);
    if (timing == timings.end()) timing = timings.insert(timing, {steps_[node].name});
    const Timing& own = workers[node].timing();
    timing->seconds += own.seconds;
    timing->spans.insert(timing->spans.end(), own.spans.begin(), own.spans.end());
  }
  return timings;
}

}  // namespace tomolith
