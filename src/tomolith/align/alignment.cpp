#include "tomolith/align/alignment.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

constexpr double farthest = 1e6;
constexpr double most_stretch = 4;

Affine from_middle(Shape shape) {
  return Affine::shift(0.5 * static_cast<double>(shape.x - 1), 0.5 * static_cast<double>(shape.y - 1));
}

Point turned(Point p, double angle) { return Motion{0, 0, angle}.map({1, 1, 1})(p); }

bool is_within(double value, double bound) { return std::abs(value) <= bound; }

}  // namespace

Alignment Alignment::turned_by(Shape raw, double axis_angle) {
  Alignment alignment{raw.y, raw.x, std::abs(std::sin(axis_angle)) > std::abs(std::cos(axis_angle)),
                      axis_angle};
  alignment.views.assign(raw.z, {{0, 0, axis_angle}});
  alignment.center = from_middle(alignment.aligned_shape()).x;
  return alignment;
}

Affine Alignment::map(Index view) const {
  return from_middle(raw_shape()) * middle_map(view) * from_middle(aligned_shape()).inverse();
}

void Alignment::set_map(Index view, const Affine& map) {
  set_middle_map(view, from_middle(raw_shape()).inverse() * map * from_middle(aligned_shape()));
}

void Alignment::set_middle_map(Index view, const Affine& map) {
  const Motion motion{map.x, map.y, std::atan2(map.yx - map.xy, map.xx + map.yy)};
  const Affine rest = motion.inverse().map({1, 1, 1}) * map;
  // Seven decimals, as a text file has them, do not make a turn a stretch.
  const bool is_stretched = std::hypot(rest.xx - 1, rest.yy - 1, rest.xy) > 1e-6;
  views[view].motion = motion;
  views[view].stretch = is_stretched ? Affine{rest.xx, rest.xy, 0, rest.yx, rest.yy, 0} : Affine{};
}

Point Alignment::aligned_shift(Index view) const {
  const Motion& motion = views[view].motion;
  return views[view].stretch.inverse()(turned({motion.x, motion.y}, -motion.angle));
}

void Alignment::set_aligned_shift(Index view, Point shift) {
  Motion& motion = views[view].motion;
  const Point raw = turned(views[view].stretch(shift), motion.angle);
  motion = {raw.x, raw.y, motion.angle};
}

void Alignment::require_valid() const {
  if (!is_within(axis_angle, farthest) || !is_within(center, farthest) || !is_within(angle_offset, 1.5) ||
      !is_within(x_tilt, 1))
    throw InputError("the axis angle, the center, the angle offset or the x tilt is out of range");
  const bool has_mesh = mesh.rows != 0 || mesh.columns != 0;
  if (has_mesh &&
      (std::min(mesh.rows, mesh.columns) < 2 || std::max(mesh.rows, mesh.columns) > 32'768 ||
       mesh.spacing < 1 || !is_within(std::hypot(mesh.spacing, mesh.first.x, mesh.first.y), farthest)))
    throw InputError("a mesh has from 2 to 32768 nodes a side, at least a pixel apart");
  for (Index v = 0; v < std::ssize(views); ++v) {
    const auto& [motion, stretch, warp, score, used] = views[v];
    if (!is_within(std::hypot(motion.x, motion.y, motion.angle), farthest))
      throw InputError(fmt::format("the shift or rotation of view {} is out of range", v));
    const double area = stretch.xx * stretch.yy - stretch.xy * stretch.yx;
    if (!is_within(std::hypot(std::hypot(stretch.xx, stretch.xy), stretch.yx, stretch.yy), most_stretch) ||
        area < 1 / most_stretch)
      throw InputError(fmt::format("view {} is mirrored, or its scale is far from 1", v));
    if (std::ssize(warp) != 2 * mesh.rows * mesh.columns ||
        !std::ranges::all_of(warp, [](float value) { return is_within(value, farthest); })) {
      throw InputError(fmt::format("the warp of view {} must hold {} finite numbers, two for each node", v,
                                   2 * mesh.rows * mesh.columns));
    }
  }
}

Window aligned_window(Shape part, Window window, Shape raw, double axis_angle) {
  const Alignment small = Alignment::turned_by({1, part.y, part.x}, axis_angle);
  const Alignment whole = Alignment::turned_by({1, raw.y, raw.x}, axis_angle);
  const Point scale = small.is_turned ? Point{window.scale.y, window.scale.x} : window.scale;
  return {(whole.map(0).inverse() * window.map() * small.map(0))({}), scale};
}

Alignment widened(const Alignment& part, Window window, std::span<const Index> views, Shape raw,
                  double axis_angle) {
  const Window aligned = aligned_window(part.raw_shape(), window, raw, axis_angle);
  Alignment whole = part;
  whole.rows = raw.y, whole.columns = raw.x;
  whole.center = aligned.map()({part.center, 0}).x;
  whole.mesh.first = aligned.map()(part.mesh.first);
  whole.mesh.spacing *= aligned.scale.x;
  whole.angles.clear();
  whole.views.assign(raw.z, {.motion = {0, 0, part.axis_angle},
                             .warp = std::vector<float>(part.views[0].warp.size()),
                             .used = false});
  for (Index k = 0; k < std::ssize(views); ++k) {
    ViewAlignment& view = whole.views[views[k]] = part.views[k];
    whole.set_map(views[k], window.map() * part.map(k) * aligned.map().inverse());
    for (float& move : view.warp) move *= static_cast<float>(aligned.scale.x);
  }
  return whole;
}

std::array<Range, 2> raw_box(const Alignment& alignment, std::span<const Index> views, Range rows,
                             Range columns) {
  Point low{farthest, farthest};
  Point high{-farthest, -farthest};
  for (const Index view : views) {
    double reach = 0;
    for (const double move : alignment.views[view].warp) reach = std::max(reach, std::abs(move));
    const Affine map = alignment.map(view);
    for (const double y :
         {static_cast<double>(rows.begin) - reach, static_cast<double>(rows.end - 1) + reach}) {
      for (const double x :
           {static_cast<double>(columns.begin) - reach, static_cast<double>(columns.end - 1) + reach}) {
        const Point p = map({x, y});
        low = {std::min(low.x, p.x), std::min(low.y, p.y)};
        high = {std::max(high.x, p.x), std::max(high.y, p.y)};
      }
    }
  }
  // A cubic takes two pixels on either side.
  const auto span = [](double from, double to, Index size) {
    const auto pixel = [&](double place) {
      return std::clamp<Index>(std::llround(std::floor(place)), 0, size - 1);
    };
    return Range{pixel(from - 1), pixel(to + 2) + 1};
  };
  return {span(low.y, high.y, alignment.rows), span(low.x, high.x, alignment.columns)};
}

std::vector<Affine> window_maps(const Alignment& alignment, std::span<const Index> views, Window raw,
                                Window aligned) {
  std::vector<Affine> maps;
  maps.reserve(views.size());
  for (const Index view : views) maps.push_back(raw.map().inverse() * alignment.map(view) * aligned.map());
  return maps;
}

void apply_alignment(const Alignment& alignment, std::span<const Index> views, const View<const float>& in,
                     Window raw, const View<float>& out, Window aligned) {
  const std::vector<Affine> maps = window_maps(alignment, views, raw, aligned);
  const WarpMesh& mesh = alignment.mesh;
  if (mesh.rows == 0) return resample(in, maps, out);
  const Index nodes = mesh.rows * mesh.columns;
  std::vector<float> moves;
  moves.reserve(2 * nodes * views.size());
  for (const Index view : views) {
    for (Index k = 0; k < 2 * nodes; ++k)
      moves.push_back(alignment.views[view].warp[k] /
                      static_cast<float>(k < nodes ? aligned.scale.x : aligned.scale.y));
  }
  const Affine place = Window{mesh.first, {mesh.spacing, mesh.spacing}}.map().inverse() * aligned.map();
  resample(in, maps,
           {to_device(out.device(), moves, {2 * std::ssize(views), mesh.rows, mesh.columns}), place}, out);
}

}  // namespace tomolith
