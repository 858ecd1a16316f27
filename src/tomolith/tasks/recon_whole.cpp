#include <fmt/format.h>

#include <algorithm>

#include "tomolith/core/stopwatch.hpp"
#include "tomolith/tasks/placement.hpp"
#include "tomolith/tasks/rank_monitor.hpp"
#include "tomolith/tasks/recon_parts.hpp"
#include "tomolith/tomo/row_map.hpp"

namespace tomolith {
namespace {

/// What the projector was made from. The center is rounded, since the search's last digits follow the CPU.
std::string describe(const ReconPlan& plan, const Geometry& geometry) {
  const Pose& pose = geometry.views().front();
  const Grid& grid = geometry.volume();
  std::string corners;
  if (!geometry.is_level_parallel()) {
    for (const Pose& view : {pose, geometry.views()[geometry.views().size() / 3]}) {
      for (const Vec3 corner : {grid.corners()[0], grid.corners()[7]})
        corners +=
            fmt::format(", corner {:.2f} {:.2f}", view.place_of(corner).column, view.place_of(corner).row);
    }
  }
  return fmt::format("center {:.2f}, pixel {:.6g}, origin {:.6g} {:.6g} {:.6g}, reverse {}, flip {}{}",
                     pose.column_of({}), pose.pitch(), grid.origin.z, grid.origin.y, grid.origin.x,
                     plan.options.reverse, plan.options.flip_columns, corners);
}

/// Fills `b` with this rank's `rows`, where each is the sinogram of a slice. `held` bytes are in use.
void load_sinograms(const ReconPlan& plan, Range rows, const Vector<float>& b, Index held, ReconPart& report,
                    Monitor& monitor) {
  const Device& device = b.device();
  const ReconPlan part = with_slices(plan, rows);
  SinogramSlabs slabs(part, {&device, 1}, [&](const Device&, const Geometry&) { return held; }, monitor);
  Graph graph;
  slabs.add_to(graph, 0, "correct",
               [&](Ports& ports, Index first, const Geometry&, const View<float>& sinograms) {
                 ports.device().finish();
                 b.write(0, first, sinograms);
                 device.finish();
               });
  report.timings = graph.run(device, monitor);
  report.repairs += slabs.repairs();
}

/// The same for the detector's own rows.
void load_rows(const ReconPlan& plan, Range rows, const Vector<float>& b, ReconPart& report,
               Monitor& monitor) {
  const Stopwatch clock;
  Selection part = plan.selection;
  part.rows = plan.selection.raw_rows(rows);
  report.repairs += plan.sinograms.load(part, plan.options.resources, b, monitor);
  report.timings = {{"read", clock.seconds()}};
}

/// The plan with those corrections of `rows` done that take a pass of their own.
ReconPlan staged(ReconPlan plan, Range rows, const Device& device, Repairs& repairs, Monitor& monitor) {
  if (rows.size() == 0) return plan;
  if (plan.geometry.is_level_parallel()) rows = rows_seeing_volume(with_slices(plan, rows).geometry);
  plan.sinograms =
      plan.sinograms.staged(plan.selection, rows, false, device, plan.options.resources, repairs, monitor);
  return plan;
}

/// `x` is this rank's part of the solution, and `own` are the wanted slices in it.
Timing write_solution(const ReconPlan& plan, const Domain& domain, const Vector<float>& x, Range own,
                      Writer& writer, Monitor& monitor) {
  const Shape shape = plan.geometry.volume().shape;
  const Index skipped = own.begin + domain.corner.z - plan.options.resources.ranks->part(x.shape().z).begin;
  constexpr Index most_slices = 16;
  const Index height = plan.options.resources.piece_size(
      x.device(), own.size(), std::min(most_slices, divide_up(own.size(), 2)), "slice", [&](Index slices) {
        return slices * (x.shape().frame_size() + Graph::items_in_flight * shape.frame_size()) *
               Index{sizeof(float)};
      });
  Graph graph;
  const Graph::Node source = graph.add("write", [&](Ports& ports) {
    const Array<float> buffer(ports.device(), {height, x.shape().y, x.shape().x});
    for (Index first = 0; first < own.size(); first += height) {
      Slab slab(ports.device(), {std::min(height, own.size() - first), shape.y, shape.x});
      const View<float> solved = buffer.frames(0, slab.shape.z);
      x.local().on(ports.device()).read(skipped + first, 0, solved);
      domain.cut(solved, slab.floats(), plan);
      ports.push(std::move(slab));
    }
  });
  graph.add("write", write_task(writer, own.end, [&](Index i) { return own.begin + i * height; }), {source});
  return graph.run(x.device(), monitor).front();
}

ReconPart solve_as_rank(const ReconPlan& plan, const Device& device, Writer& writer, Monitor& own_monitor) {
  const ReconOptions& options = plan.options;
  Ranks& ranks = *options.resources.ranks;
  FirstRankMonitor monitor(own_monitor, ranks);
  const Domain domain(plan.geometry, plan);
  VectorCounts counts = vector_counts(options.method);
  counts.like_x += options.files.extra_volumes();
  counts.like_b += options.statistical_weights ? 1 : 0;
  const Placement placement = choose_placement(device, options.resources, domain.geometry, counts, monitor);
  const Interruptible scope(monitor);
  ReconPart report;
  const Range rows = ranks.part(domain.geometry.projection_shape().y);
  // Before the vectors take the memory.
  std::optional<ReconPlan> ready = staged(plan, rows, device, report.repairs, monitor);
  std::optional<SplitProjector> a;
  a.emplace(std::make_shared<Projector>(
                projector_for(options.method, device, domain.geometry, options.fbp.precision)),
            placement);
  const Vector<float> x = a->new_volume();
  Extras<float> extras = options.files.load(x, false);

  {
    const Vector<float> b = a->new_data();
    const Index held =
        b.local().shape().size() + (1 + options.files.extra_volumes()) * x.local().shape().size();
    if (rows.size() > 0) {
      domain.geometry.is_level_parallel()
          ? load_sinograms(*ready, rows, b.local(), placement.spill ? 0 : held * Index{sizeof(float)}, report,
                           monitor)
          : load_rows(*ready, rows, b.local(), report, monitor);
    }
    ready.reset();
    device.trim();

    const Stopwatch clock;
    PartMonitor solving(monitor, 0, 0.99);
    extras.weights = prepare_data(plan, b, monitor);
    const Summary summary = run_solver<float>(options.method, options.solver, *a, b, x, solving,
                                              std::exchange(extras, {}), describe(plan, domain.geometry));
    if (ranks.is_first()) report.solver = summary;
    report.timings.push_back({"reconstruct", clock.seconds()});
  }
  a.reset();
  device.trim();
  PartMonitor writing(monitor, 0.99, 1);
  if (const Range own = slices_of_rank(plan); own.size() > 0)
    report.timings.push_back(write_solution(plan, domain, x, own, writer, writing));
  return report;
}

}  // namespace

ReconPart solve_whole(const ReconPlan& plan, std::span<const Device> devices, Writer& writer,
                      Monitor& monitor) {
  if (devices.size() == 1) return solve_as_rank(plan, devices[0], writer, monitor);
  std::vector<ReconPart> parts(devices.size());
  Ranks::run_on_threads(std::ssize(devices), [&](Ranks& ranks) {
    const Device& device = devices[ranks.rank()];
    ReconPlan own = plan;
    own.options.resources.ranks = &ranks;
    own.options.resources.share_device(std::ranges::count_if(
        devices, [&](const Device& other) { return other.shares_memory_with(device); }));
    // One device may be listed twice, and then needs two sets of queues.
    parts[ranks.rank()] = solve_as_rank(own, device.sibling(ranks.rank()), writer, monitor);
  });
  for (std::size_t k = 1; k < parts.size(); ++k) parts[0].repairs += parts[k].repairs;
  return parts[0];
}

}  // namespace tomolith
