#pragma once

#include <algorithm>
#include <mutex>
#include <string>
#include <vector>

#include "tomolith/core/monitor.hpp"

namespace tomolith {

struct Remarks {
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
};

/// Keeps each note and warning once, and passes them on if it is asked to.
class Transcript final : public PartMonitor {
 public:
  Transcript(Monitor& whole, bool passes_on) : PartMonitor(whole, 0, 1), passes_on_(passes_on) {}

  void note(std::string_view text) override {
    keep(remarks_.notes, text);
    if (passes_on_) PartMonitor::note(text);
  }
  void warn(std::string_view text) override {
    keep(remarks_.warnings, text);
    if (passes_on_) PartMonitor::warn(text);
  }

  /// For when no thread adds to them any more.
  const Remarks& remarks() const { return remarks_; }

 private:
  void keep(std::vector<std::string>& list, std::string_view text) {
    const std::scoped_lock lock(mutex_);
    if (std::ranges::find(list, text) == list.end()) list.emplace_back(text);
  }

  bool passes_on_;
  std::mutex mutex_;
  Remarks remarks_;
};

}  // namespace tomolith
