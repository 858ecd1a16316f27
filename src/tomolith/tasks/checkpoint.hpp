#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tomolith/core/monitor.hpp"
#include "tomolith/core/stopwatch.hpp"
#include "tomolith/io/output.hpp"

namespace tomolith {

/// What tells one problem from another. Norms are compared loosely, since devices round differently.
struct Identity {
  std::string text;
  std::vector<double> norms;
};

/// A monitor that keeps a solver's state in a file. Each save replaces the last only once it is whole.
class CheckpointFile final : public PartMonitor, Checkpoint {
 public:
  /// Throws if `path` exists and is not a checkpoint of this problem.
  CheckpointFile(std::filesystem::path path, double interval, Identity identity, Monitor& monitor);

  Checkpoint* checkpoint() override { return this; }

 private:
  bool can_resume() override { return saved_.has_value(); }
  void read(void* bytes, Index count) override;
  bool is_due() override;
  void write(const void* bytes, Index count) override;
  void commit() override;

  std::filesystem::path path_;
  double interval_;
  Identity identity_;
  Stopwatch since_save_;
  std::optional<io::File> saved_;
  std::optional<io::Output> next_;
  Index position_ = 0;
};

}  // namespace tomolith
