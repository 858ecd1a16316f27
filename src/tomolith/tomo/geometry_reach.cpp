#include "tomolith/tomo/geometry_reach.hpp"

#include <algorithm>

namespace tomolith {

std::array<double, 2> heights_crossed(const Geometry& geometry, double radius) {
  const Shape shape = geometry.projection_shape();
  double low = INFINITY;
  double high = -INFINITY;
  for (const Pose& pose : geometry.views()) {
    for (const double row : {0.0, shape.y - 1.0}) {
      for (const double column : {0.0, middle_of(shape.x), shape.x - 1.0}) {
        const Vec3 pixel = pose.point_at({column, row});
        const Vec3 ray = normalized(pose.ray_through(pixel));
        const double level = std::hypot(ray.x, ray.y);
        if (level < 1e-6) return {-INFINITY, INFINITY};
        const double nearest = pixel.z - ray.z * (pixel.x * ray.x + pixel.y * ray.y) / (level * level);
        const double rise = std::abs(ray.z) / level * radius;
        low = std::min(low, nearest - rise);
        high = std::max(high, nearest + rise);
      }
    }
  }
  return {low, high};
}

}  // namespace tomolith
