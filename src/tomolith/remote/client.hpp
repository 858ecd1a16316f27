#pragma once

// Whole jobs on a daemon, between this machine's files.

#include "tomolith/remote/job.hpp"

namespace tomolith {

struct RemoteOptions {
  std::string connection;  ///< Empty to work here.
  bool remote_files = false;

  void declare(Options& options);
  /// Only for pipelines.
  void declare_files(Options& options);
};

/// The caller's own ends of a graph, by the names of their tasks.
struct RemoteEnds {
  std::vector<std::pair<std::string, std::shared_ptr<const Reader>>> feeds;
  std::vector<std::string> drains;
  std::function<std::shared_ptr<Writer>(const std::string&, const Items&)> open_drain;
};

/// Runs a pipeline on the daemon. Its `read` and `write` tasks use this machine's files, unless
/// `remote_files`.
Report run_remotely(const Description& description, const RemoteOptions& options, bool overwrite,
                    const RemoteEnds& ends = {}, Monitor& monitor = Monitor::silent());

/// Sends the scan, and gives the slices to the writer that `open(items)` returns, which it commits.
ReconReport reconstruct_remotely(const Scan& scan, const ReconOptions& options,
                                 const std::filesystem::path& connection,
                                 const std::function<std::shared_ptr<Writer>(const Items&)>& open,
                                 Monitor& monitor = Monitor::silent());
/// The same to a file.
ReconReport reconstruct_remotely(const Scan& scan, const ReconOptions& options,
                                 const std::filesystem::path& connection, const OutputOptions& output,
                                 Monitor& monitor = Monitor::silent());

}  // namespace tomolith
