#include "tomolith/tasks/axis_cone.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "tomolith/tasks/scan_geometry.hpp"
#include "tomolith/tomo/angles.hpp"

namespace tomolith {
namespace {

using std::numbers::pi;

/// What is read at a time. It does not depend on the memory budget, since the result would.
constexpr Index piece_samples = Index{2} << 20;
// The mirror images take all views of a small scan, and so many of a large one.
constexpr Index mirror_samples = Index{1} << 27;
constexpr Index fewest_mirror_views = 180;
constexpr Index mirror_side = 384;
constexpr Index fewest_mirror_rows = 8;

Selection unbinned(const Sinograms& sinograms, SelectionOptions options) {
  options.bin = 1;
  return {options, sinograms.shape()};
}

/// In the pixels of `selection`.
Scanner scanner_of(const Sinograms& sinograms, const Selection& selection) {
  const Metadata& scan = sinograms.scan().metadata;
  const double pixel = scan.pixel_size.value_or(1);
  Scanner scanner{{selection.shape().y, selection.shape().x, pixel * selection.column_bin}, scan.setup};
  Setup& setup = scanner.setup;
  setup.pixel_height = setup.pixel_height.value_or(pixel) * selection.row_bin;
  setup.center_row = (setup.center_row.value_or(middle_of(sinograms.shape().y)) - selection.rows.begin -
                      middle_of(selection.row_bin)) /
                     selection.row_bin;
  return scanner;
}

/// Lines across the views that see a few slices round one height. On a helix those are the views of one turn.
class Fans {
 public:
  /// `share` is the slices' place from the first selected row to the last. The default is level with the
  /// source.
  Fans(const Sinograms& sinograms, Selection selection, double center, std::optional<double> share,
       const Device& cpu, Monitor& monitor)
      : cpu_(cpu), columns_(selection.columns.size()), lines_(std::min<Index>(4, selection.rows.size())) {
    const Metadata& scan = sinograms.scan().metadata;
    const Geometry rays = rays_of(scan, sinograms.shape(), center)
                              .take_views(selection.views)
                              .crop(selection.rows, selection.columns);
    const double last_row = selection.rows.size() - 1.0;
    const std::vector<double> all = selection.take(scan.angles);
    const auto [lowest, highest] = std::ranges::minmax(all);
    const Index middle =
        std::ranges::min_element(
            all, {}, [mean = (lowest + highest) / 2](double angle) { return std::abs(angle - mean); }) -
        all.begin();
    const Pose& pose = rays.views()[middle];
    const double level = pose.place_of(pose.pivot()).row;
    const double row =
        std::clamp(share ? *share * last_row : level, middle_of(lines_), last_row - middle_of(lines_));
    const Vec3 point = pose.pivot() + Vec3{0, 0, (row - level) * pose.row_pitch()};

    std::vector<Line> pending;
    const auto flush = [&] { read(sinograms, selection, std::exchange(pending, {}), monitor); };
    for (Index v = 0; v < std::ssize(all); ++v) {
      const Line line(rays.views()[v], point, selection.views[v]);
      const bool is_near = scan.setup.helical_pitch.value_or(0) == 0 || std::abs(all[v] - all[middle]) <= pi;
      const bool is_seen = line.on_axis.row > -1 && line.on_axis.row < last_row + 1;
      if (!is_near || !is_seen) continue;
      angles.push_back(all[v]);
      pending.push_back(line);
      const Range rows = rows_of(std::array{pending.front(), line}, selection.rows.size());
      if (std::ssize(pending) * rows.size() * columns_ > piece_samples) flush();
    }
    if (!pending.empty()) flush();
  }

  View<const float> view() const { return {cpu_, samples_.data(), {std::ssize(angles), lines_, columns_}}; }

  std::vector<double> angles;

 private:
  /// Where the level line across the beam through a point of the axis falls.
  struct Line {
    Line(const Pose& pose, Vec3 point, Index its_view) : view(its_view), on_axis(pose.place_of(point)) {
      const PixelPlace beside = pose.place_of(point + pose.pitch() * normalized(cross({0, 0, 1}, pose.ray)));
      slope = (beside.row - on_axis.row) / (beside.column - on_axis.column);
    }
    double row_at(double column) const { return on_axis.row + slope * (column - on_axis.column); }

    Index view;
    PixelPlace on_axis;
    double slope;
  };

  Range rows_of(std::span<const Line> lines, Index rows) const {
    double low = INFINITY;
    double high = -INFINITY;
    for (const Line& line : lines) {
      for (const double row : {line.row_at(0), line.row_at(columns_ - 1.0)})
        low = std::min(low, row), high = std::max(high, row);
    }
    const auto within = [&](double row) { return static_cast<Index>(std::clamp(row, 0.0, rows - 1.0)); };
    return {within(low - middle_of(lines_)), within(high + middle_of(lines_) + 1) + 1};
  }

  void read(const Sinograms& sinograms, Selection part, const std::vector<Line>& lines, Monitor& monitor) {
    part.views.clear();
    for (const Line& line : lines) part.views.push_back(line.view);
    const Range rows = rows_of(lines, part.rows.size());
    const Array<float> band(cpu_, {std::ssize(lines), rows.size(), columns_});
    sinograms.load(part, std::vector{rows}, band, monitor);
    for (Index v = 0; v < std::ssize(lines); ++v) {
      for (Index k = 0; k < lines_ * columns_; ++k) {
        const auto [line, column] = std::div(k, columns_);
        const double row = std::clamp(lines[v].row_at(column) + line - middle_of(lines_) - rows.begin, 0.0,
                                      rows.size() - 1.0);
        const auto above = static_cast<Index>(row);
        const auto at = [&](Index y) { return band.data()[(v * rows.size() + y) * columns_ + column]; };
        samples_.push_back(
            std::lerp(at(above), at(std::min(above + 1, rows.size() - 1)), static_cast<float>(row - above)));
      }
    }
  }

  Device cpu_;
  Index columns_;
  Index lines_;
  std::vector<float> samples_;
};

/// Each pixel's mean over the turn.
Array<float> mean_view(const Sinograms& sinograms, const Selection& selection, const Device& cpu,
                       Monitor& monitor) {
  const Shape shape = selection.shape();
  const std::vector<double> weights = angle_weights(selection.take(sinograms.angles()), 2 * pi);
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  Array<float> mean(cpu, {1, shape.y, shape.x});
  const Index height =
      std::max<Index>(1, piece_samples / (shape.z * selection.row_bin * selection.columns.size()));
  const auto band = [&](Index i) {
    return i * height < shape.y
               ? std::optional(Sinograms::Piece{{i * height, std::min((i + 1) * height, shape.y)}})
               : std::nullopt;
  };
  const auto reduce = [&](Ports& ports) {
    for (Index done = 0; const Slab* slab = ports.pull(); done += slab->shape.frame_size()) {
      const Index size = slab->shape.frame_size();
      const float* samples = slab->floats().data();
      std::vector<double> sums(size);
      for (const double weight : weights) {
        for (double& sum : sums) sum += weight * *samples++;
      }
      for (Index k = 0; k < size; ++k) mean.data()[done + k] = static_cast<float>(sums[k] / total);
    }
  };
  Graph graph;
  Repairs repairs;
  graph.add("reduce", reduce, {sinograms.add_to(graph, selection, band, repairs)});
  graph.run(cpu, monitor);
  return mean;
}

Center search_mirror(const Sinograms& sinograms, Selection selection, const Device& cpu, Monitor& monitor) {
  const Shape raw = selection.shape();
  const Index wanted =
      std::clamp(mirror_samples / raw.frame_size(), std::min(fewest_mirror_views, raw.z), raw.z);
  const std::vector<Index> order = angle_order(selection.take(sinograms.angles()), 2 * pi);
  std::vector<Index> views;
  views.reserve(wanted);
  for (Index k = 0; k < wanted; ++k) views.push_back(selection.views[order[k * raw.z / wanted]]);
  std::ranges::sort(selection.views = views);
  selection.column_bin = divide_up(raw.x, mirror_side);
  selection.row_bin =
      std::max(divide_up(raw.y, 2 * mirror_side), std::min(selection.column_bin, divide_up(raw.y, 64)));
  Center center = find_mirror_axis(mean_view(sinograms, selection, cpu, monitor),
                                   scanner_of(sinograms, selection), monitor);
  center.column =
      selection.columns.begin + center.column * selection.column_bin + middle_of(selection.column_bin);
  return center;
}

}  // namespace

Center search_cone(const Sinograms& sinograms, const SelectionOptions& selection, const Device& cpu,
                   Monitor& monitor) {
  const Interruptible scope(monitor);
  const Setup& setup = sinograms.scan().metadata.setup;
  rays_of(sinograms.scan().metadata, sinograms.shape());  // Refuses impossible lengths.
  const Selection raw = unbinned(sinograms, selection);
  const bool is_tilted = setup.lamino_angle.value_or(0) != 0;
  const bool has_mirror = setup.helical_pitch.value_or(0) == 0 && raw.rows.size() >= fewest_mirror_rows &&
                          is_full_turn(raw.take(sinograms.angles()));
  const bool mirrors_first = has_mirror && (is_tilted || !setup.detector_roll);
  const double middle = raw.columns.begin + middle_of(raw.columns.size());
  Center mirror = mirrors_first ? search_mirror(sinograms, raw, cpu, monitor) : Center{middle};
  if (is_tilted) return mirror;

  const Sinograms rolled = sinograms.with_setup({.detector_roll = mirror.roll});
  const double start = mirror.confidence >= Center::trusted ? mirror.column : middle;
  const auto search_at = [&](std::optional<double> share) {
    const Fans fans(rolled, raw, start, share, cpu, monitor);
    Center center = fans.angles.empty() ? Center{}
                                        : find_fan_center(fans.view(), fans.angles, scanner_of(rolled, raw),
                                                          start - raw.columns.begin, monitor);
    center.roll = mirror.roll;
    return center.on_columns([&](double column) { return column + raw.columns.begin; });
  };
  Center best = search_at({});
  // A mirror that the rays contradict was a chance match, and so was its roll.
  if (mirror.roll && best.confidence >= Center::trusted &&
      std::abs(best.column - mirror.column) > 1 + 0.002 * raw.columns.size())
    return search_cone(sinograms.with_setup({.detector_roll = 0}), selection, cpu, monitor);
  if (best.confidence >= Center::trusted) return best;
  if (has_mirror && !mirrors_first) mirror = search_mirror(sinograms, raw, cpu, monitor);
  if (mirror.confidence >= Center::trusted) return mirror;
  // The source's plane may miss the sample.
  for (const double share : {0.35, 0.65, 0.15, 0.85}) {
    if (best.confidence < Center::trusted && raw.rows.size() >= fewest_mirror_rows)
      best = std::ranges::max(best, search_at(share), {}, &Center::confidence);
  }
  return best;
}

std::optional<bool> fitting_direction(const Sinograms& sinograms, const SelectionOptions& selection,
                                      double center, const Device& cpu, Monitor& monitor) {
  const Setup& setup = sinograms.scan().metadata.setup;
  if (!setup.source_axis_distance || setup.lamino_angle.value_or(0) != 0) return {};
  const Selection raw = unbinned(sinograms, selection);
  if (!shows_center(raw.take(sinograms.angles()))) return {};
  const Fans fans(sinograms, raw, center, {}, cpu, monitor);
  if (fans.angles.empty()) return {};
  return fits_reversed(fans.view(), fans.angles, scanner_of(sinograms, raw), center - raw.columns.begin);
}

}  // namespace tomolith
