#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/core/error.hpp"
#include "tomolith/tomo/angles.hpp"
#include "tomolith/tomo/geometry.hpp"

namespace tomolith {
namespace {

using std::numbers::pi;

void require_positive(const char* name, std::optional<double> value) {
  if (value && (!std::isfinite(*value) || *value <= 0))
    throw InputError(fmt::format("the {} must be positive, not {}", name, *value));
}

void require_possible(const Setup& setup) {
  each_setup_field(
      [](const char* name, char, std::optional<double> value) {
        if (value && !std::isfinite(*value)) throw InputError(fmt::format("the {} is {}", name, *value));
      },
      setup);
  const std::optional<double> axis = setup.source_axis_distance;
  const std::optional<double> detector = setup.source_detector_distance;
  require_positive("source-axis-distance", axis);
  require_positive("source-detector-distance", detector);
  require_positive("pixel-height", setup.pixel_height);
  if (axis && !detector)
    throw InputError(fmt::format(
        "the source-axis-distance is {:g} mm, but the source-detector-distance is missing", *axis));
  if (detector && !axis)
    throw InputError(fmt::format(
        "the source-detector-distance is {:g} mm, but the source-axis-distance is missing", *detector));
  if (detector < axis) {
    throw InputError(
        fmt::format("the source-detector-distance of {:g} mm is less than the source-axis-distance of {:g} "
                    "mm; are they swapped?",
                    *detector, *axis));
  }
  for (const auto& [name, angle] : {std::pair{"detector-pitch", setup.detector_pitch},
                                    {"detector-yaw", setup.detector_yaw},
                                    {"lamino-angle", setup.lamino_angle}}) {
    if (std::abs(angle.value_or(0)) >= pi / 2 - 1e-6)
      throw InputError(
          fmt::format("the {} is {:g} degrees, but must lie between -90 and 90", name, *angle * 180 / pi));
  }
}

/// Turns two perpendicular unit vectors in their plane, `from` towards `to`.
void turn(Vec3& from, Vec3& to, std::optional<double> angle) {
  if (!angle) return;
  const Vec3 turned = std::cos(*angle) * from + std::sin(*angle) * to;
  to = std::cos(*angle) * to - std::sin(*angle) * from;
  from = turned;
}

}  // namespace

std::vector<Pose> orbit_poses(std::span<const double> angles, const Detector& detector, const Setup& setup) {
  const PixelPlace center{detector.center.value_or(middle_of(detector.columns)),
                          setup.center_row.value_or(middle_of(detector.rows))};
  require_positive("pixel size", detector.pixel_size);
  if (!std::isfinite(center.column))
    throw InputError(fmt::format("the center must be a column, not {}", center.column));
  require_possible(setup);
  require_radians(angles);
  if (angles.empty()) return {};
  const auto [lowest, highest] = std::ranges::minmax(angles);
  std::vector<Pose> views;
  for (const double angle : angles) {
    if (!std::isfinite(angle))
      throw InputError(fmt::format("the angle of view {} is {}", views.size(), angle));
    Vec3 ray{-std::sin(angle), -std::cos(angle), 0};
    Vec3 column{std::cos(angle), -std::sin(angle), 0};
    Vec3 row{0, 0, 1};
    turn(row, ray, setup.lamino_angle);
    Vec3 normal = ray;
    turn(column, normal, setup.detector_yaw);
    turn(row, normal, setup.detector_pitch);
    turn(column, row, setup.detector_roll);

    Pose pose{ray, {}, detector.pixel_size * column, setup.pixel_height.value_or(detector.pixel_size) * row};
    if (setup.helical_pitch)
      pose.detector.z = *setup.helical_pitch * (angle - (lowest + highest) / 2) / (2 * pi);
    if (setup.source_axis_distance) {
      pose.source = pose.detector - *setup.source_axis_distance * ray;
      pose.detector = *pose.source + *setup.source_detector_distance * ray;
    }
    pose.detector = pose.point_at({-center.column, -center.row});
    views.push_back(pose);
  }
  return views;
}

}  // namespace tomolith
