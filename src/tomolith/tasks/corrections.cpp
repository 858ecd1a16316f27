#include "tomolith/tasks/corrections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "tomolith/core/error.hpp"
#include "tomolith/correct/beam.hpp"
#include "tomolith/tasks/scan_geometry.hpp"

namespace tomolith {
namespace {

/// For each frame, the mean of the finite samples in the middle rows.
std::vector<double> levels_of(const std::shared_ptr<const Reader>& frames, const Device& cpu,
                              Monitor& monitor) {
  if (!frames) return {};
  const Shape shape = frames->info().shape;
  const Range rows{std::max<Index>(0, shape.y / 2 - 4), std::min(shape.y, shape.y / 2 + 4)};
  std::vector<double> levels(shape.z);
  cpu.parallel_for(shape.z, [&](Index frame) {
    monitor.check();
    std::vector<float> samples(rows.size() * shape.x);
    frames->read_float({&frame, 1}, rows, {0, shape.x}, samples.data());
    std::erase_if(samples, [](float value) { return !std::isfinite(value); });
    if (samples.empty()) return;
    // The brightest may be spikes.
    const auto kept = samples.begin() + std::ssize(samples) * 49 / 50;
    std::ranges::nth_element(samples, kept);
    for (const double value : samples)
      levels[frame] += std::min<double>(value, *kept) / static_cast<double>(samples.size());
  });
  return levels;
}

/// The median of the `levels` from `low` to `high`, of which there is one at least. Of two, it is the higher
/// if `rounds_up`.
double usual_level(std::vector<double> levels, double low, double high, bool rounds_up) {
  std::erase_if(levels, [&](double level) { return level < low || level > high; });
  std::ranges::sort(levels);
  return levels[(levels.size() - (rounds_up ? 0 : 1)) / 2];
}

/// The frames whose levels lie within `tolerance` of `usual`.
std::vector<Index> frames_near(const std::vector<double>& levels, double usual, double tolerance,
                               const char* kind, Monitor& monitor) {
  std::vector<Index> kept;
  std::vector<Index> odd;
  for (Index frame = 0; frame < std::ssize(levels); ++frame)
    (std::abs(levels[frame] - usual) <= tolerance ? kept : odd).push_back(frame);
  if (!odd.empty()) {
    monitor.warn(
        fmt::format("{} {}{} of {} left out as an outlier: it has {:.5g} counts where {:.5g} are usual", kind,
                    odd[0], odd.size() > 1 ? fmt::format(" and {} more", odd.size() - 1) : "", levels.size(),
                    levels[odd[0]], usual));
  }
  return kept;
}

/// Leaves out lit darks and unlit flats, even where they are the majority. A beam that decays is no outlier.
void screen_frames(const Sinograms& raw, const Device& cpu, Corrections& corrections, Monitor& monitor) {
  if (corrections.darks.size() < 2 &&
      (corrections.flat_groups.empty() || corrections.flat_groups[0].size() < 2))
    return;
  std::vector<double> flats = levels_of(raw.scan().flats, cpu, monitor);
  std::vector<double> darks = levels_of(raw.scan().darks, cpu, monitor);
  const double darkest = darks.empty() ? 0 : std::ranges::min(darks);
  const double brightest = flats.empty() ? raw.open_beam() : std::ranges::max(flats);
  // Then the middle rows see no beam, and tell nothing.
  if (brightest - darkest < 0.5 * std::abs(darkest) || brightest <= darkest) return;
  const double beam =
      flats.empty() ? brightest : usual_level(flats, std::lerp(darkest, brightest, 0.1), brightest, true);
  const double dark = darks.empty() ? 0 : usual_level(darks, darkest, std::midpoint(darkest, beam), false);
  if (!flats.empty())
    corrections.flat_groups = {frames_near(flats, beam, 0.5 * (beam - dark), "flat", monitor)};
  corrections.darks = frames_near(darks, dark, 0.03 * (beam - dark), "dark", monitor);
}

/// Flats taken between the same two views are one group.
void group_flats(const Scan& scan, Corrections& corrections, Monitor& monitor) {
  const Index views = scan.projections->info().shape.z;
  const Index count = scan.flats->info().shape.z;
  const std::vector<Index>& places = scan.metadata.flat_places;
  if (places.empty() && count % 2 != 0) {
    throw InputError(
        fmt::format("--flat-mode interpolate needs flats from before and after the views, but the scan does "
                    "not say when its "
                    "{} were taken, and they do not make two halves",
                    count == 1 ? "one and only" : std::to_string(count)));
  }
  std::map<Index, std::vector<Index>> groups;
  for (const Index frame : corrections.flat_groups[0])
    groups[places.empty() ? (frame < count / 2 ? 0 : views) : places[frame]].push_back(frame);
  if (groups.size() < 2)
    throw InputError("--flat-mode interpolate needs flats from two times or more, and these are from one");
  monitor.note(places.empty() ? "half of the flats taken to be from before the views, and half from after"
                              : fmt::format("flats interpolated between {} times", groups.size()));
  corrections.flat_groups.clear();
  std::vector<double> times;
  for (const auto& [place, frames] : groups) {
    corrections.flat_groups.push_back(frames);
    times.push_back(static_cast<double>(place) - 0.5);
  }
  for (Index view = 0; view < views; ++view) {
    const auto later = std::lower_bound(times.begin() + 1, times.end() - 1, static_cast<double>(view));
    const double share = (static_cast<double>(view) - later[-1]) / (later[0] - later[-1]);
    corrections.flat_times.push_back(static_cast<double>(later - times.begin() - 1) + share);
  }
}

std::vector<double> measure_drift(const Sinograms& views, const Area& region, const Device& cpu,
                                  Monitor& monitor) {
  const Selection selection({.rows = region[0], .columns = region[1]}, views.shape());
  const Shape shape = selection.shape();
  const Index run = divide_up(Index{1} << 21, shape.frame_size());
  std::vector<double> drift;
  const auto measure = [&](Ports& ports) {
    while (const Slab* slab = ports.pull())
      std::ranges::copy(beam_drift(slab->floats().on(ports.device())), std::back_inserter(drift));
  };
  Graph graph;
  Repairs repairs;
  graph.add("drift", measure,
            {views.add_to(graph, selection, runs_of_views({0, shape.y}, shape.z, run), repairs)});
  graph.run(cpu, monitor);
  const auto [least, most] = std::ranges::minmax(drift);
  monitor.note(fmt::format("the beam drifts between {:.3f} and {:.3f} of the flat", std::exp(-most),
                           std::exp(-least)));
  return drift;
}

/// A cone's magnification turns it into a parallel beam with a shorter distance and smaller pixels.
Paganin paganin_for(const Sinograms& views, PhaseOptions& physics) {
  const Metadata& scan = views.scan().metadata;
  const Pose pose = rays_of(scan, views.shape()).views().front();
  const double magnification = pose.magnification(pose.pivot());
  if (!physics.distance && magnification > 1)
    physics.distance = length(*pose.source - pose.pivot()) * (magnification - 1);
  physics = physics.completed(scan);
  const std::array sides{length(pose.column) / magnification, length(pose.row) / magnification};
  return physics.settled(scan.pixel_size ? std::optional(sides) : std::nullopt, magnification);
}

}  // namespace

Sinograms::Pieces runs_of_views(Range rows, Index count, Index run) {
  return [=](Index i) -> std::optional<Sinograms::Piece> {
    if (i * run >= count) return {};
    return Sinograms::Piece{rows, Range{i * run, std::min((i + 1) * run, count)}.indices()};
  };
}

void settle_corrections(const Sinograms& raw, CorrectionOptions& options) {
  const auto refuse = [](bool is_wrong, const char* message) {
    if (is_wrong) throw InputError(message);
  };
  PhaseOptions& physics = options.physics;
  refuse(!options.removes_zingers && (options.zingers.threshold || options.zingers.size),
         "--zinger-threshold and --zinger-size apply only with --zingers");
  refuse(options.rings.mode == Rings::none && options.rings.size,
         "--ring-size applies only with --rings fast or full");
  refuse(options.phase == Phase::none && (physics.delta_beta || physics.energy || physics.distance),
         "--delta-beta, --energy and --propagation-distance apply only with --phase paganin");
  refuse(options.flat_mode == FlatMode::interpolate && !raw.scan().flats,
         "--flat-mode interpolate needs counts with flats");
  const Values values = *raw.scan().metadata.values;
  refuse((values == Values::linear || values == Values::tem) &&
             (options.phase != Phase::none || options.drift.region || !options.hardening.terms.empty()),
         "--drift-region, --phase and --beam-hardening apply only to counts, transmission or attenuation");
  if (options.distortion.lens) options.distortion.lens->require_valid(raw.shape());
  if (options.phase == Phase::paganin) paganin_for(raw, physics);
}

Sinograms with_pixels_corrected(const Sinograms& raw, const CorrectionOptions& options,
                                const ResourceOptions& resources, Monitor& monitor) {
  const Device cpu = Device::cpu(resources.threads);
  Corrections corrections = raw.corrections();
  screen_frames(raw, cpu, corrections, monitor);
  if (options.flat_mode == FlatMode::interpolate) group_flats(raw.scan(), corrections, monitor);
  if (options.removes_zingers) corrections.zingers = options.zingers.settled();
  if (options.drift.region) {
    PartMonitor part(monitor, 0, 0);
    corrections.drift =
        measure_drift(raw.with_corrections(corrections), options.drift.settled(raw.shape()), cpu, part);
  }
  corrections.distortion = options.distortion.lens;
  return raw.with_corrections(std::move(corrections));
}

Sinograms with_views_corrected(const Sinograms& views, const CorrectionOptions& options, double center,
                               Monitor& monitor) {
  Corrections corrections = views.corrections();
  corrections.stripes = options.rings.settled(center);
  corrections.hardening = options.hardening.terms;
  if (PhaseOptions physics = options.physics; options.phase == Phase::paganin) {
    corrections.phase = paganin_for(views, physics);
    monitor.note(fmt::format("phase retrieved at {:.4g} keV and {}, which blurs over {:.3g} pixels",
                             *physics.energy, format_length(*physics.distance),
                             corrections.phase->column_length));
  }
  return views.with_corrections(std::move(corrections));
}

}  // namespace tomolith
