// The corrections of `recon` as tasks on line integrals, and UFO's own three.

#include "tomolith/tasks/corrections.hpp"

#include <cmath>
#include <numbers>

#include "tomolith/compute/elementwise.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/core/grid.hpp"
#include "tomolith/correct/beam.hpp"
#include "tomolith/correct/flat_field.hpp"
#include "tomolith/tasks/catalogue/catalogue.hpp"
#include "tomolith/tasks/catalogue/corrections.kernel.hpp"
#include "tomolith/tasks/catalogue/frames.hpp"
#include "tomolith/tasks/scan_geometry.hpp"

namespace tomolith::catalogue {
namespace {

/// A value that is not finite would spread, so it is interpolated first, as in `recon`.
void copy_finite(const View<const float>& in, const View<float>& out) {
  correct_projections({in.as<const std::byte>(), DataType::float32}, Values::linear, false, {}, {}, out);
}

/// A stage that needs `copies` of its batch.
Stage with_copies(Stage stage, Index copies) {
  stage.memory = [bytes = copies * stage.out.bytes()](const Device&, Index batch) { return batch * bytes; };
  return stage;
}

struct RemoveZingers : ZingerOptions {
  Stage prepare(Inputs in) const {
    return with_copies(stage_of({real_shape(in)},
                                [zingers = settled()](Batches from, const View<float>& out) {
                                  const Array<float> finite(out.device(), out.shape());
                                  copy_finite(from[0], finite);
                                  remove_zingers(finite, zingers, out.shape().y, {}, out);
                                }),
                       1);
  }
};

struct CorrectDrift : DriftOptions {
  Stage prepare(Inputs in) const {
    const auto step = [area = settled(real_shape(in))](Batches from, const View<float>& out) {
      const Array<float> open(out.device(), {out.shape().z, area[0].size(), area[1].size()});
      copy_finite(from[0], out);
      copy_box(out, {0, area[0].begin, area[1].begin}, open, {}, open.shape());
      normalise_frames(out, beam_drift(open), std::vector(out.shape().z, 1.0));
    };
    return with_copies(stage_of({in[0].shape}, step), 1);
  }
};

struct Undistort : DistortionOptions {
  Stage prepare(Inputs in) const {
    const Shape shape = real_shape(in);
    if (!lens) throw InputError("it needs a distortion");
    lens->require_valid(shape);
    const Area all{Range{0, shape.y}, Range{0, shape.x}};
    return {.out = {shape},
            .step = [=, known = *lens](const Device& device) -> Step {
              return [map = std::make_shared<Undistorter>(device, known, all, all, shape)](
                         Batches from, const View<float>& out) { map->run(from[0], out); };
            },
            .memory =
                [shape](const Device&, Index) {
                  return Undistorter::floats_per_pixel * shape.frame_size() * Index{sizeof(float)};
                }};
  }
};

struct RemoveRings : RingOptions {
  std::optional<double> center;

  RemoveRings() { mode = Rings::full; }

  void declare(Options& options) {
    RingOptions::declare(options);
    options.add("center", center, codec::real(-1e6, 1e6), "The column of the axis (default: the middle)");
  }

  Stage prepare(Inputs in) const {
    const Shape shape = real_shape(in);
    const Stripes stripes = settled(center.value_or(middle_of(shape.x)));
    const auto on_projections = [=](Batches from, const View<float>& out) {
      for (Index first = 0; first < out.shape().z; first += shape.z) {
        copy_finite(from[0].frames(first, shape.z), out.frames(first, shape.z));
        remove_stripes(out.frames(first, shape.z), stripes);
      }
    };
    const auto on_sinograms = [=](Batches from, const View<float>& out) {
      const Array<float> views(out.device(), {shape.y, out.shape().z, shape.x});
      const View<float> turned = out.part(0, views.shape());
      swap_frames_and_rows(from[0], turned);
      copy_finite(turned, views);
      remove_stripes(views, stripes);
      swap_frames_and_rows(views, out);
    };
    return with_copies(stage_of({shape}, shape.z > 1 ? Step(on_projections) : Step(on_sinograms)),
                       1 + divide_up(stripe_floats, shape.z > 1 ? shape.z : shape.y));
  }
};

struct RetrievePaganin : PhaseOptions {
  std::optional<double> pixel_size;
  double magnification = 1;

  void declare(Options& options) {
    PhaseOptions::declare(options);
    options.add("pixel-size", pixel_size, codec::length(), "Of the detector (default: the file's)");
    options.add("magnification", magnification, codec::real(1, 1e6), "Of a cone beam");
  }

  Stage prepare(Inputs in) const {
    const Shape shape = real_shape(in);
    const std::optional<double> pixel = pixel_size ? pixel_size : in[0].metadata.pixel_size;
    const double side = pixel.value_or(0) / magnification;
    const Paganin paganin =
        completed(in[0].metadata)
            .settled(pixel ? std::optional(std::array{side, side}) : std::nullopt, magnification);
    return {.out = {shape},
            .step = [=](const Device& device) -> Step {
              return
                  [=, filter = std::shared_ptr<PhaseFilter>()](Batches from, const View<float>& out) mutable {
                    if (!filter) filter = std::make_shared<PhaseFilter>(device, out.shape(), paganin);
                    copy_finite(from[0], out);
                    filter->run(out);
                  };
            },
            .memory = [=, items = like(in[0])](
                          const Device&,
                          Index batch) { return PhaseFilter::memory(items.batch(batch), paganin); }};
  }
};

struct CorrectHardening : HardeningOptions {
  Stage prepare(Inputs in) const {
    if (terms.empty()) throw InputError("it needs the terms of beam-hardening");
    return stage_of({real_shape(in)}, [all = terms](Batches from, const View<float>& out) {
      correct_hardening(from[0], all, out);
    });
  }
};

struct Correct {
  std::string path;
  ScanOptions input;
  SelectionOptions chosen;
  CorrectionOptions corrections;

  void declare(Options& options) {
    options.add("path", path, codec::text("FILES"), "The scan");
    input.declare(options);
    chosen.declare(options);
    corrections.declare(options);
  }

  Stage prepare(const Setting& setting) const {
    if (path.empty()) throw InputError("it needs a path");
    setting->note_input(path);
    Monitor& monitor = setting->monitor;
    ResourceOptions resources = setting->resources;
    // The other half is for the stream.
    resources.memory = resources.budget(setting->devices.get().front()) / 2;
    const Sinograms raw(open_scan(path, input), false, monitor);
    const Selection selection(chosen, raw.shape());
    CorrectionOptions options = corrections;
    settle_corrections(raw, options);
    const Sinograms views =
        with_views_corrected(with_pixels_corrected(raw, options, resources, monitor), options,
                             raw.scan().metadata.center.value_or(middle_of(raw.shape().x)), monitor);
    const Shape shape = selection.shape();
    const Items out{{1, shape.y, shape.x}, shape.z, false, described(raw, selection)};
    return {
        .out = out,
        .task = [=](Ports& ports, Index batch) { stream(views, selection, resources, out, ports, batch); },
        .memory = [half = *resources.memory](const Device&, Index) { return half; }};
  }

  /// The geometry is kept where it still holds.
  static Metadata described(const Sinograms& raw, const Selection& selection) {
    const Metadata& scan = raw.scan().metadata;
    Metadata kept;
    if (selection.shape().frame_size() == raw.shape().frame_size()) {
      kept = scan;
    } else if (is_plain_beam(scan)) {
      kept.angles = scan.angles;
      if (scan.pixel_size) kept.pixel_size = *scan.pixel_size * static_cast<double>(selection.column_bin);
    }
    keep_views(kept, selection.views);
    kept.flat_places.clear();
    kept.settings.clear();
    kept.values =
        scan.values == Values::linear || scan.values == Values::tem ? Values::linear : Values::attenuation;
    return kept;
  }

  static void stream(const Sinograms& views, const Selection& selection, const ResourceOptions& resources,
                     const Items& out, Ports& ports, Index batch) {
    Repairs repairs;
    const Range rows{0, out.shape.y};
    const Sinograms ready =
        views.staged(selection, rows, true, ports.device(), resources, repairs, ports.monitor());
    const Index run =
        resources.piece_size(ports.device(), out.count, std::max<Index>(batch, 32), "view", [&](Index count) {
          Selection some = selection;
          some.views.resize(count);
          return ready.memory(some, rows.size());
        });
    Batcher batcher(ports, out, batch);
    const auto deal = [&](Ports& inner) {
      while (const Slab* slab = inner.pull()) {
        batcher.put(slab->floats().on(ports.device()));
        ports.device().finish();
      }
    };
    Graph graph;
    graph.add("deal", deal, {ready.add_to(graph, selection, runs_of_views(rows, out.count, run), repairs)});
    graph.run(ports.device(), ports.monitor());
    repairs.report(ports.monitor());
  }
};

struct RemoveOutliers {
  Index size = 3;
  double threshold = 1;
  int sign = 1;

  void declare(Options& options) {
    options.add("size", size, codec::integer(3, 33), "The odd side of the square whose median is taken");
    options.add("threshold", threshold, codec::real(0, 1e30), "The least distance from that median");
    options.add("sign", sign, codec::choice_of({{"1", 1}, {"-1", -1}}), "For bright outliers, or dark ones");
  }

  Stage prepare(Inputs in) const {
    if (size % 2 == 0) throw InputError("the size must be odd");
    return stage_of({real_shape(in)}, [*this](Batches from, const View<float>& out) {
      remove_outliers(from[0], size, threshold, sign, out);
    });
  }
};

/// `kernel(out, in, numbers, a, b)` on spectra.
Stage weighing(Inputs in, const decltype(kernels::weigh_stripes)& kernel, double a, double b) {
  if (!in[0].is_complex) throw InputError("its input is real; put fft dimensions=2 before it");
  return stage_of(like(in[0]), [&kernel, a, b](Batches from, const View<float>& out) {
    const Shape numbers = out.as<Complex>().shape();
    launch(out.device(), kernel, numbers, out, from[0], numbers, static_cast<float>(a),
           static_cast<float>(b));
  });
}

struct RetrievePhase {
  int method = 0;
  std::optional<double> energy;
  std::optional<double> distance;
  std::optional<double> pixel_size;
  double rate = 2.5;

  void declare(Options& options) {
    options.add("method", method, codec::choice_of({{"tie", 0}}), "The transport of intensity");
    options.add("energy", energy, codec::real(0.01, 2000), "In keV");
    options.add("distance", distance, codec::real(0, 1e4), "In metres");
    options.add("pixel-size", pixel_size, codec::real(1e-12, 1), "In metres");
    options.add("regularization-rate", rate, codec::real(-9, 9), "The base 10 logarithm of delta / beta");
  }

  Stage prepare(Inputs in) const {
    if (!energy || !distance || !pixel_size)
      throw InputError("it needs the energy, the distance and the pixel-size");
    const double fresnel =
        std::numbers::pi * 1e-3 * wavelength_of(*energy) * *distance / std::pow(*pixel_size, 2);
    return weighing(in, kernels::weigh_by_transport, fresnel, std::pow(10, -rate));
  }
};

struct FilterStripes {
  double across = 1e-7;
  double down = 0;

  void declare(Options& options) {
    options.add("horizontal-sigma", across, codec::real(0, 1e9),
                "The frequencies along a row that stay; 0 is none");
    options.add("vertical-sigma", down, codec::real(0, 1e9),
                "Those along a column that are filtered; 0 is the mean");
  }

  Stage prepare(Inputs in) const { return weighing(in, kernels::weigh_stripes, across, down); }
};

}  // namespace

void add_correction_tasks(Catalogue& all, const Setting& setting) {
  all.push_back(task_type<Correct>(
      {{"correct"}, "The line integrals of a scan's views, with the corrections of recon", 0},
      [setting](const Correct& correct, Inputs) { return correct.prepare(setting); }));
  all.push_back(task_type<RemoveZingers>({{"remove-zingers"}, "Replaces zingers, and hot and dead pixels"}));
  all.push_back(
      task_type<CorrectDrift>({{"correct-drift"}, "Takes an open region's line integral off each view"}));
  all.push_back(task_type<Undistort>({{"undistort"}, "Undoes a lens's radial distortion"}));
  all.push_back(task_type<RemoveRings>(
      {{"remove-rings"}, "Removes the stripes of each sinogram, or of each stack of projections"}));
  all.push_back(task_type<RetrievePaganin>({{"paganin"}, "Line integrals without their phase contrast"}));
  all.push_back(task_type<CorrectHardening>({{"correct-hardening"}, "A polynomial of each line integral"}));
  all.push_back(task_type<RemoveOutliers>({{"remove-outliers"}, "Replaces pixels far from their median"}));
  all.push_back(
      task_type<RetrievePhase>({{"retrieve-phase"}, "Turns each frame's spectrum into that of its phase"}));
  all.push_back(
      task_type<FilterStripes>({{"filter-stripes"}, "Damps vertical stripes in each frame's spectrum"}));
}

}  // namespace tomolith::catalogue
