#include "tomolith/tomo/geometry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/tomo/angles.hpp"

namespace tomolith {
namespace {

bool is_finite(Vec3 a) { return std::isfinite(a.x) && std::isfinite(a.y) && std::isfinite(a.z); }

void require_count(const char* what, Index count, Index most) {
  if (count < 1 || count > most)
    throw InputError(fmt::format("a geometry has from 1 to {} {}, not {}", most, what, count));
}

std::string spelled(Vec3 a) {
  return fmt::format("({:.6g}, {:.6g}, {:.6g})", a.x + 0.0, a.y + 0.0, a.z + 0.0);
}

void require_sound(const Pose& pose, std::size_t view) {
  const auto refuse = [&](const std::string& why) {
    throw InputError(fmt::format("view {} is degenerate: {}", view, why));
  };
  for (const auto& [name, vector] : {std::pair{"source", pose.source.value_or(Vec3{})},
                                     {"detector", pose.detector},
                                     {"column step", pose.column},
                                     {"row step", pose.row},
                                     {"ray", pose.ray}}) {
    if (!is_finite(vector)) refuse(fmt::format("its {} {} is not finite", name, spelled(vector)));
  }
  const Vec3 normal = cross(pose.column, pose.row);
  if (!(length(normal) > 1e-6 * length(pose.column) * length(pose.row)))
    refuse(fmt::format("its column step {} and row step {} span no plane", spelled(pose.column),
                       spelled(pose.row)));
  const Vec3 ray = pose.ray_through(pose.detector);
  if (!(std::abs(dot(ray, normal)) > 1e-6 * length(ray) * length(normal))) {
    refuse(pose.source ? fmt::format("its source {} lies in the detector's plane", spelled(*pose.source))
                       : fmt::format("its ray {} does not cross the detector's plane", spelled(pose.ray)));
  }
}

bool is_in_front(const Pose& pose, Vec3 point) {
  const double magnification = pose.magnification(point);
  return magnification > 0 && std::isfinite(magnification);
}

/// The closed ranges of pixels within `margin` of a box's shadow.
struct Outline {
  Outline(const Pose& pose, const std::array<Vec3, 8>& corners, Shape detector, double margin)
      : rows{0, detector.y}, columns{0, detector.x} {
    std::array<PixelPlace, 8> places;
    for (std::size_t k = 0; k < corners.size(); ++k) {
      if (!is_in_front(pose, corners[k])) return;
      places[k] = pose.place_of(corners[k]);
    }
    const auto covered = [&](double PixelPlace::* axis, double count) {
      const auto [low, high] = std::ranges::minmax(places, {}, axis);
      return Range{static_cast<Index>(std::clamp(std::ceil(low.*axis - margin), 0.0, count)),
                   static_cast<Index>(std::clamp(std::floor(high.*axis + margin) + 1, 0.0, count))};
    };
    rows = covered(&PixelPlace::row, detector.y);
    columns = covered(&PixelPlace::column, detector.x);
  }

  bool is_empty() const { return rows.size() == 0 || columns.size() == 0; }

  Range rows;
  Range columns;
};

constexpr double footprint = 2;

/// How near the line through `point` along `direction` comes to the axis.
double distance_from_axis(Vec3 point, Vec3 direction) {
  const double level = std::hypot(direction.x, direction.y);
  return level > 1e-9 * length(direction) ? std::abs(cross(point, direction).z) / level
                                          : std::hypot(point.x, point.y);
}

/// Where on the axis the rays of `row` pass.
double height_of(const Pose& pose, double row) {
  const Vec3 point = pose.point_at({0, row});
  const Vec3 normal = normalized(cross(pose.column, pose.ray_through(point)));
  return std::abs(normal.z) > 1e-3 ? dot(point, normal) / normal.z : 0;
}

}  // namespace

Geometry::Geometry(Grid volume, Index rows, Index columns, std::vector<Pose> views)
    : volume_(volume), rows_(rows), columns_(columns), views_(std::move(views)) {
  require_count("views", std::ssize(views_), most_views);
  require_count("rows", rows, longest_side);
  require_count("columns", columns, longest_side);
  for (const Index side : {volume.shape.z, volume.shape.y, volume.shape.x})
    require_count("voxels along an axis", side, longest_side);
  const Vec3 voxel = volume.voxel;
  if (!is_finite(voxel) || !is_finite(volume.origin) || std::min({voxel.x, voxel.y, voxel.z}) <= 0) {
    throw InputError(fmt::format("a grid needs a finite place and positive voxel sides, not {} x {} x {}",
                                 voxel.z, voxel.y, voxel.x));
  }
  for (std::size_t view = 0; view < views_.size(); ++view) {
    Pose& pose = views_[view];
    if (pose.source.has_value() != is_cone())
      throw InputError(
          fmt::format("only one of view 0 and view {} has a source; all need one, or none", view));
    if (pose.source && pose.ray == Vec3{})
      pose.ray = pose.ray_through(pose.point_at({middle_of(columns), middle_of(rows)}));
    require_sound(pose, view);
  }
}

Geometry Geometry::parallel(std::span<const double> angles, const Detector& detector) {
  const Geometry rays({{1, 1, 1}}, detector.rows, detector.columns, orbit_poses(angles, detector, {}));
  return rays.with_volume(rays.default_volume());
}

Geometry Geometry::cone(std::span<const double> angles, const Detector& detector, double source_axis_distance,
                        double source_detector_distance) {
  return orbit(angles, detector, {source_axis_distance, source_detector_distance});
}

Geometry Geometry::orbit(std::span<const double> angles, const Detector& detector, const Setup& setup,
                         const std::optional<Grid>& volume) {
  return from_poses(detector.rows, detector.columns, orbit_poses(angles, detector, setup), volume);
}

Geometry Geometry::from_poses(Index rows, Index columns, std::vector<Pose> views,
                              const std::optional<Grid>& volume) {
  Geometry geometry(volume.value_or(Grid{{1, 1, 1}}), rows, columns, std::move(views));
  if (!volume) geometry = geometry.with_volume(geometry.default_volume());
  geometry.check();
  return geometry;
}

void Geometry::check() const {
  const std::array<Vec3, 8> corners = volume_.corners();
  const std::string box =
      fmt::format("the volume, which runs from {} to {}", spelled(corners[0]), spelled(corners[7]));
  for (std::size_t view = 0; view < views_.size(); ++view) {
    const Pose& pose = views_[view];
    const auto in_front =
        std::ranges::count_if(corners, [&](Vec3 corner) { return is_in_front(pose, corner); });
    if (in_front == std::ssize(corners)) continue;
    const Vec3 source = *pose.source;
    if (in_front == 0) {
      throw InputError(
          fmt::format("no ray reaches the detector of view {} through {}: the source {} lies between them",
                      view, box, spelled(source)));
    }
    throw InputError(
        fmt::format("the source of view {}, at {}, lies inside or beside {}; its source-axis-distance is "
                    "{:.6g}, so check that and "
                    "the pixel size, or choose a smaller volume",
                    view, spelled(source), box, length(source - pose.pivot())));
  }
  if (std::ranges::all_of(views_, [&](const Pose& pose) {
        return Outline(pose, corners, projection_shape(), 0.5).is_empty();
      })) {
    const PixelPlace place = views_.front().place_of(volume_.middle());
    throw InputError(
        fmt::format("no ray reaches the detector of {} x {} pixels through {}: in view 0 its middle falls on "
                    "column {:.6g} and row "
                    "{:.6g}; check center and center-row",
                    rows_, columns_, box, place.column, place.row));
  }
}

std::vector<double> Geometry::angles() const {
  std::vector<double> all(views_.size());
  std::ranges::transform(views_, all.begin(), &Pose::angle);
  return all;
}

bool Geometry::is_level_parallel() const {
  const Pose& first = views_.front();
  return !is_cone() && std::ranges::all_of(views_, [&](const Pose& pose) {
    const double tilt = std::abs(pose.ray.z) / length(pose.ray) * std::abs(first.row.z);
    return std::max({tilt, std::abs(pose.column.z), std::abs(pose.row.x), std::abs(pose.row.y),
                     std::abs(pose.row.z - first.row.z), std::abs(pose.detector.z - first.detector.z)}) <
           1e-9 * std::abs(first.row.z);
  });
}

double Geometry::field_radius() const {
  double radius = 0;
  for (const Pose& pose : views_) {
    const double row = pose.place_of(pose.pivot()).row;
    for (const double column : {-0.5, columns_ - 0.5}) {
      const Vec3 edge = pose.point_at({column, row});
      radius = std::max(radius, distance_from_axis(edge, pose.ray_through(edge)));
    }
  }
  return radius;
}

Grid Geometry::default_volume() const {
  const Pose& first = views_.front();
  if (!is_in_front(first, first.pivot())) {
    throw InputError(fmt::format(
        "no ray reaches the detector of view 0 through the axis: the source {} does not face both",
        spelled(*first.source)));
  }
  const bool is_level = is_level_parallel();
  const Vec3 voxel{first.pitch(), first.pitch(), is_level ? std::abs(first.row.z) : first.row_pitch()};
  double offset = 0;
  std::vector<double> heights;
  for (const Pose& pose : views_) {
    offset = std::max(offset, std::abs(pose.column_of(pose.pivot()) - middle_of(columns_)));
    heights.push_back(height_of(pose, middle_of(rows_)));
  }
  const auto count = [](double voxels, Index least) {
    return static_cast<Index>(std::clamp<double>(std::ceil(voxels - 1e-6), least, 1.0 + longest_side));
  };
  const bool widen = offset > 0.1 * columns_ + 1e-9 && is_full_turn(angles());
  const Index width = widen ? count(2 * field_radius() / voxel.x, columns_) : columns_;
  const auto [low, high] = std::ranges::minmax(heights);
  Grid grid = Grid::centered({count((high - low) / voxel.z, rows_), width, width}, voxel);
  grid.origin.z = is_level ? first.detector.z + std::min(0.0, (rows_ - 1) * first.row.z)
                           : grid.origin.z + (low + high) / 2;
  return grid;
}

Range Geometry::rows_reached(const Grid& part) const {
  const std::array<Vec3, 8> corners = part.corners(footprint);
  Range rows{rows_, 0};
  for (const Pose& pose : views_) {
    const Outline shadow(pose, corners, projection_shape(), footprint);
    if (!shadow.is_empty())
      rows = {std::min(rows.begin, shadow.rows.begin), std::max(rows.end, shadow.rows.end)};
  }
  return rows.size() > 0 ? rows : Range{0, 0};
}

std::vector<Index> Geometry::views_reached(const Grid& part) const {
  const std::array<Vec3, 8> corners = part.corners(footprint);
  std::vector<Index> views = Range{0, std::ssize(views_)}.indices();
  std::erase_if(views, [&](Index view) {
    return Outline(views_[view], corners, projection_shape(), footprint).is_empty();
  });
  return views;
}

template <class Change>
Geometry Geometry::changed(Index rows, Index columns, Change change) const {
  std::vector<Pose> views = views_;
  std::ranges::for_each(views, change);
  return {volume_, rows, columns, std::move(views)};
}

Geometry Geometry::take_views(std::span<const Index> views) const {
  std::vector<Pose> taken;
  for (const Index view : views)
    taken.push_back(views_[Range{view, view + 1}.within(std::ssize(views_), "views").begin]);
  return {volume_, rows_, columns_, std::move(taken)};
}

Geometry Geometry::crop(Range rows, Range columns) const {
  rows = rows.within(rows_, "rows");
  columns = columns.within(columns_, "columns");
  return changed(rows.size(), columns.size(), [&](Pose& pose) {
    pose.detector = pose.detector + columns.begin * pose.column + rows.begin * pose.row;
    pose.column = columns.step * pose.column;
    pose.row = rows.step * pose.row;
  });
}

Geometry Geometry::bin(Index rows, Index columns) const {
  if (rows < 1 || columns < 1 || rows > rows_ || columns > columns_) {
    throw InputError(
        fmt::format("{} x {} pixels cannot be binned by {} x {}", rows_, columns_, rows, columns));
  }
  return changed(rows_ / rows, columns_ / columns, [&](Pose& pose) {
    pose.detector = pose.detector + middle_of(columns) * pose.column + middle_of(rows) * pose.row;
    pose.column = columns * pose.column;
    pose.row = rows * pose.row;
  });
}

Geometry Geometry::shift_content(std::span<const double> columns, std::span<const double> rows) const {
  std::vector<Pose> views = views_;
  for (std::size_t v = 0; v < columns.size(); ++v)
    views.at(v).detector = views[v].detector + -columns[v] * views[v].column;
  for (std::size_t v = 0; v < rows.size(); ++v)
    views.at(v).detector = views[v].detector + -rows[v] * views[v].row;
  return {volume_, rows_, columns_, std::move(views)};
}

Geometry Geometry::flip_columns() const {
  return changed(rows_, columns_, [](Pose& pose) {
    // The mirror is the plane of the axis and the source.
    const Vec3 side = cross(pose.ray_through({}), {0, 0, 1});
    const Vec3 normal = normalized(length(side) > 0 ? side : pose.column);
    for (Vec3* vector : {&pose.ray, &pose.detector, &pose.column, &pose.row})
      *vector = *vector - 2 * dot(*vector, normal) * normal;
  });
}

Geometry Geometry::with_slices(Index count) const {
  return with_volume(volume_.part({0, count}, {0, volume_.shape.y}, {0, volume_.shape.x}))
      .with_rows_on_slices();
}

Geometry Geometry::with_rows_on_slices() const {
  if (!is_level_parallel()) throw InputError("rows are slices only in a level parallel beam");
  return changed(volume_.shape.z, columns_, [&](Pose& pose) {
    pose.detector.z = volume_.origin.z;
    pose.row = {0, 0, volume_.voxel.z};
  });
}

double slab_width(const Geometry& geometry, double thickness) {
  const double field = 2 * geometry.field_radius();
  double width = field;
  for (const double angle : geometry.angles())
    width = std::max(width, (field + thickness * std::abs(std::sin(angle))) / std::abs(std::cos(angle)));
  return std::min(width, 3 * field);
}

}  // namespace tomolith
