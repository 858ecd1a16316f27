#include "tomolith/pipeline/chain.hpp"

#include <algorithm>
#include <condition_variable>
#include <future>
#include <map>
#include <mutex>

#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

/// Gives batch after batch of several inputs.
class Zip {
 public:
  Zip(Ports& ports, const std::vector<Items>& inputs)
      : ports_(ports), inputs_(inputs), padded_(inputs.size()), stale_(inputs.size()) {}

  /// They last until the next call. No batch is larger than the one before.
  std::vector<View<const float>> next(Index items) {
    std::vector<View<const float>> batches;
    batches.reserve(inputs_.size());
    for (std::size_t k = 0; k < inputs_.size(); ++k) batches.push_back(next_of(k, items));
    done_ += items;
    return batches;
  }

 private:
  View<const float> next_of(std::size_t k, Index items) {
    const Items& input = inputs_[k];
    const Index depth = input.shape.z;
    const auto repeat = [&](Index item, Index from, Index to) {
      for (Index place = from; place < to; ++place)
        copy(padded_[k].frames(item * depth, depth), padded_[k].frames(place * depth, depth));
    };
    if (done_ >= input.count) {
      if (stale_[k] > 0) repeat(stale_[k], 0, stale_[k]);
      stale_[k] = 0;
      return padded_[k].frames(0, items * depth);
    }
    View<const float> batch = ports_.pull(k)->floats().on(ports_.device());
    const bool ends_early =
        done_ + items >= input.count && input.count < std::ranges::max(inputs_, {}, &Items::count).count;
    if (!ends_early) return batch;
    const Index last = input.count - done_ - 1;
    padded_[k] = Array<float>(ports_.device(), input.batch(items));
    copy(batch, padded_[k].frames(0, batch.shape().z));
    repeat(last, last + 1, items);
    stale_[k] = last;
    return padded_[k];
  }

  Ports& ports_;
  const std::vector<Items>& inputs_;
  Index done_ = 0;
  std::vector<Array<float>> padded_;  ///< For an input that has ended.
  std::vector<Index> stale_;          ///< How many of its items are not yet the last one.
};

/// The steps on one device.
class Steps {
 public:
  Steps(const std::vector<const Stage*>& stages, Device device)
      : stages_(stages), device_(std::move(device)) {
    steps_.reserve(stages.size());
    for (const Stage* stage : stages) steps_.push_back(stage->step(device_));
  }

  Slab run(Batches in, Index items) const {
    Slab out(device_, stages_[0]->out.batch(items));
    steps_[0](in, out.floats());
    for (std::size_t k = 1; k < steps_.size(); ++k) {
      Slab next(device_, stages_[k]->out.batch(items));
      steps_[k](std::array<View<const float>, 1>{out.floats()}, next.floats());
      out = std::move(next);
    }
    return out;
  }

 private:
  const std::vector<const Stage*>& stages_;
  Device device_;
  std::vector<Step> steps_;
};

/// Several workers take turns at the ports: one at a time to fetch a batch, and in order to hand on results.
class Dealer {
 public:
  Dealer(Ports& ports, const std::vector<Items>& inputs, const std::vector<const Stage*>& stages, Index batch,
         Index workers)
      : ports_(ports), zip_(ports, inputs), stages_(stages), batch_(batch), most_waiting_(4 * workers) {}

  void work(const Device& device) {
    try {
      const Interruptible scope(ports_.monitor());
      const Steps steps(stages_, device);
      while (serve(steps, device)) ports_.monitor().check();
    } catch (...) {
      ports_.fail(std::current_exception());
      const std::scoped_lock lock(sending_);
      has_failed_ = true;
      sent_more_.notify_all();
    }
  }

 private:
  bool serve(const Steps& steps, const Device& device) {
    std::unique_lock fetching(fetching_);
    {
      std::unique_lock lock(sending_);
      sent_more_.wait(lock, [&] { return has_failed_ || taken_ - sent_ < most_waiting_; });
      if (has_failed_) return false;
    }
    const Index items = std::min(batch_, stages_[0]->out.count - taken_ * batch_);
    if (items <= 0) return false;
    const Index number = taken_++;
    std::vector<Array<float>> copies;
    for (const View<const float>& batch : zip_.next(items))
      upload(batch.data(), copies.emplace_back(device, batch.shape()));
    fetching.unlock();

    const Slab made = steps.run(std::vector<View<const float>>(copies.begin(), copies.end()), items);
    Slab result(ports_.device(), made.shape);
    download(made.floats(), result.floats().data());

    const std::scoped_lock lock(sending_);
    results_.emplace(number, std::move(result));
    for (; results_.contains(sent_); ++sent_) ports_.push(std::move(results_.extract(sent_).mapped()));
    sent_more_.notify_all();
    return true;
  }

  Ports& ports_;
  Zip zip_;
  const std::vector<const Stage*>& stages_;
  Index batch_;
  Index most_waiting_;
  std::mutex fetching_;
  Index taken_ = 0;
  std::mutex sending_;
  std::condition_variable sent_more_;
  Index sent_ = 0;
  std::map<Index, Slab> results_;
  bool has_failed_ = false;
};

}  // namespace

Task chain_task(std::vector<Items> inputs, std::vector<const Stage*> stages, Index batch,
                std::vector<Device> workers) {
  return [inputs = std::move(inputs), stages = std::move(stages), batch,
          workers = std::move(workers)](Ports& ports) {
    if (workers.empty()) {
      Zip zip(ports, inputs);
      const Steps steps(stages, ports.device());
      for (Index left = stages[0]->out.count; left > 0; left -= batch)
        ports.push(steps.run(zip.next(std::min(left, batch)), std::min(left, batch)));
      return;
    }
    Dealer dealer(ports, inputs, stages, batch, std::ssize(workers));
    std::vector<std::future<void>> threads;
    threads.reserve(workers.size());
    for (const Device& device : workers)
      threads.push_back(std::async(std::launch::async, &Dealer::work, &dealer, device));
    threads.clear();
    ports.monitor().check();
  };
}

}  // namespace tomolith
