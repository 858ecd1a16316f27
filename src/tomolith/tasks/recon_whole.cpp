#include <fmt/format.h>

#include <algorithm>

#include "tomolith/core/stopwatch.hpp"
#include "tomolith/tasks/placement.hpp"
#include "tomolith/tasks/recon_slabs.hpp"
#include "tomolith/tomo/projector.hpp"

namespace tomolith {
namespace {

/// What the projector was made from. The center is rounded, since the search's last digits follow the CPU.
std::string describe(const ReconPlan& plan, const Geometry& geometry) {
  const Pose& pose = geometry.views().front();
  const Grid& grid = geometry.volume();
  return fmt::format("center {:.2f}, pixel {:.6g}, origin {:.6g} {:.6g} {:.6g}, reverse {}, flip {}",
                     pose.column_of({}), pose.pitch(), grid.origin.z, grid.origin.y, grid.origin.x,
                     plan.options.reverse, plan.options.flip_columns);
}

std::vector<Timing> write_solution(const ReconPlan& plan, const Domain& domain, const Vector<float>& x,
                                   Writer& writer, Monitor& monitor) {
  const Shape shape = plan.geometry.volume().shape;
  constexpr Index most_slices = 16;
  const Index height = plan.options.resources.piece_size(
      x.device(), shape.z, std::min(most_slices, divide_up(shape.z, 2)), "slice", [&](Index slices) {
        return slices * (x.shape().frame_size() + Graph::items_in_flight * shape.frame_size()) *
               Index{sizeof(float)};
      });
  Graph graph;
  const Graph::Node source = graph.add("write", [&](Ports& ports) {
    const Array<float> buffer(ports.device(), {height, x.shape().y, x.shape().x});
    for (Index first = 0; first < shape.z; first += height) {
      Slab slab(ports.device(), {std::min(height, shape.z - first), shape.y, shape.x});
      const View<float> solved = buffer.frames(0, slab.shape.z);
      x.read(first, 0, solved);
      x.device().finish();
      domain.cut(solved, slab.floats(), plan);
      ports.push(std::move(slab));
    }
  });
  graph.add("write", write_task(writer, shape.z), {source});
  return graph.run(x.device(), monitor);
}

}  // namespace

ReconReport run_whole(const ReconPlan& plan, const Device& device, Writer& writer, Monitor& monitor) {
  const ReconOptions& options = plan.options;
  const Domain domain(plan.geometry, plan);
  VectorCounts counts = vector_counts(options.method);
  counts.like_x += options.files.extra_volumes();
  counts.like_b += options.statistical_weights ? 1 : 0;
  const std::shared_ptr<const Spill> spill =
      choose_spill(device, options.resources, domain.geometry, counts, monitor);
  const Interruptible scope(monitor);
  const Vector<float> x(device, domain.geometry.volume().shape, spill);
  Extras<float> extras = options.files.load(x, false);

  ReconReport report{{plan.geometry.volume().shape, device.info().name}, *options.center.column};
  {
    const Vector<float> b = x.like(domain.geometry.projection_shape());
    const Index held = spill ? 0
                             : (b.shape().size() + (1 + options.files.extra_volumes()) * x.shape().size()) *
                                   Index{sizeof(float)};
    SinogramSlabs slabs(plan, {&device, 1}, [&](const Device&, const Geometry&) { return held; });

    Graph graph;
    slabs.add_to(graph, 0, "correct",
                 [&](Ports& ports, Index first, const Geometry&, const View<float>& sinograms) {
                   ports.device().finish();
                   b.write(0, first, sinograms);
                   device.finish();
                 });
    report.timings = graph.run(device, monitor);
    report.repaired = slabs.report_repairs(monitor);
    device.trim();

    const Stopwatch clock;
    PartMonitor solving(monitor, 0, 0.99);
    extras.weights = prepare_data(plan, b, monitor);
    report.solver = run_solver<float>(options.method, options.solver,
                                      Projector(device, domain.geometry, options.fbp.precision), b, x,
                                      solving, std::exchange(extras, {}), describe(plan, domain.geometry));
    report.timings.push_back({"reconstruct", clock.seconds()});
  }
  device.trim();
  PartMonitor writing(monitor, 0.99, 1);
  report.timings.push_back(write_solution(plan, domain, x, writer, writing).front());
  return report;
}

}  // namespace tomolith
