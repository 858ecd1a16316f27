#include "tomolith/core/pose.hpp"

namespace tomolith {
namespace {

double spacing(const Pose& pose, Vec3 step) {
  return pose.source ? length(step) / std::abs(pose.magnification(pose.pivot()))
                     : length(cross(step, pose.ray)) / length(pose.ray);
}

}  // namespace

double Pose::angle() const { return source ? std::atan2(source->x, source->y) : std::atan2(-ray.x, -ray.y); }

PixelPlace Pose::place_of(Vec3 point) const {
  const Vec3 direction = ray_through(point);
  const Vec3 across_columns = cross(row, direction);
  const Vec3 across_rows = cross(column, direction);
  return {dot(point - detector, across_columns) / dot(column, across_columns),
          dot(point - detector, across_rows) / dot(row, across_rows)};
}

double Pose::magnification(Vec3 point) const {
  const Vec3 normal = cross(column, row);
  return source ? dot(detector - *source, normal) / dot(point - *source, normal) : 1;
}

Vec3 Pose::pivot() const {
  const double level = ray.x * ray.x + ray.y * ray.y;
  if (!source || level <= 1e-12 * dot(ray, ray)) return {};
  return {0, 0, source->z - ray.z * (source->x * ray.x + source->y * ray.y) / level};
}

double Pose::pitch() const { return spacing(*this, column); }

double Pose::row_pitch() const { return spacing(*this, row); }

}  // namespace tomolith
