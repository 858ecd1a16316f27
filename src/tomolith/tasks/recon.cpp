#include "tomolith/tasks/recon.hpp"

#include "tomolith/core/stopwatch.hpp"
#include "tomolith/io/format.hpp"
#include "tomolith/tasks/output_stack.hpp"
#include "tomolith/tasks/recon_parts.hpp"
#include "tomolith/tasks/scan_files.hpp"
#include "tomolith/tasks/settings.hpp"
#include "tomolith/tasks/shared_output.hpp"

namespace tomolith {
namespace {

/// Writes this rank's slices. Where they are to be turned, the first rank writes all.
ReconPart make_part(const ReconPlan& plan, std::span<const Device> devices, Writer& writer,
                    Monitor& monitor) {
  const auto make = is_one_problem(plan) ? solve_whole : stream_slabs;
  if (plan.layout.is_plain()) return make(plan, devices, writer, monitor);
  const Grid& grid = plan.geometry.volume();
  const ResourceOptions& resources = plan.options.resources;
  const std::unique_ptr<Writer> slices =
      funnel(*resources.ranks, grid.shape.frame_size() * Index{sizeof(float)},
             resources.ranks->is_first()
                 ? std::make_unique<LayoutWriter>(grid, plan.layout, writer, devices[0], resources)
                 : nullptr);
  ReconPart part = make(plan, devices, *slices, monitor);
  const Stopwatch clock;
  const Interruptible scope(monitor);
  slices->commit();
  part.timings.push_back({"turn", clock.seconds()});
  return part;
}

ReconReport report_of(const ReconPlan& plan, std::span<const Device> devices, ReconPart part,
                      Monitor& monitor) {
  Ranks& ranks = *plan.options.resources.ranks;
  part.join(ranks);
  if (ranks.is_first()) part.repairs.report(monitor);
  return {{plan.layout.shape(), names_of(devices, ranks), part.timings},
          *plan.options.center.column,
          part.repairs.count,
          part.solver};
}

}  // namespace

ReconReport run_recon(const ReconPlan& plan, std::span<const Device> devices, Writer& writer,
                      Monitor& monitor) {
  return report_of(plan, devices, make_part(plan, devices, writer, monitor), monitor);
}

void require_writable(const OutputOptions& output) {
  require_consistent(output.encoding);
  if (!io::names_folder(output.path) || !std::filesystem::is_directory(output.path))
    create_stack(output.path, {{1, 1, 1}}, {.overwrite = output.overwrite});
}

PlannedRecon::PlannedRecon(const Scan& scan, const ReconOptions& options, Monitor& monitor) : given(options) {
  const Stopwatch clock;
  plan = std::make_shared<ReconPlan>(agreed_plan(scan, options, monitor));
  seconds = clock.seconds();
}

ReconReport PlannedRecon::run(const std::shared_future<std::vector<Device>>& devices,
                              const OutputOptions& output, Monitor& monitor) const {
  Ranks& ranks = *given.resources.ranks;
  const Range own = plan->layout.is_plain() ? slices_of_rank(*plan)
                                            : Range{0, ranks.is_first() ? plan->layout.shape().z : 0};
  StackInfo info = plan->output();
  const Scan& scan = plan->sinograms.scan();
  require_apart_from(scan, {output.path});
  ReconRequest(scan.path, scan.options, given, output.encoding).record(info);
  OutputStack writer(output, info, plan->numbering(), given.resources, monitor, own);
  if (ranks.is_first()) given.files.check_plot(output.overwrite);
  const Stopwatch clock;
  devices.wait();
  const double waited = clock.seconds();

  const ReconPart part = make_part(*plan, devices.get(), writer, monitor);
  monitor.check();
  writer.commit();
  ReconReport report = report_of(*plan, devices.get(), part, monitor);
  if (report.solver && ranks.is_first()) given.files.write_plot(*report.solver, output.overwrite);
  report.timings.insert(report.timings.begin(),
                        {{given.align ? "align" : "center", seconds}, {"device", waited}});
  report.plan = plan;
  report.scaling = writer.scaling();
  return report;
}

ReconReport reconstruct(const Scan& scan, const ReconOptions& options, const OutputOptions& output,
                        Monitor& monitor) {
  require_consistent(output.encoding);
  const std::shared_future<std::vector<Device>> devices = options.resources.open_all();
  // Aligning takes long, so what would refuse the output comes first.
  if (options.align && options.resources.ranks->is_first()) require_writable(output);
  PartMonitor planning(monitor, 0, options.align ? 0.7 : 0);
  PartMonitor running(monitor, options.align ? 0.7 : 0, 1);
  return PlannedRecon(scan, options, planning).run(devices, output, running);
}

}  // namespace tomolith
