#pragma once

#include "tomolith/tasks/batch.hpp"

namespace tomolith {

/// A batch's options with the names of one scan.
struct BatchJob : BatchOptions {
  std::filesystem::path scan;
};

/// Throws if two jobs would write one file, or one would write over a scan.
std::vector<BatchJob> jobs_of(std::span<const std::filesystem::path> scans, const BatchOptions& options);

/// Those that the job's files go into.
void create_folders(const BatchJob& job);

}  // namespace tomolith
