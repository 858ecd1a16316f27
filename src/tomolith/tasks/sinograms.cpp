#include "tomolith/tasks/sinograms.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/compute/elementwise.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/correct/flat_field.hpp"

namespace tomolith {
namespace {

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

Window window_at(Range rows, Range columns) {
  return {{static_cast<double>(columns.begin), static_cast<double>(rows.begin)}};
}

Selection narrowed(Selection selection, const Sinograms::Piece& piece) {
  if (!piece.places.empty()) selection.views = taken_at(selection.views, piece.places);
  return selection;
}

Values values_of(const Scan& scan) {
  if (scan.metadata.values) return *scan.metadata.values;
  throw InputError(
      "the scan has no flats and does not say what its samples are; give --flats, or --values counts, "
      "transmission, attenuation, linear or tem");
}

}  // namespace

Sinograms::Sinograms(Scan scan, bool invert, Monitor& monitor)
    : scan_(std::move(scan)), values_(values_of(scan_)), invert_(invert) {
  for (const std::string& note : scan_.notes) monitor.note(note);
  if (values_ != Values::counts) {
    if (scan_.flats || scan_.darks)
      monitor.warn(fmt::format("the flats and darks are not used, since the values are {}",
                               values_codec().format(values_)));
    scan_.flats = scan_.darks = nullptr;
    if (values_ == Values::tem)
      levels_ = TemLevels(*scan_.projections, scan_.metadata.angles, invert, monitor);
    return;
  }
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

Region Sinograms::region(const Selection& selection, Range rows) const {
  if (!alignment_) return {selection.views, selection.raw_rows(rows), selection.columns};
  const auto [raw_rows, raw_columns] =
      raw_box(*alignment_, selection.views, selection.raw_rows(rows), selection.columns);
  return {selection.views, raw_rows, raw_columns};
}

Graph::Node Sinograms::add_to(Graph& graph, const Selection& whole, const Pieces& pieces,
                              std::atomic<Index>& repaired) const {
  std::vector<Graph::Node> inputs;
  for (const auto& reader : {scan_.projections, scan_.flats, scan_.darks}) {
    if (!reader) continue;
    const auto part = [this, whole, pieces, reader,
                       is_reference = !inputs.empty()](Index i) -> std::optional<Region> {
      const std::optional<Piece> piece = pieces(i);
      if (!piece) return {};
      Region read = region(narrowed(whole, *piece), piece->rows);
      if (is_reference) read.frames = Range{0, reader->info().shape.z}.indices();
      return read;
    };
    inputs.push_back(graph.add("read", read_task(reader, raw_type(*reader), part)));
  }

  const auto correct = [this, whole, pieces, &repaired](Ports& ports) {
    const Device& device = ports.device();
    Array<float> references;
    Array<float> unbinned;
    Array<float> unaligned;
    for (Index i = 0; const Slab* raw = ports.pull(); ++i) {
      const Piece piece = *pieces(i);
      const Selection selection = narrowed(whole, piece);
      const Range rows = piece.rows;
      const View<float> both = references.reserve(device, {2, raw->shape.y, raw->shape.x});
      std::size_t input = 0;
      const auto reference = [&](Index frame, bool is_read, float otherwise) {
        const View<float> mean = both.frames(frame, 1);
        const Slab* frames = is_read ? ports.pull(++input) : nullptr;
        frames != nullptr ? average_frames({frames->bytes, frames->type}, mean) : fill(mean, otherwise);
        return mean;
      };
      const View<float> flat = reference(0, scan_.flats != nullptr, open_beam_);
      const View<float> dark = reference(1, scan_.darks != nullptr, 0);

      const Shape shape{raw->shape.z, rows.size() * selection.row_bin, selection.columns.size()};
      Slab out(device, {shape.z, rows.size(), selection.shape().x});
      const bool binned = out.shape != shape;
      const View<float> integrals = binned ? unbinned.reserve(device, shape) : out.floats();
      const View<float> corrected = alignment_ ? unaligned.reserve(device, raw->shape) : integrals;
      repaired += correct_projections({raw->bytes, raw->type}, values_, invert_, flat, dark, corrected);
      if (values_ == Values::tem)
        normalise_frames(corrected, selection.take(levels_.offsets), selection.take(levels_.gains));
      if (alignment_) {
        const Region read = region(selection, rows);
        apply_alignment(*alignment_, selection.views, corrected, window_at(read.rows, read.columns),
                        integrals, window_at(selection.raw_rows(rows), selection.columns));
      }
      if (binned) bin_pixels(integrals, selection.row_bin, selection.column_bin, out.floats());
      ports.push(std::move(out));
    }
  };
  return graph.add("correct", correct, inputs);
}

Index Sinograms::load(const Selection& selection, const std::vector<Range>& slabs, const Vector<float>& out,
                      Monitor& monitor) const {
  Graph graph;
  std::atomic<Index> repaired = 0;
  const auto join = [&](Ports& ports) {
    for (Index row = 0; const Slab* slab = ports.pull(); row += slab->shape.y) {
      out.write(0, row, slab->floats().on(ports.device()));
      out.device().finish();
    }
  };
  const auto listed = [&](Index i) {
    return i < std::ssize(slabs) ? std::optional(Piece{slabs[i]}) : std::nullopt;
  };
  graph.add("join", join, {add_to(graph, selection, listed, repaired)});
  graph.run(out.device(), monitor);
  return repaired;
}

Index Sinograms::load(const Selection& selection, const ResourceOptions& resources, const Vector<float>& out,
                      Monitor& monitor) const {
  constexpr Index most_rows = 32;
  const Index total = selection.shape().y;
  const Index height = resources.piece_size(out.device(), total, most_rows, "row",
                                            [&](Index rows) { return memory(selection, rows); });
  std::vector<Range> slabs;
  for (Index first = 0; first < total; first += height)
    slabs.push_back({first, std::min(first + height, total)});
  const Index repaired = load(selection, slabs, out, monitor);
  out.device().trim();
  return repaired;
}

Index Sinograms::memory(const Selection& selection, Index rows) const {
  const Index pixels = rows * selection.row_bin * selection.columns.size();
  // Slabs read boxes of one size, except that the detector's edges cut those near them.
  const Index middle = (shape().y / selection.row_bin - rows) / 2 - selection.rows.begin / selection.row_bin;
  const Region box = region(selection, {middle, middle + rows});
  const Index raw_pixels = box.rows.size() * box.columns.size();
  const Index views = std::ssize(selection.views);
  Index read = views * size_of(raw_type(*scan_.projections));
  for (const auto& reader : {scan_.flats, scan_.darks})
    read += reader ? reader->info().shape.z * size_of(raw_type(*reader)) : 0;
  const Index floats = (2 + (alignment_ ? views : 0)) * raw_pixels +
                       (selection.column_bin > 1 ? views : 0) * pixels +
                       Graph::items_in_flight * views * rows * selection.shape().x;
  return Graph::items_in_flight * read * raw_pixels + floats * Index{sizeof(float)};
}

}  // namespace tomolith
