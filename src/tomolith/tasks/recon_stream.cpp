#include <algorithm>

#include "tomolith/tasks/placement.hpp"
#include "tomolith/tasks/recon_cone.hpp"
#include "tomolith/tasks/recon_parts.hpp"

namespace tomolith {
namespace {

/// Turns one sinogram for each slice into those slices.
class SlabMethod {
 public:
  explicit SlabMethod(const ReconPlan& plan) : plan_(plan), options_(plan.options) {}

  std::optional<Summary> run(const Geometry& geometry, const View<float>& sinograms,
                             const View<float>& volume, Monitor& monitor) {
    const Device& device = volume.device();
    if (is_analytic(options_.method)) {
      // Slabs differ only in their height, which the plan does not depend on.
      if (std::exchange(planned_, volume.shape()) != volume.shape())
        fbp_.emplace(device, geometry, options_.fbp);
      fbp_->run(sinograms, volume);
      return {};
    }
    const Domain domain(geometry, plan_);
    const Vector<float> x = filled(device, domain.geometry.volume().shape, 0);
    prepare_data(plan_, sinograms, monitor);
    Summary summary =
        run_solver<float>(options_.method, options_.solver,
                          projector_for(options_.method, device, domain.geometry, options_.fbp.precision),
                          sinograms, x, monitor);
    domain.cut(x.block(), volume, plan_);
    return summary;
  }

  Index memory(const Device& device, const Geometry& geometry) const {
    const Index slabs = Graph::items_in_flight * geometry.volume().shape.size() * Index{sizeof(float)};
    return slabs + (is_analytic(options_.method) ? Fbp::memory(device, geometry, options_.fbp)
                                                 : solver_memory(device, Domain(geometry, plan_).geometry,
                                                                 vector_counts(options_.method)));
  }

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

/// Runs a graph on each device, and writes the slices `own`. `make(graph, worker, done)` adds the tasks that
/// make them.
template <class Slabs, class Make>
ReconPart run_graphs(Slabs& slabs, const Make& make, Range own, std::span<const Device> devices,
                     Writer& writer, Monitor& monitor) {
  std::vector<ReconPart> parts(devices.size());
  Together together(monitor);
  together.run(devices.size(), [&](std::size_t k) {
    Graph graph;
    const Graph::Node volumes = make(graph, k, parts[k]);
    graph.add("write",
              write_task(writer, own.end, [&](Index i) { return own.begin + *slabs.first_slice(k, i); }),
              {volumes});
    // One device may be listed twice, and then needs two sets of queues.
    parts[k].timings = graph.run(devices.size() > 1 ? devices[k].sibling(k) : devices[k], together);
  });

  ReconPart& all = parts.front();
  all.repairs = slabs.repairs();
  for (std::size_t k = 1; k < parts.size(); ++k) {
    all.join({}, parts[k].solver);
    for (std::size_t step = 0; step < all.timings.size(); ++step)
      all.timings[step].seconds += parts[k].timings[step].seconds;
  }
  return all;
}

}  // namespace

ReconPart stream_slabs(const ReconPlan& whole, std::span<const Device> devices, Writer& writer,
                       Monitor& monitor) {
  const bool is_level = whole.geometry.is_level_parallel();
  if (!is_level) monitor.note(Fbp::weighting(whole.geometry, whole.options.fbp));
  const Range own = slices_of_rank(whole);
  if (own.size() == 0) return {};
  const ReconPlan plan = with_slices(whole, own);
  if (!is_level) {
    ConeSlabs slabs(plan, devices, monitor);
    const auto make = [&](Graph& graph, std::size_t worker, ReconPart&) {
      return slabs.add_to(graph, worker);
    };
    return run_graphs(slabs, make, own, devices, writer, monitor);
  }
  SinogramSlabs slabs(
      plan, devices,
      [&](const Device& device, const Geometry& slab) { return SlabMethod(plan).memory(device, slab); },
      monitor);
  const auto make = [&](Graph& graph, std::size_t worker, ReconPart& done) {
    return slabs.add_to(
        graph, worker, "reconstruct",
        [&, method = std::make_shared<SlabMethod>(plan)](Ports& ports, Index first, const Geometry& geometry,
                                                         const View<float>& sinograms) {
          Slab volume(ports.device(), geometry.volume().shape);
          PartMonitor part(ports.monitor(), 1.0 * first / own.size(),
                           1.0 * (first + volume.shape.z) / own.size());
          done.join({}, method->run(geometry, sinograms, volume.floats(), part));
          ports.push(std::move(volume));
        });
  };
  return run_graphs(slabs, make, own, devices, writer, monitor);
}

}  // namespace tomolith
