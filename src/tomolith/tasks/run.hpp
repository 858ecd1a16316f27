#pragma once

#include "tomolith/pipeline/pipeline.hpp"
#include "tomolith/tasks/recon_plan.hpp"
#include "tomolith/tasks/stream.hpp"

namespace tomolith {

struct RunOptions {
  std::string trace;
  ResourceOptions resources;
  std::vector<Device>
      devices;  ///< For a caller that keeps those of `resources` open. It is no declared option.

  void declare(Options& options);
};

/// Checks and runs a pipeline of the standard tasks and of `more`.
Report run_pipeline(const Description& description, const RunOptions& options, bool overwrite,
                    const Catalogue& more = {}, Monitor& monitor = Monitor::silent());

/// For listing them. They cannot be prepared.
Catalogue standard_tasks();

/// The options that differ from their defaults, without the resources.
Description::Properties changed_properties(ReconOptions options);

/// The pipeline that does what `reconstruct` does with these.
Description recon_pipeline(const std::filesystem::path& scan, ScanOptions input, ReconOptions options,
                           const OutputOptions& output);

// Tasks that join a pipeline to its caller.

/// A source of the frames of `stack`.
TaskType feed_task(std::string name, std::shared_ptr<const Reader> stack);
/// A sink. `open(items)` is called while the pipeline is checked.
TaskType drain_task(std::string name, std::function<std::shared_ptr<Writer>(const Items&)> open);
/// Calls `function(in, out)` on the host for each item of its inputs. The result has `shape`, or that of the
/// first.
using HostFunction = std::function<void(Batches in, const View<float>& out)>;
TaskType function_task(std::string name, Index inputs, std::optional<Shape> shape, HostFunction function);

}  // namespace tomolith
