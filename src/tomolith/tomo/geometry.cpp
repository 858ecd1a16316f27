#include "tomolith/tomo/geometry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/tomo/angles.hpp"

namespace tomolith {
namespace {

/// The signed distance of `a` from the ray through the origin, within the slice.
double across(Vec3 a, Vec3 ray) { return (a.y * ray.x - a.x * ray.y) / std::hypot(ray.x, ray.y); }

bool is_finite(Vec3 a) { return std::isfinite(a.x) && std::isfinite(a.y) && std::isfinite(a.z); }

double middle_of(Index count) { return static_cast<double>(count - 1) / 2; }

void require_count(const char* what, Index count, Index most) {
  if (count < 1 || count > most)
    throw InputError(fmt::format("a geometry has from 1 to {} {}, not {}", most, what, count));
}

}  // namespace

double Pose::angle() const { return std::atan2(-ray.x, -ray.y); }

double Pose::column_of(Vec3 point) const {
  return (across(point, ray) - across(detector, ray)) / across(column, ray);
}

double Pose::pitch() const { return std::abs(across(column, ray)); }

Grid Grid::centered(Shape shape, Vec3 voxel) {
  return {shape,
          voxel,
          {-middle_of(shape.x) * voxel.x, -middle_of(shape.y) * voxel.y, -middle_of(shape.z) * voxel.z}};
}

Grid Grid::part(Range z, Range y, Range x) const {
  return {{z.size(), y.size(), x.size()},
          voxel,
          origin + Vec3{x.begin * voxel.x, y.begin * voxel.y, z.begin * voxel.z}};
}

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
    const Pose& pose = views_[view];
    if (!is_finite(pose.ray + pose.detector + pose.column + pose.row) || !(pose.pitch() > 0)) {
      throw InputError(
          fmt::format("view {} has a vector that is not finite, or columns that run along its rays", view));
    }
  }
}

Geometry Geometry::parallel(std::span<const double> angles, const Detector& detector) {
  const double pixel = detector.pixel_size;
  const double center = detector.center.value_or(middle_of(detector.columns));
  if (!std::isfinite(pixel) || pixel <= 0)
    throw InputError(fmt::format("the pixel size must be positive, not {}", pixel));
  if (!std::isfinite(center)) throw InputError(fmt::format("the center must be a column, not {}", center));
  require_radians(angles);
  std::vector<Pose> views;
  for (const double angle : angles) {
    if (!std::isfinite(angle))
      throw InputError(fmt::format("the angle of view {} is {}", views.size(), angle));
    const Vec3 column{pixel * std::cos(angle), -pixel * std::sin(angle), 0};
    const Vec3 row{0, 0, pixel};
    views.push_back({{-std::sin(angle), -std::cos(angle), 0},
                     -center * column + -middle_of(detector.rows) * row,
                     column,
                     row});
  }
  const Geometry rays(Grid::centered({1, 1, 1}), detector.rows, detector.columns, std::move(views));
  return rays.with_volume(rays.default_volume());
}

std::vector<double> Geometry::angles() const {
  std::vector<double> all(views_.size());
  std::ranges::transform(views_, all.begin(), &Pose::angle);
  return all;
}

double Geometry::field_radius() const {
  double radius = 0;
  for (const Pose& pose : views_) {
    radius = std::max(radius,
                      (std::abs(pose.column_of({}) - middle_of(columns_)) + 0.5 * columns_) * pose.pitch());
  }
  return radius;
}

Grid Geometry::default_volume() const {
  const Pose& first = views_.front();
  const double seen = 2 * field_radius() / first.pitch();
  const bool widen = seen > 1.2 * columns_ && is_full_turn(angles());
  const Index width =
      widen ? static_cast<Index>(std::min(std::ceil(seen - 1e-6), 1.0 + longest_side)) : columns_;
  Grid grid = Grid::centered({rows_, width, width}, {first.pitch(), first.pitch(), std::abs(first.row.z)});
  grid.origin.z = first.detector.z + std::min(0.0, (rows_ - 1) * first.row.z);
  return grid;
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
    pose.detector = pose.detector + 2 * pose.column_of({}) * pose.column;
    pose.column = -1 * pose.column;
  });
}

Geometry Geometry::with_slices(Index count) const {
  return with_volume(volume_.part({0, count}, {0, volume_.shape.y}, {0, volume_.shape.x}))
      .with_rows_on_slices();
}

Geometry Geometry::with_rows_on_slices() const {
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
