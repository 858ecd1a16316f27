#include "tomolith/tasks/scan_geometry.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/core/error.hpp"
#include "tomolith/io/geometry_file.hpp"
#include "tomolith/io/picture.hpp"

namespace tomolith {
namespace {

using Line = std::vector<Vec3>;
constexpr Vec3 gap{NAN, NAN, NAN};

Line edges_of(const Grid& grid) {
  const std::array<Vec3, 8> corners = grid.corners();
  Line line;
  for (unsigned k = 0; k < corners.size(); ++k) {
    for (const unsigned bit : {1U, 2U, 4U}) {
      if ((k & bit) == 0) line.insert(line.end(), {corners[k], corners[k | bit], gap});
    }
  }
  return line;
}

/// The detector's outline, and the rays to its corners.
std::array<Line, 2> outline_of(const Pose& pose, Shape shape, const Grid& grid) {
  const double last_column = shape.x - 0.5;
  const double last_row = shape.y - 0.5;
  const Line frame{pose.point_at({-0.5, -0.5}), pose.point_at({last_column, -0.5}),
                   pose.point_at({last_column, last_row}), pose.point_at({-0.5, last_row}),
                   pose.point_at({-0.5, -0.5})};
  const Vec3 half_way = 0.6 * length(grid.corners()[7] - grid.corners()[0]) * normalized(pose.ray);
  Line rays;
  for (const Vec3 corner : frame)
    rays.insert(rays.end(),
                {pose.source.value_or(corner - half_way), pose.source ? corner : corner + half_way, gap});
  return {frame, rays};
}

}  // namespace

Geometry rays_of(const Metadata& scan, Shape shape, std::optional<double> center) {
  const Grid voxel{{1, 1, 1}};
  if (!scan.poses.empty()) {
    if (scan.setup != Setup{})
      throw InputError("the scan gives the pose of each view; leave out distances and tilts");
    const Geometry given(voxel, shape.y, shape.x, scan.poses);
    return center ? given.shift_content(std::vector(shape.z, *center - center_of(given))) : given;
  }
  if (scan.angles.empty())
    throw InputError(
        fmt::format("the scan has {} views but no angles; give --angles FILE or --arc DEGREES", shape.z));
  each_setup_field(
      [&](const char* name, char unit, std::optional<double> value) {
        if (value && unit == 'l' && !scan.pixel_size) {
          throw InputError(fmt::format(
              "the {} is {:g} mm, but the pixel size is missing; give the detector's with --pixel-size", name,
              *value));
        }
      },
      scan.setup);
  const Detector detector{shape.y, shape.x, scan.pixel_size.value_or(1), center ? center : scan.center};
  return {voxel, shape.y, shape.x, orbit_poses(scan.angles, detector, scan.setup)};
}

Geometry geometry_of(const Metadata& scan, Shape shape) {
  const Geometry rays = rays_of(scan, shape);
  Geometry geometry = rays.with_volume(scan.volume ? *scan.volume : rays.default_volume())
                          .shift_content(scan.column_shifts, scan.row_shifts);
  geometry.check();
  return geometry;
}

double center_of(const Geometry& geometry) {
  const Pose& first = geometry.views().front();
  return first.column_of(first.pivot());
}

bool is_plain_beam(const Metadata& scan) {
  Setup tilts = scan.setup;
  tilts.center_row = tilts.pixel_height = std::nullopt;
  bool is_plain = scan.poses.empty();
  each_setup_field(
      [&](const char*, char, std::optional<double> value) { is_plain &= value.value_or(0) == 0; }, tilts);
  return is_plain;
}

std::string beam_name(const Metadata& scan, Shape shape) {
  const Setup& setup = scan.setup;
  const bool is_cone =
      scan.poses.empty() ? setup.source_axis_distance.has_value() : scan.poses.front().source.has_value();
  return fmt::format("{}{}{}",
                     !scan.poses.empty()                    ? "free "
                     : setup.helical_pitch.value_or(0) != 0 ? "helical "
                                                            : "",
                     !is_cone       ? "parallel"
                     : shape.y == 1 ? "fan"
                                    : "cone",
                     setup.lamino_angle.value_or(0) != 0 ? " laminography" : "");
}

void save_geometry(const std::filesystem::path& path, const Geometry& geometry, bool overwrite) {
  const Shape shape = geometry.projection_shape();
  io::write_geometry_file(path, {shape.y, shape.x, geometry.views(), geometry.volume()}, overwrite);
}

Geometry load_geometry(const std::filesystem::path& path) {
  io::GeometryFile file = io::read_geometry_file(path);
  return Geometry::from_poses(file.rows, file.columns, std::move(file.views), file.volume);
}

void plot_geometry(const std::filesystem::path& path, const Geometry& geometry, bool overwrite) {
  const Shape shape = geometry.projection_shape();
  Line sources;
  Line middles;
  for (const Pose& pose : geometry.views()) {
    if (pose.source) sources.insert(sources.end(), {*pose.source, gap});
    middles.push_back(pose.point_at({middle_of(shape.x), middle_of(shape.y)}));
  }
  const auto [frame, rays] = outline_of(geometry.views().front(), shape, geometry.volume());
  const auto chart = [&, &frame = frame, &rays = rays](const char* title, double Vec3::* up) {
    Chart drawn{title};
    for (const auto& [label, line] :
         {std::pair{geometry.is_cone() ? "sources" : "detectors", geometry.is_cone() ? sources : middles},
          {"first rays", rays},
          {"first detector", frame},
          {"volume", edges_of(geometry.volume())}}) {
      Series& series = drawn.curves.emplace_back(Series{label});
      for (const Vec3 point : line) series.x.push_back(point.y), series.y.push_back(point.*up);
    }
    return drawn;
  };
  std::array charts{chart("x, seen along the axis", &Vec3::x), chart("z, seen from the side", &Vec3::z)};
  charts[1].x_title = "y";
  write_drawings(path, charts, overwrite);
}

}  // namespace tomolith
