// What is read for one piece of a scan, and the steps from there to its binned line integrals.

#include <algorithm>

#include "tomolith/compute/elementwise.hpp"
#include "tomolith/correct/beam.hpp"
#include "tomolith/correct/flat_field.hpp"
#include "tomolith/tasks/corrections.hpp"

namespace tomolith {
namespace {

Window window_at(const Area& area) {
  return {{static_cast<double>(area[1].begin), static_cast<double>(area[0].begin)}};
}

Shape shape_of(Index views, const Area& area) { return {views, area[0].size(), area[1].size()}; }

Selection narrowed(Selection selection, const Sinograms::Piece& piece) {
  if (!piece.places.empty()) selection.views = taken_at(selection.views, piece.places);
  return selection;
}

std::vector<Index> joined(const std::vector<std::vector<Index>>& groups) {
  std::vector<Index> all;
  for (const std::vector<Index>& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

}  // namespace

/// Takes pieces through the steps on one queue. Those that make new frames write to two buffers in turn, and
/// the last to the result.
class Sinograms::Worker {
 public:
  Worker(const Sinograms& owner, Ports& ports)
      : owner_(owner), corrections_(*owner.corrections_), ports_(ports) {}

  /// The steps after the first that make new frames.
  static Index later_steps(const Sinograms& owner, const Selection& selection) {
    return std::ranges::count(
        std::array{owner.corrections_->zingers.has_value(), owner.corrections_->distortion.has_value(),
                   owner.alignment_ != nullptr, selection.row_bin * selection.column_bin > 1},
        true);
  }

  Repairs run(const Slab& raw, const Selection& selection, Range rows, const View<float>& out) {
    result_ = out;
    steps_left_ = 1 + later_steps(owner_, selection);
    const Area area = owner_.corrected_area(selection, rows);
    Repairs repairs{.read = owner_.is_staged_ ? 0 : raw.shape.size()};
    View<float> views = line_integrals(raw, selection, repairs);
    if (corrections_.zingers) views = without_zingers(views, area, repairs);
    if (!corrections_.drift.empty())
      normalise_frames(views, selection.take(corrections_.drift), std::vector(selection.views.size(), 1.0));
    if (corrections_.distortion) views = undistorted(views, area);
    Stripes stripes = corrections_.stripes;
    stripes.center -= static_cast<double>(area[1].begin);
    remove_stripes(views, stripes);
    if (!corrections_.hardening.empty()) correct_hardening(views, corrections_.hardening, views);
    if (owner_.alignment_) {
      const Area wanted{selection.raw_rows(rows), selection.columns};
      const View<float> aligned = next(shape_of(raw.shape.z, wanted));
      apply_alignment(*owner_.alignment_, selection.views, views, window_at(area), aligned,
                      window_at(wanted));
      views = aligned;
    }
    if (steps_left_ > 0) bin_pixels(views, selection.row_bin, selection.column_bin, out);
    return repairs;
  }

 private:
  View<float> next(Shape shape) {
    return --steps_left_ == 0 ? result_ : buffers_.at(steps_left_ % 2).reserve(ports_.device(), shape);
  }

  View<float> line_integrals(const Slab& raw, const Selection& selection, Repairs& repairs) {
    const Index groups = std::max<Index>(1, std::ssize(corrections_.flat_groups));
    const View<float> means = references_.reserve(ports_.device(), {groups + 1, raw.shape.y, raw.shape.x});
    const View<float> flats = means.frames(0, groups);
    const View<float> dark = means.frames(groups, 1);
    std::size_t input = 0;
    const auto pull = [&] {
      const Slab* frames = ports_.pull(++input);
      return RawView(frames->bytes, frames->type);
    };
    if (owner_.scan_.flats) {
      const RawView all = pull();
      for (Index k = 0, first = 0; k < groups; first += std::ssize(corrections_.flat_groups[k++]))
        repairs.spikes +=
            average_frames(all.frames(first, std::ssize(corrections_.flat_groups[k])), flats.frames(k, 1));
    } else {
      fill(flats, owner_.open_beam_);
    }
    if (owner_.scan_.darks) {
      repairs.spikes += average_frames(pull(), dark);
    } else {
      fill(dark, 0);
    }
    const View<float> views = next(raw.shape);
    repairs.count =
        correct_projections({raw.bytes, raw.type}, owner_.values_, owner_.invert_, flats, dark, views,
                            groups > 1 ? selection.take(corrections_.flat_times) : std::vector<double>{});
    if (owner_.values_ == Values::tem)
      normalise_frames(views, selection.take(owner_.levels_.offsets), selection.take(owner_.levels_.gains));
    return views;
  }

  View<float> without_zingers(const View<float>& views, const Area& corrected, Repairs& repairs) {
    const Area read = owner_.read_area(corrected);
    const Area area = owner_.recorded_area(corrected);
    const View<float> out = next(shape_of(views.shape().z, area));
    repairs.zingers = remove_zingers(views, *corrections_.zingers, owner_.scan_.projections->info().shape.y,
                                     {0, area[0].begin - read[0].begin, area[1].begin - read[1].begin}, out);
    return out;
  }

  View<float> undistorted(const View<float>& views, const Area& area) {
    if (std::exchange(mapped_, area) != area)
      undistorter_.emplace(ports_.device(), *corrections_.distortion, area, owner_.recorded_area(area),
                           owner_.scan_.projections->info().shape);
    const View<float> out = next(shape_of(views.shape().z, area));
    undistorter_->run(views, out);
    return out;
  }

  const Sinograms& owner_;
  const Corrections& corrections_;
  Ports& ports_;
  Array<float> references_;
  std::array<Array<float>, 2> buffers_;
  View<float> result_;
  Index steps_left_ = 0;
  std::optional<Undistorter> undistorter_;
  Area mapped_;
};

Area Sinograms::corrected_area(const Selection& selection, Range rows) const {
  if (!alignment_) return {selection.raw_rows(rows), selection.columns};
  Area area = raw_box(*alignment_, selection.views, selection.raw_rows(rows), selection.columns);
  // The columns differ from slab to slab, which must not show.
  if (corrections_->stripes.mode != Rings::none || corrections_->phase) area[1] = {0, alignment_->columns};
  return area;
}

Area Sinograms::recorded_area(const Area& corrected) const {
  const std::optional<Distortion>& lens = corrections_->distortion;
  return lens ? lens->source(corrected, scan_.projections->info().shape) : corrected;
}

Area Sinograms::read_area(const Area& corrected) const {
  const std::optional<Zingers>& zingers = corrections_->zingers;
  return grown(recorded_area(corrected),
               zingers ? zingers->reach(scan_.projections->info().shape.y) : Shape{});
}

Area Sinograms::grown(const Area& area, Shape margin) const {
  const Shape detector = scan_.projections->info().shape;
  const auto wider = [](Range range, Index more, Index count) {
    return Range{std::max<Index>(range.begin - more, 0), std::min(range.end + more, count)};
  };
  return {wider(area[0], margin.y, detector.y), wider(area[1], margin.x, detector.x)};
}

Graph::Node Sinograms::add_to(Graph& graph, const Selection& whole, const Pieces& pieces,
                              Repairs& repairs) const {
  std::vector<Graph::Node> inputs;
  for (const auto& [reader, references] : {std::pair(scan_.projections, std::vector<Index>{}),
                                           {scan_.flats, joined(corrections_->flat_groups)},
                                           {scan_.darks, corrections_->darks}}) {
    if (!reader) continue;
    const auto part = [this, whole, pieces, frames = references](Index i) -> std::optional<Region> {
      const std::optional<Piece> piece = pieces(i);
      if (!piece) return {};
      const Selection selection = narrowed(whole, *piece);
      const auto [rows, columns] = read_area(corrected_area(selection, piece->rows));
      return Region{frames.empty() ? selection.views : frames, rows, columns};
    };
    inputs.push_back(graph.add("read", read_task(reader, raw_type(*reader), part)));
  }

  const auto correct = [this, whole, pieces, &repairs](Ports& ports) {
    Worker worker(*this, ports);
    for (Index i = 0; const Slab* raw = ports.pull(); ++i) {
      const Piece piece = *pieces(i);
      const bool is_run = !piece.places.empty();
      if (corrections_->phase || (is_run && corrections_->stripes.mode != Rings::none))
        throw std::logic_error("these corrections must be staged before pieces are read");
      Slab out(ports.device(), {raw->shape.z, piece.rows.size(), whole.shape().x});
      Repairs done = worker.run(*raw, narrowed(whole, piece), piece.rows, out.floats());
      // Each run of views reads the same flats.
      if (is_run && piece.places[0] > 0) done.spikes = 0;
      repairs += done;
      ports.push(std::move(out));
    }
  };
  return graph.add("correct", correct, inputs);
}

Index Sinograms::memory(const Selection& selection, Index rows) const {
  const Corrections& corrections = *corrections_;
  const Index views = std::ssize(selection.views);
  const auto pixels_from = [&](Index first) {
    const Area area = corrected_area(selection, {first, first + rows});
    return std::max(shape_of(1, read_area(area)).size(), shape_of(1, area).size());
  };
  // Slabs read boxes of one size, except that the detector's edges cut those near them, and a lens bends
  // them.
  Index pixels =
      pixels_from((shape().y / selection.row_bin - rows) / 2 - selection.rows.begin / selection.row_bin);
  if (corrections.distortion)
    pixels = std::max({pixels, pixels_from(0), pixels_from(selection.shape().y - rows)});
  Index read = views * size_of(raw_type(*scan_.projections));
  for (const auto& reader : {scan_.flats, scan_.darks})
    read += reader ? reader->info().shape.z * size_of(raw_type(*reader)) : 0;
  const Index tables = 2 + std::ssize(corrections.flat_groups) +
                       (corrections.stripes.mode != Rings::none ? stripe_floats : 0) +
                       (corrections.distortion ? Undistorter::floats_per_pixel : 0);
  const Index floats = (tables + std::min<Index>(2, Worker::later_steps(*this, selection)) * views) * pixels +
                       Graph::items_in_flight * views * rows * selection.shape().x;
  return Graph::items_in_flight * read * pixels + floats * Index{sizeof(float)};
}

}  // namespace tomolith
