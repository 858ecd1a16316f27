#pragma once

#include "tomolith/tasks/recon_plan.hpp"
#include "tomolith/tasks/stream.hpp"

namespace tomolith {

struct ReconReport : Report {
  double center = 0;
  Index repaired = 0;                     ///< Pixels that gave no valid value.
  std::optional<Summary> solver;          ///< Over all slabs.
  std::shared_ptr<const ReconPlan> plan;  ///< Only of a volume that this process wrote to disk.
};

/// Streams the plan's volume to `writer`, and leaves that to be committed. Several devices share the work.
ReconReport run_recon(const ReconPlan& plan, std::span<const Device> devices, Writer& writer,
                      Monitor& monitor = Monitor::silent());

inline ReconReport run_recon(const ReconPlan& plan, const Device& device, Writer& writer,
                             Monitor& monitor = Monitor::silent()) {
  return run_recon(plan, {&device, 1}, writer, monitor);
}

/// Throws what creating a volume there would, as far as that can be known without its shape.
void require_writable(const OutputOptions& output);

/// The two halves of `reconstruct`, for a caller that plans one scan while another runs.
struct PlannedRecon {
  /// Finds the axis and aligns the views.
  PlannedRecon(const Scan& scan, const ReconOptions& options, Monitor& monitor);

  ReconReport run(const std::shared_future<std::vector<Device>>& devices, const OutputOptions& output,
                  Monitor& monitor) const;

  ReconOptions given;
  std::shared_ptr<const ReconPlan> plan;
  double seconds = 0;
};

/// From a scan to a volume on disk. Where the resources name several ranks, all call it, and the first one's
/// report is that of the whole.
ReconReport reconstruct(const Scan& scan, const ReconOptions& options, const OutputOptions& output,
                        Monitor& monitor = Monitor::silent());

}  // namespace tomolith
