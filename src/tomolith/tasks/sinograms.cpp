#include "tomolith/tasks/sinograms.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/compute/elementwise.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/correct/flat_field.hpp"
#include "tomolith/tasks/stream.hpp"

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

Values values_of(const Scan& scan) {
  if (scan.metadata.values) return *scan.metadata.values;
  throw InputError(
      "the scan has no flats and does not say what its samples are; give --flats, or --values counts, "
      "transmission, attenuation or linear");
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
    return;
  }
  if (!scan_.flats) {
    open_beam_ = open_beam_level(*scan_.projections);
    monitor.note(fmt::format("no flats, so an open beam of {:.6g} counts", open_beam_));
  }
  if (!scan_.darks) monitor.note("no darks");
}

const std::vector<double>& Sinograms::angles() const {
  if (scan_.metadata.angles.empty())
    throw InputError(
        fmt::format("the scan has {} views but no angles; give --angles FILE or --arc DEGREES", shape().z));
  return scan_.metadata.angles;
}

Graph::Node Sinograms::add_to(Graph& graph, const Selection& selection, const std::vector<Range>& slabs,
                              std::atomic<Index>& repaired) const {
  std::vector<Graph::Node> inputs;
  for (const auto& reader : {scan_.projections, scan_.flats, scan_.darks}) {
    if (!reader) continue;
    const std::vector<Index> frames =
        inputs.empty() ? selection.views : Range{0, reader->info().shape.z}.indices();
    inputs.push_back(graph.add("read", read_task(reader, raw_type(*reader), std::ssize(slabs), [=](Index i) {
                                 return Region{frames, selection.raw_rows(slabs[i]), selection.columns};
                               })));
  }

  const auto correct = [this, selection, &repaired](Ports& ports) {
    const Device& device = ports.device();
    Array<float> references;
    Array<float> unbinned;
    while (const Slab* raw = ports.pull()) {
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

      Slab out(device, {raw->shape.z, raw->shape.y / selection.row_bin, raw->shape.x / selection.column_bin});
      const bool binned = out.shape != raw->shape;
      const View<float> integrals = binned ? unbinned.reserve(device, raw->shape) : out.floats();
      repaired += correct_projections({raw->bytes, raw->type}, values_, invert_, flat, dark, integrals);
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
  graph.add("join", join, {add_to(graph, selection, slabs, repaired)});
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
  const Index views = std::ssize(selection.views);
  Index read = views * size_of(raw_type(*scan_.projections));
  for (const auto& reader : {scan_.flats, scan_.darks})
    read += reader ? reader->info().shape.z * size_of(raw_type(*reader)) : 0;
  const Index floats = (2 + (selection.column_bin > 1 ? views : 0)) * pixels +
                       Graph::items_in_flight * views * rows * selection.shape().x;
  return Graph::items_in_flight * read * pixels + floats * Index{sizeof(float)};
}

}  // namespace tomolith
