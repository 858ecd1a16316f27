#include "tomolith/tasks/sinograms.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/tasks/corrections.hpp"

namespace tomolith {
namespace {

/// More repaired pixels than this share point to wrong flats or a wrong `--values`.
constexpr double usual_repairs = 0.02;

float quantile(std::vector<float>& values, double share) {
  const auto place = values.begin() + static_cast<Index>(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

/// The usual value of the brightest pixels in the middle rows. Medians keep noise and spikes from raising it.
float open_beam_level(const Reader& projections) {
  const Shape shape = projections.info().shape;
  const std::vector<Index> views = Range{0, shape.z, divide_up(shape.z, 33)}.indices();
  const Index first_row = std::max<Index>(0, shape.y / 2 - 8);
  const Range rows{first_row, std::min(first_row + 16, shape.y)};
  const Index pixels = rows.size() * shape.x;
  std::vector<float> samples(views.size() * pixels);
  projections.read_float(views, rows, {0, shape.x}, samples.data());

  std::vector<float> levels;
  for (Index pixel = 0; pixel < pixels; ++pixel) {
    std::vector<float> series;
    for (Index i = pixel; i < std::ssize(samples); i += pixels) {
      if (std::isfinite(samples[i]) && samples[i] > 0) series.push_back(samples[i]);
    }
    if (!series.empty()) levels.push_back(quantile(series, 0.5));
  }
  if (levels.empty())
    throw InputError(
        "the middle rows hold no positive counts to take the open beam from; give --flats, or check "
        "--values");
  std::erase_if(levels, [least = 0.97F * quantile(levels, 0.99)](float level) { return level < least; });
  return quantile(levels, 0.5);
}

Corrections mean_flat_and_dark(const Scan& scan) {
  Corrections all;
  if (scan.flats) all.flat_groups = {Range{0, scan.flats->info().shape.z}.indices()};
  if (scan.darks) all.darks = Range{0, scan.darks->info().shape.z}.indices();
  return all;
}

Values values_of(const Scan& scan) {
  if (scan.metadata.values) return *scan.metadata.values;
  throw InputError(
      "the scan has no flats and does not say what its samples are; give --flats, or --values counts, "
      "transmission, attenuation, linear or tem");
}

}  // namespace

void Repairs::operator+=(const Repairs& more) {
  for (const auto field : {&Repairs::count, &Repairs::read, &Repairs::spikes, &Repairs::zingers})
    std::atomic_ref(this->*field) += more.*field;
}

void Repairs::report(Monitor& monitor) const {
  const auto note = [&](Index number, const char* what, const char* fate) {
    if (number > 0) monitor.note(fmt::format("{} {}{} {}", number, what, number == 1 ? "" : "s", fate));
  };
  note(spikes, "spike", "left out of the flats and darks");
  note(count, "invalid pixel", "repaired");
  note(zingers, "zinger", "replaced");
  if (const double share = 1.0 * count / read; count > 0 && share > usual_repairs) {
    monitor.warn(fmt::format(
        "{:.3g}% of the pixels gave no valid value; check --values, the flats and the darks", 100 * share));
  }
}

Sinograms::Sinograms(Scan scan, bool invert, Monitor& monitor)
    : scan_(std::move(scan)), values_(values_of(scan_)), invert_(invert) {
  for (const std::string& note : scan_.notes) monitor.note(note);
  if (values_ != Values::counts) {
    if (scan_.flats || scan_.darks)
      monitor.warn(fmt::format("the flats and darks are not used, since the values are {}",
                               values_codec().format(values_)));
    scan_.flats = scan_.darks = nullptr;
  }
  corrections_ = std::make_shared<Corrections>(mean_flat_and_dark(scan_));
  if (values_ == Values::tem) levels_ = TemLevels(*scan_.projections, scan_.metadata.angles, invert, monitor);
  if (values_ != Values::counts) return;
  if (!scan_.flats) {
    const std::optional<double> white = scan_.metadata.white_level;
    open_beam_ = white ? static_cast<float>(*white) : open_beam_level(*scan_.projections);
    monitor.note(fmt::format("no flats, so {} of {:.6g} counts",
                             white ? "the file's white level" : "an open beam", open_beam_));
  }
  if (!scan_.darks) monitor.note("no darks");
}

const std::vector<double>& Sinograms::angles() const {
  if (scan_.metadata.angles.empty())
    throw InputError(
        fmt::format("the scan has {} views but no angles; give --angles FILE or --arc DEGREES", shape().z));
  return scan_.metadata.angles;
}

Sinograms Sinograms::with_corrections(Corrections corrections) const {
  Sinograms changed = *this;
  changed.corrections_ = std::make_shared<Corrections>(std::move(corrections));
  return changed;
}

Sinograms Sinograms::aligned_by(const Alignment& alignment) const {
  Sinograms aligned = *this;
  const auto is_moved = [](const ViewAlignment& view) {
    const auto& [x, y, angle] = view.motion;
    return std::hypot(x, y, angle) > 1e-9 || view.stretch != Affine{} || !view.warp.empty();
  };
  aligned.alignment_ =
      std::ranges::any_of(alignment.views, is_moved) ? std::make_shared<Alignment>(alignment) : nullptr;
  return aligned;
}

Sinograms Sinograms::with_projections(std::shared_ptr<const Reader> projections) const {
  Sinograms changed = *this;
  changed.scan_.projections = std::move(projections);
  return changed;
}

Sinograms Sinograms::with_setup(const Setup& changes) const {
  Sinograms changed = *this;
  changed.scan_.metadata.setup = overridden(scan_.metadata.setup, changes);
  return changed;
}

Repairs Sinograms::load(const Selection& selection, const std::vector<Range>& slabs, const Vector<float>& out,
                        Monitor& monitor) const {
  Repairs repairs;
  const ResourceOptions usual;
  const Sinograms ready = staged(selection, {slabs.front().begin, slabs.back().end}, false, out.device(),
                                 usual, repairs, monitor);
  const auto join = [&](Ports& ports) {
    for (Index row = 0; const Slab* slab = ports.pull(); row += slab->shape.y) {
      out.write(0, row, slab->floats().on(ports.device()));
      out.device().finish();
    }
  };
  const auto listed = [&](Index i) {
    return i < std::ssize(slabs) ? std::optional(Piece{slabs[i]}) : std::nullopt;
  };
  Graph graph;
  graph.add("join", join, {ready.add_to(graph, selection, listed, repairs)});
  graph.run(out.device(), monitor);
  return repairs;
}

Repairs Sinograms::load(const Selection& selection, const ResourceOptions& resources,
                        const Vector<float>& out, Monitor& monitor) const {
  constexpr Index most_rows = 32;
  const Index total = selection.shape().y;
  Repairs repairs;
  const Sinograms ready = staged(selection, {0, total}, false, out.device(), resources, repairs, monitor);
  const Index height = resources.piece_size(out.device(), total, most_rows, "row",
                                            [&](Index rows) { return ready.memory(selection, rows); });
  std::vector<Range> slabs;
  for (Index first = 0; first < total; first += height)
    slabs.push_back({first, std::min(first + height, total)});
  repairs += ready.load(selection, slabs, out, monitor);
  out.device().trim();
  return repairs;
}

}  // namespace tomolith
