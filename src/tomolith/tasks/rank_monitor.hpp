#pragma once

#include "tomolith/core/monitor.hpp"
#include "tomolith/core/ranks.hpp"

namespace tomolith {

/// Passes on only the first rank's reports. Any rank can be cancelled.
class FirstRankMonitor : public PartMonitor {
 public:
  FirstRankMonitor(Monitor& own, const Ranks& ranks)
      : PartMonitor(ranks.is_first() ? own : Monitor::silent(), 0, 1), own_(own) {}

  bool cancelled() override { return own_.cancelled(); }

 private:
  Monitor& own_;
};

/// For a solver: the first rank also decides for all when to stop, and keeps the checkpoint.
class SolverRankMonitor final : public FirstRankMonitor, Checkpoint {
 public:
  SolverRankMonitor(Monitor& own, Ranks& ranks)
      : FirstRankMonitor(own, ranks),
        ranks_(ranks),
        kept_(FirstRankMonitor::checkpoint()),
        has_checkpoint_(ranks.follow(kept_ != nullptr)) {}

  bool satisfied() override { return ranks_.follow(FirstRankMonitor::satisfied()); }
  Checkpoint* checkpoint() override { return has_checkpoint_ ? this : nullptr; }

 private:
  bool can_resume() override { return ranks_.follow(kept_ != nullptr && kept_->can_resume()); }
  bool is_due() override { return ranks_.follow(kept_ != nullptr && kept_->is_due()); }
  void read(void* bytes, Index count) override {
    if (kept_ != nullptr) kept_->read(bytes, count);
    ranks_.broadcast(std::span(static_cast<std::byte*>(bytes), count));
  }
  void write(const void* bytes, Index count) override {
    if (kept_ != nullptr) kept_->write(bytes, count);
  }
  void commit() override {
    if (kept_ != nullptr) kept_->commit();
  }

  Ranks& ranks_;
  Checkpoint* kept_;
  bool has_checkpoint_;
};

}  // namespace tomolith
