// Tasks between sinograms and slices, in UFO's geometry, and the whole of `recon` as a source.

#include <fmt/format.h>

#include <map>
#include <numbers>

#include "tomolith/compute/elementwise.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/io/scan_setup.hpp"
#include "tomolith/tasks/catalogue/catalogue.hpp"
#include "tomolith/tasks/catalogue/frames.hpp"
#include "tomolith/tasks/catalogue/live.hpp"
#include "tomolith/tasks/ordered_writer.hpp"
#include "tomolith/tasks/placement.hpp"
#include "tomolith/tasks/recon.hpp"
#include "tomolith/tasks/scan_geometry.hpp"
#include "tomolith/tomo/footprint.hpp"
#include "tomolith/tomo/padding.hpp"
#include "tomolith/tomo/projector.hpp"

namespace tomolith::catalogue {
namespace {

/// The axis lies at `(axis, axis)` of the slice, measured from its corner, and a point at `(x, y)` from there
/// falls at `axis + x cos a + y sin a`.
struct Rays {
  std::optional<double> axis;
  std::optional<double> step;
  double offset = 0;
  std::string angles;
  Precision precision = Precision::fast;

  void declare(Options& options) {
    options.add("axis-pos", axis, codec::real(-1e6, 1e6),
                "From the detector's edge, so the center plus 0.5 (default: the middle)");
    options.add("angle-step", step, codec::real(-7, 7),
                "Radians from one view to the next (default: a half turn over all)");
    options.add("angle-offset", offset, codec::real(-7, 7), "Radians added to every angle");
    options.add("angles", angles, codec::text("FILE"), "One angle per view in degrees, in place of the step");
    declare_precision(options, precision);
  }

  Geometry geometry(Index views, Index width) const {
    if (step && !angles.empty())
      throw InputError("angles and angle-step both set the views; give one of them");
    std::vector<double> list = angles.empty() ? std::vector<double>(std::min(views, Geometry::most_views + 1))
                                              : read_angle_list(angles);
    if (!angles.empty() && std::ssize(list) != views)
      throw InputError(fmt::format("{} has {} angles, but there are {} views", angles, list.size(), views));
    for (Index k = 0; k < std::ssize(list); ++k) {
      const double angle = angles.empty() ? static_cast<double>(k) *
                                                step.value_or(std::numbers::pi / static_cast<double>(views))
                                          : list[k];
      list[k] = -std::remainder(offset + angle, 2 * std::numbers::pi);
    }
    const double center = axis.value_or(0.5 * static_cast<double>(width)) - 0.5;
    return Geometry::parallel(list, {1, width, 1, center})
        .with_volume({{1, width, width}, {1, 1, 1}, {-center, -center, 0}});
  }
};

/// The same, or a fan beam in which each sinogram is that of its own plane.
struct Fan : Rays {
  Setup setup;
  std::optional<double> pixel_size;

  void declare(Options& options) {
    Rays::declare(options);
    declare_distances(options, setup);
    options.add("pixel-size", pixel_size, codec::length(), "Of the detector, which a fan beam needs");
  }

  Geometry geometry(Index views, Index width) const {
    Geometry parallel = Rays::geometry(views, width);
    if (!pixel_size && setup == Setup{}) return parallel;
    const double center = center_of(parallel);
    const Geometry rays =
        rays_of({.pixel_size = pixel_size, .angles = parallel.angles(), .center = center, .setup = setup},
                parallel.projection_shape());
    const Vec3 voxel = rays.default_volume().voxel;
    return Geometry::from_poses(1, width, rays.views(),
                                Grid{{1, width, width}, voxel, {-center * voxel.x, -center * voxel.y, 0}});
  }
};

/// Takes each item of a batch alone.
Stage one_by_one(Stage stage) {
  stage.best_batch = nullptr;
  stage.memory = [batched = stage.memory](const Device& device, Index) { return batched(device, 1); };
  stage.step = [batched = stage.step](const Device& device) -> Step {
    return [step = batched(device)](Batches from, const View<float>& out) {
      for (Index k = 0; k < out.shape().z; ++k) step(std::array{from[0].frames(k, 1)}, out.frames(k, 1));
    };
  };
  return stage;
}

/// Between `(view, slice, column)` and slices.
using Work = std::function<void(const View<const float>&, const View<float>&)>;

/// `plan(device, geometry)` makes the work for a batch of slices, once for each size of batch.
Stage slice_stage(const Geometry& geometry, bool to_slices, VectorCounts counts,
                  const std::function<Work(const Device&, const Geometry&)>& plan) {
  const Shape sinogram{1, geometry.projection_shape().z, geometry.projection_shape().x};
  const auto batched = [=](Index slices) {
    return geometry.is_cone() ? geometry : geometry.with_slices(slices);
  };
  const Stage stage{
      .out = {to_slices ? geometry.volume().shape : sinogram},
      .step = [=](const Device& device) -> Step {
        return [=, plans = std::map<Index, Work>()](Batches from, const View<float>& out) mutable {
          const Index slices = out.shape().z;
          if (!plans.contains(slices)) plans = {{slices, plan(device, batched(slices))}};
          const Array<float> views(device, {sinogram.y, slices, sinogram.x});
          to_slices ? swap_frames_and_rows(from[0], views) : plans[slices](from[0], views);
          to_slices ? plans[slices](views, out) : swap_frames_and_rows(views, out);
        };
      },
      .best_batch = best_slice_count,
      .memory =
          [=](const Device& device, Index batch) {
            return solver_memory(device, batched(std::min(batch, Geometry::longest_side)), counts);
          }};
  return geometry.is_cone() ? one_by_one(stage) : stage;
}

struct Backproject : Rays {
  std::optional<Index> total;
  Shape corner;
  Shape box;

  void declare(Options& options) {
    Rays::declare(options);
    options.add("num-projections", total, count_codec(),
                "The views in a half turn (default: the sinogram's)");
    options.add("roi-x", corner.x, count_codec(0), "The slice's first column");
    options.add("roi-y", corner.y, count_codec(0), "The slice's first row");
    options.add("roi-width", box.x, count_codec(0), "Its columns; 0 is the detector's");
    options.add("roi-height", box.y, count_codec(0), "Its rows; 0 is the detector's");
  }

  Stage prepare(Inputs in) const {
    const Shape shape = real_shape(in, true);
    Rays rays = *this;
    if (total && !step && angles.empty()) rays.step = std::numbers::pi / static_cast<double>(*total);
    const Geometry whole = rays.geometry(shape.y, shape.x);
    const auto side = [&](Index first, Index count) {
      return Range{first, first + (count > 0 ? count : shape.x)};
    };
    const Geometry part =
        whole.with_volume(whole.volume().part({0, 1}, side(corner.y, box.y), side(corner.x, box.x)));
    const std::vector weights(shape.y, std::numbers::pi / static_cast<double>(shape.y));
    return slice_stage(part, true, {0, 1},
                       [weights, chosen = precision](const Device& device, const Geometry& geometry) -> Work {
                         const std::shared_ptr<Gatherer> gatherer =
                             make_gatherer(device, plan_interpolation(geometry, weights), chosen);
                         return [gatherer, workspace = std::make_shared<Array<std::byte>>()](
                                    const View<const float>& views, const View<float>& out) {
                           gatherer->run(views, out, *workspace);
                         };
                       });
  }
};

struct Forwardproject : Fan {
  Index number = 256;

  void declare(Options& options) {
    options.add("number", number, codec::integer(1, Geometry::most_views), "Of views");
    Fan::declare(options);
  }

  Stage prepare(Inputs in) const {
    const Shape shape = real_shape(in, true);
    require_shape("a slice", shape, {1, shape.x, shape.x});
    return slice_stage(geometry(number, shape.x), false, {0, 1},
                       [chosen = precision](const Device& device, const Geometry& rays) -> Work {
                         return [projector = std::make_shared<Projector>(device, rays, chosen)](
                                    const View<const float>& slices, const View<float>& out) {
                           projector->apply(slices, out);
                         };
                       });
  }
};

template <class Beam, Method method>
struct Filtered : Beam, FilterOptions, PaddingOption {
  void declare(Options& options) {
    Beam::declare(options);
    FilterOptions::declare(options);
    PaddingOption::declare(options);
  }

  Stage prepare(Inputs in) const {
    const Shape shape = real_shape(in, true);
    FbpOptions options{static_cast<const FilterOptions&>(*this), Beam::precision};
    options.padding = padding;
    options.gridding = method == Method::fourier;
    const Geometry geometry = Beam::geometry(shape.y, shape.x);
    Stage stage =
        slice_stage(geometry, true, {0, 5}, [options](const Device& device, const Geometry& rays) -> Work {
          return [fbp = std::make_shared<Fbp>(device, rays, options)](
                     const View<const float>& views, const View<float>& out) { fbp->run(views, out); };
        });
    if (options.gridding) {
      stage.memory = [=](const Device& device, Index batch) {
        const Geometry rays = geometry.with_slices(std::min(batch, Geometry::longest_side));
        return rays.projection_shape().size() * Index{sizeof(float)} + Fbp::memory(device, rays, options);
      };
    }
    return stage;
  }
};

struct Extend : PaddingOption {
  Stage prepare(Inputs in) const {
    Shape shape = real_shape(in);
    shape.x += 2 * margin(shape.x);
    return stage_of({shape},
                    [*this](Batches from, const View<float>& out) { pad_views(from[0], out, *this); });
  }
};

template <Method method>
struct Solve : Fan {
  SolverOptions solver;

  void declare(Options& options) {
    Fan::declare(options);
    solver.declare(options, method);
  }

  // Where a method joins slices, each is solved alone, so that the batch does not show in the result.
  Stage prepare(Inputs in) const {
    if (!solver.checkpoint.empty()) throw InputError("only the recon task keeps a checkpoint");
    const Shape shape = real_shape(in, true);
    const Stage stage = slice_stage(geometry(shape.y, shape.x), true, vector_counts(method),
                                    [*this](const Device& device, const Geometry& rays) -> Work {
                                      return [options = solver, a = std::make_shared<Projector>(projector_for(
                                                                    method, device, rays, precision))](
                                                 const View<const float>& b, const View<float>& x) {
                                        fill<float>(x, 0);
                                        PartMonitor quiet(Interruptible::monitor(), 0, 0);
                                        run_solver<float>(method, options, *a, b, x, quiet);
                                      };
                                    });
    return leaves_slices_apart(method) ? stage : one_by_one(stage);
  }
};

struct Recon {
  std::string path;
  ScanOptions input;
  ReconOptions recon;

  void declare(Options& options) {
    options.add("path", path, codec::text("FILES"), "The scan");
    input.declare(options);
    recon.declare_job(options);
  }

  Stage prepare(const Setting& setting) const {
    if (path.empty()) throw InputError("it needs a path");
    setting->note_input(path);
    ReconOptions options = recon;
    options.resources = setting->resources;
    // The other half is for the stream.
    options.resources.memory = options.resources.budget(setting->devices.get().front()) / 2;
    options.files.check_plot(setting->overwrite);
    const auto plan = std::make_shared<ReconPlan>(
        Sinograms(open_scan(path, input), recon.invert, setting->monitor), options, setting->monitor);
    const StackInfo info = plan->output();
    const Items out{{1, info.shape.y, info.shape.x}, info.shape.z, false, info.metadata, plan->numbering()};
    return {.out = out,
            .task =
                [=](Ports& ports, Index batch) {
                  Batcher batcher(ports, out, batch);
                  OrderedWriter writer(ports.monitor(), [&](Index, Index count, const std::byte* samples) {
                    batcher.put(count, [&](Index done, const View<float>& part) {
                      upload(reinterpret_cast<const float*>(samples) + done * out.shape.size(), part);
                    });
                  });
                  const std::vector<Device>& all = setting->devices.get();
                  const auto summary = run_recon(*plan,
                                                 all.size() > 1 ? plan->options.resources.open_all().get()
                                                                : std::vector{ports.device()},
                                                 writer, ports.monitor())
                                           .solver;
                  if (summary) plan->options.files.write_plot(*summary, setting->overwrite);
                },
            .memory = [half = *options.resources.memory](const Device&, Index) { return half; }};
  }
};

}  // namespace

void add_tomography_tasks(Catalogue& all, const Setting& setting) {
  all.push_back(task_type<Recon>({{"recon"}, "The slices of a scan, with the options of the command", 0},
                                 [setting](const Recon& recon, Inputs) { return recon.prepare(setting); }));
  all.push_back(task_type<Live>(
      {{"live-slices"}, "Some slices of the projections so far, again and again as more arrive"}));
  all.push_back(task_type<Backproject>({{"backproject"}, "A slice from each filtered sinogram"}));
  all.push_back(task_type<Forwardproject>({{"forwardproject"}, "A sinogram from each slice"}));
  all.push_back(task_type<Filtered<Fan, Method::fbp>>(
      {{"fbp"}, "A slice from each sinogram, filtered with padding and weighted by the angles"}));
  all.push_back(task_type<Filtered<Rays, Method::fourier>>(
      {{"fourier", "gridrec"}, "The same by gridding, for a parallel beam"}));
  all.push_back(task_type<Extend>(
      {{"pad-views"}, "Each row with margins in which it fades out, for an object wider than the field"}));
  all.push_back(task_type<Solve<Method::sirt>>({{"sirt"}, "A slice from each sinogram by SIRT"}));
  all.push_back(task_type<Solve<Method::sart>>({{"sart"}, "The same by SART"}));
  all.push_back(task_type<Solve<Method::cgls>>({{"cgls"}, "The same by CGLS"}));
  all.push_back(task_type<Solve<Method::mlem>>({{"mlem"}, "The same by MLEM"}));
  all.push_back(task_type<Solve<Method::asd_pocs>>({{"asdpocs", "asd-pocs"}, "The same by ASD-POCS"}));
  all.push_back(task_type<Solve<Method::tval3>>({{"tval3"}, "The same by TVAL3"}));
  all.push_back(task_type<Solve<Method::tv>>({{"tv"}, "The same with total variation"}));
}

}  // namespace tomolith::catalogue
