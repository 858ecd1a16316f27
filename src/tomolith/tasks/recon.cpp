#include "tomolith/tasks/recon.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tomolith/compute/elementwise.hpp"
#include "tomolith/core/stopwatch.hpp"
#include "tomolith/tomo/gather.hpp"
#include "tomolith/tomo/projector.hpp"
#include "tomolith/tomo/row_map.hpp"

namespace tomolith {
namespace {

constexpr Index float_bytes = sizeof(float);
/// More repaired pixels than this share point to wrong flats or a wrong `--values`.
constexpr double usual_repairs = 0.02;

Geometry slab_of(const Geometry& geometry, Index first, Index count) {
  const Grid& grid = geometry.volume();
  return geometry.with_volume(grid.part({first, first + count}, {0, grid.shape.y}, {0, grid.shape.x}));
}

/// A solver must explain all that the rays cross, so it gets the wanted voxels extended to the usual slice.
struct Domain {
  explicit Domain(const Geometry& geometry) {
    const Grid& wanted = geometry.volume();
    const double edge = geometry.default_volume().origin.x;
    const auto span = [&](double origin, double side, Index count) {
      return Range{std::min<Index>(0, std::llround((edge - origin) / side)),
                   std::max<Index>(count, std::llround((-edge - origin) / side) + 1)};
    };
    const Range y = span(wanted.origin.y, wanted.voxel.y, wanted.shape.y);
    const Range x = span(wanted.origin.x, wanted.voxel.x, wanted.shape.x);
    grid = wanted.part({0, wanted.shape.z}, y, x);
    corner = {0, -y.begin, -x.begin};
  }

  Grid grid;
  Shape corner;  ///< Of the wanted voxels.
};

/// Slabs are independent problems, so their squared norms add.
void merge(std::optional<Summary>& whole, const Summary& part) {
  if (!whole) whole = Summary{.stop_reason = StopReason::converged};
  const double norm = std::hypot(whole->data_norm, part.data_norm);
  whole->residuals.resize(std::max(whole->residuals.size(), part.residuals.size()));
  for (std::size_t i = 0; i < part.residuals.size() && norm > 0; ++i) {
    whole->residuals[i] =
        std::hypot(whole->residuals[i] * whole->data_norm, part.residuals[i] * part.data_norm) / norm;
  }
  whole->data_norm = norm;
  if (part.stop_reason != StopReason::converged) whole->stop_reason = part.stop_reason;
}

/// Turns one sinogram for each slice into those slices.
class SlabMethod {
 public:
  SlabMethod(const ReconOptions& options, std::optional<Summary>& summary)
      : options_(options), summary_(summary) {}

  void run(const Geometry& geometry, const View<const float>& sinograms, const View<float>& volume,
           Monitor& monitor) {
    const Device& device = volume.device();
    if (options_.method == Method::fbp) {
      // Slabs differ only in their height, which the plan does not depend on.
      if (std::exchange(planned_, volume.shape()) != volume.shape())
        fbp_.emplace(device, geometry, options_.fbp);
      fbp_->run(sinograms, volume);
      return;
    }
    const Domain domain(geometry);
    const Vector<float> x = filled(device, domain.grid.shape, 0);
    merge(summary_,
          run_solver<float>(options_.method, options_.solver,
                            Projector(device, geometry.with_volume(domain.grid), options_.fbp.precision),
                            sinograms, x, monitor));
    copy_box(x.block(), domain.corner, volume, {}, volume.shape());
    if (!options_.fbp.no_mask) mask_field(volume, geometry);
  }

  static Index memory(const Device& device, const Geometry& geometry, const ReconOptions& options) {
    if (options.method == Method::fbp) return Fbp::memory(device, geometry, options.fbp);
    const Geometry whole = geometry.with_volume(Domain(geometry).grid);
    const Shape volume = whole.volume().shape;
    return Projector::memory(device, whole) +
           (3 * volume.size() + 3 * whole.projection_shape().size() + 17 * volume.frame_size()) * float_bytes;
  }

 private:
  const ReconOptions& options_;
  std::optional<Summary>& summary_;
  std::optional<Fbp> fbp_;
  Shape planned_;
};

Index slab_memory(const ReconPlan& plan, const Device& device, Index slices) {
  const Geometry slab = slab_of(plan.geometry, 0, slices).with_rows_on_slices();
  const bool aligned = rows_are_slices(plan.geometry);
  const double rows_per_slice = std::abs(slab.volume().voxel.z / plan.geometry.views().front().row.z);
  const Index rows =
      aligned ? slices : std::min<Index>(plan.selection.shape().y, std::ceil(slices * rows_per_slice) + 3);
  const Index floats =
      Graph::items_in_flight * slab.volume().shape.size() + (aligned ? 0 : slab.projection_shape().size());
  return plan.sinograms.memory(plan.selection, rows) + floats * float_bytes +
         SlabMethod::memory(device, slab, plan.options);
}

void report_repairs(Index repaired, Index pixels, Monitor& monitor) {
  if (repaired == 0) return;
  monitor.note(fmt::format("{} invalid pixel{} repaired", repaired, repaired == 1 ? "" : "s"));
  if (const double share = static_cast<double>(repaired) / static_cast<double>(pixels);
      share > usual_repairs) {
    monitor.warn(fmt::format(
        "{:.3g}% of the pixels gave no valid value; check --values, the flats and the darks", 100 * share));
  }
}

}  // namespace

ReconReport run_recon(const ReconPlan& plan, const Device& device, Writer& writer, Monitor& monitor) {
  const Shape shape = plan.geometry.volume().shape;
  const Index height =
      plan.options.resources.piece_size(device, shape.z, best_slice_count(device), "slice",
                                        [&](Index slices) { return slab_memory(plan, device, slices); });
  const auto slab_at = [&](Index first) {
    return slab_of(plan.geometry, first, std::min(height, shape.z - first));
  };
  std::vector<Range> rows;
  Index pixels = 0;
  for (Index first = 0; first < shape.z; first += height) {
    rows.push_back(rows_seeing_volume(slab_at(first)));
    pixels += std::ssize(plan.selection.views) * plan.selection.raw_rows(rows.back()).size() *
              plan.selection.columns.size();
  }

  ReconReport report{{shape, device.info().name}, *plan.options.center.column};
  const auto reconstruct_slabs = [&](Ports& ports) {
    SlabMethod method(plan.options, report.solver);
    Array<float> resampled;
    for (Index first = 0; const Slab* slab = ports.pull(); first += height) {
      const Geometry geometry = slab_at(first).crop(rows[first / height], {});
      const Geometry slices = geometry.with_rows_on_slices();
      View<float> sinograms = slab->floats().on(ports.device());
      if (!rows_are_slices(geometry)) {
        sinograms = resampled.reserve(ports.device(), slices.projection_shape());
        RowMap(ports.device(), geometry, RowModel::interpolation, RowMap::To::slices)
            .run(slab->floats(), sinograms);
      }
      Slab volume(ports.device(), geometry.volume().shape);
      PartMonitor part(ports.monitor(), 1.0 * first / shape.z, 1.0 * (first + volume.shape.z) / shape.z);
      method.run(slices, sinograms, volume.floats(), part);
      ports.push(std::move(volume));
    }
  };

  Graph graph;
  std::atomic<Index> repaired = 0;
  const Graph::Node volumes = graph.add("reconstruct", reconstruct_slabs,
                                        {plan.sinograms.add_to(graph, plan.selection, rows, repaired)});
  graph.add("write", write_task(writer, shape.z), {volumes});
  report.timings = graph.run(device, monitor);
  report.repaired = repaired;
  report_repairs(repaired, pixels, monitor);
  return report;
}

ReconReport reconstruct(const Scan& scan, const ReconOptions& options, const OutputOptions& output,
                        Monitor& monitor) {
  const Stopwatch clock;
  const std::shared_future<Device> device = options.resources.open();
  const ReconPlan plan(Sinograms(scan, options.invert, monitor), options, monitor);
  WriterOptions settings = plan.numbering();
  settings.overwrite = output.overwrite;
  const std::unique_ptr<Writer> writer = create_stack(output.path, plan.output(), settings);
  const double planned = clock.seconds();
  device.wait();
  const double opened = clock.seconds();

  ReconReport report = run_recon(plan, device.get(), *writer, monitor);
  monitor.check();
  writer->commit();
  report.timings.insert(report.timings.begin(), {{"center", planned}, {"device", opened - planned}});
  return report;
}

}  // namespace tomolith
