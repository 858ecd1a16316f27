#pragma once

#include "tomolith/tasks/recon_page.hpp"
#include "tomolith/tasks/transcript.hpp"

namespace tomolith {

struct SharingOptions {
  bool share_center = false;
  bool share_range = false;

  void declare(Options& options);
};

/// In the output and in each option that names files, {name} stands for a scan's name without its extension,
/// {folder} for the folder that holds it, and {parent} for that folder's own name.
struct BatchOptions {
  ScanOptions input;
  ReconOptions recon;
  PageOptions page;
  SharingOptions sharing;
  OutputOptions output;
};

/// What became of one scan.
struct BatchItem {
  enum class Status { made, kept, failed };

  std::filesystem::path scan;
  std::filesystem::path output;
  Status status = Status::failed;
  std::string error;
  ReconReport report;  ///< Of one that was kept, only the shape and the center.
  Remarks remarks;
  double seconds = 0;
};

const char* to_string(BatchItem::Status status);

/// Whether a name holds one of the placeholders.
bool names_each_scan(const std::filesystem::path& output);

/// Reconstructs each scan while the next is opened, searched for its axis and read ahead. A failure spares
/// the others. An output that the same scan and options have made already is kept, unless it is to be
/// overwritten. `done` is called for each scan in turn.
std::vector<BatchItem> reconstruct_batch(std::span<const std::filesystem::path> scans,
                                         const BatchOptions& options, Monitor& monitor = Monitor::silent(),
                                         const std::function<void(const BatchItem&)>& done = {});

}  // namespace tomolith
