#include "tomolith/tasks/recon.hpp"

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/core/stopwatch.hpp"
#include "tomolith/tasks/placement.hpp"
#include "tomolith/tasks/recon_slabs.hpp"
#include "tomolith/tomo/projector.hpp"

namespace tomolith {
namespace {

/// Slabs are independent problems, so their squared norms add.
void merge(std::optional<Summary>& whole, const Summary& part) {
  if (!whole) whole = Summary{.stop_reason = StopReason::converged};
  const double norm = std::hypot(whole->data_norm, part.data_norm);
  const std::size_t count = std::max(whole->residuals.size(), part.residuals.size());
  whole->residuals.resize(count, whole->residuals.empty() ? 0 : whole->residuals.back());
  for (std::size_t i = 0; i < count && norm > 0; ++i) {
    const double residual = part.residuals[std::min(i, part.residuals.size() - 1)];
    whole->residuals[i] =
        std::hypot(whole->residuals[i] * whole->data_norm, residual * part.data_norm) / norm;
  }
  whole->data_norm = norm;
  whole->stop_reason = std::max(whole->stop_reason, part.stop_reason);
}

/// Turns one sinogram for each slice into those slices.
class SlabMethod {
 public:
  explicit SlabMethod(const ReconPlan& plan) : plan_(plan), options_(plan.options) {}

  void run(const Geometry& geometry, const View<float>& sinograms, const View<float>& volume,
           Monitor& monitor) {
    const Device& device = volume.device();
    if (options_.method == Method::fbp) {
      // Slabs differ only in their height, which the plan does not depend on.
      if (std::exchange(planned_, volume.shape()) != volume.shape())
        fbp_.emplace(device, geometry, options_.fbp);
      fbp_->run(sinograms, volume);
      return;
    }
    const Domain domain(geometry, plan_);
    const Vector<float> x = filled(device, domain.geometry.volume().shape, 0);
    prepare_data(plan_, sinograms, monitor);
    merge(summary, run_solver<float>(options_.method, options_.solver,
                                     Projector(device, domain.geometry, options_.fbp.precision), sinograms, x,
                                     monitor));
    domain.cut(x.block(), volume, plan_);
  }

  Index memory(const Device& device, const Geometry& geometry) const {
    const Index slabs = Graph::items_in_flight * geometry.volume().shape.size() * Index{sizeof(float)};
    return slabs + (options_.method == Method::fbp ? Fbp::memory(device, geometry, options_.fbp)
                                                   : solver_memory(device, Domain(geometry, plan_).geometry,
                                                                   vector_counts(options_.method)));
  }

  std::optional<Summary> summary;

 private:
  const ReconPlan& plan_;
  const ReconOptions& options_;
  std::optional<Fbp> fbp_;
  Shape planned_;
};

/// Lets the graphs of several devices stop at the first error of any.
class Together final : public PartMonitor {
 public:
  explicit Together(Monitor& monitor) : PartMonitor(monitor, 0, 1) {}

  bool cancelled() override { return has_failed_ || PartMonitor::cancelled(); }

  /// Calls `work(k)` for each `k` below `count` at once.
  void run(std::size_t count, const std::function<void(std::size_t)>& work) {
    const auto guarded = [&](std::size_t k) {
      try {
        work(k);
      } catch (...) {
        if (!has_failed_.exchange(true)) error_ = std::current_exception();
      }
    };
    std::vector<std::future<void>> others;
    for (std::size_t k = 1; k < count; ++k) others.push_back(std::async(std::launch::async, guarded, k));
    guarded(0);
    others.clear();
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr error_;
};

ReconReport write_slices(const ReconPlan& plan, std::span<const Device> devices, Writer& writer,
                         Monitor& monitor) {
  const ReconOptions& options = plan.options;
  if (!leaves_slices_apart(options.method) || !options.solver.checkpoint.empty() ||
      !options.files.start.empty()) {
    if (devices.size() > 1)
      throw InputError(
          "several devices share only slabs that are solved apart, without --start or --checkpoint; name one "
          "--device");
    return run_whole(plan, devices[0], writer, monitor);
  }
  const Shape shape = plan.geometry.volume().shape;
  SinogramSlabs slabs(plan, devices, [&](const Device& device, const Geometry& slab) {
    return SlabMethod(plan).memory(device, slab);
  });
  std::vector<ReconReport> parts(devices.size());
  Together together(monitor);
  together.run(devices.size(), [&](std::size_t k) {
    SlabMethod method(plan);

    Graph graph;
    const Graph::Node volumes = slabs.add_to(
        graph, k, "reconstruct",
        [&](Ports& ports, Index first, const Geometry& geometry, const View<float>& sinograms) {
          Slab volume(ports.device(), geometry.volume().shape);
          PartMonitor part(ports.monitor(), 1.0 * first / shape.z, 1.0 * (first + volume.shape.z) / shape.z);
          method.run(geometry, sinograms, volume.floats(), part);
          ports.push(std::move(volume));
        });
    graph.add("write", write_task(writer, shape.z, [&](Index i) { return *slabs.first_slice(k, i); }),
              {volumes});
    // One device may be listed twice, and then needs two sets of queues.
    parts[k].timings = graph.run(devices.size() > 1 ? devices[k].sibling(k) : devices[k], together);
    parts[k].solver = method.summary;
  });

  ReconReport report{
      {shape, names_of(devices), parts[0].timings}, *options.center.column, slabs.report_repairs(monitor)};
  for (std::size_t k = 0; k < parts.size(); ++k) {
    if (parts[k].solver) merge(report.solver, *parts[k].solver);
    for (std::size_t step = 0; k > 0 && step < report.timings.size(); ++step)
      report.timings[step].seconds += parts[k].timings[step].seconds;
  }
  return report;
}

}  // namespace

ReconReport run_recon(const ReconPlan& plan, std::span<const Device> devices, Writer& writer,
                      Monitor& monitor) {
  if (plan.layout.is_plain()) return write_slices(plan, devices, writer, monitor);
  LayoutWriter slices(plan.geometry.volume(), plan.layout, writer, devices[0], plan.options.resources);
  ReconReport report = write_slices(plan, devices, slices, monitor);
  const Stopwatch clock;
  const Interruptible scope(monitor);
  slices.commit();
  report.shape = plan.layout.shape();
  report.timings.push_back({"turn", clock.seconds()});
  return report;
}

void require_writable(const OutputOptions& output) {
  if (!std::filesystem::is_directory(output.path))
    create_stack(output.path, {{1, 1, 1}}, {.overwrite = output.overwrite});
}

ReconReport reconstruct(const Scan& scan, const ReconOptions& options, const OutputOptions& output,
                        Monitor& monitor) {
  const Stopwatch clock;
  const std::shared_future<std::vector<Device>> devices = options.resources.open_all();
  // Aligning takes long, so what would refuse the output comes first.
  if (options.align) require_writable(output);
  PartMonitor planning(monitor, 0, options.align ? 0.7 : 0);
  PartMonitor running(monitor, options.align ? 0.7 : 0, 1);
  const ReconPlan plan(Sinograms(scan, options.invert, monitor), options, planning);
  WriterOptions settings = plan.numbering();
  settings.overwrite = output.overwrite;
  const std::unique_ptr<Writer> writer = create_stack(output.path, plan.output(), settings);
  options.files.check_plot(output.overwrite);
  const double planned = clock.seconds();
  devices.wait();
  const double opened = clock.seconds();

  ReconReport report = run_recon(plan, devices.get(), *writer, running);
  monitor.check();
  writer->commit();
  if (report.solver) options.files.write_plot(*report.solver, output.overwrite);
  report.timings.insert(report.timings.begin(),
                        {{options.align ? "align" : "center", planned}, {"device", opened - planned}});
  return report;
}

}  // namespace tomolith
