#include "tomolith/tomo/phantom.hpp"

#include <cmath>
#include <numbers>
#include <random>

#include "tomolith/tomo/phantom.kernel.hpp"

namespace tomolith {
namespace {

Ellipsoid sphere(Vec3 center, double radius, double value) {
  return {center, {radius, radius, radius}, value};
}

/// Shepp and Logan's head with raised contrast. Its middle slice is the usual two-dimensional one, upright
/// when row 0 is drawn at the top.
Phantom shepp_logan() {
  constexpr double tilt = std::numbers::pi / 10;
  return {{{0, 0, 0}, {0.69, 0.92, 0.81}, 2},
          {{0, 0.0184, 0}, {0.6624, 0.874, 0.78}, -1.6},
          {{0.22, 0, 0}, {0.11, 0.31, 0.22}, -0.4, tilt},
          {{-0.22, 0, 0}, {0.16, 0.41, 0.28}, -0.4, -tilt},
          {{0, -0.35, 0}, {0.21, 0.25, 0.41}, 0.2},
          {{0, -0.1, 0}, {0.046, 0.046, 0.05}, 0.2},
          {{0, 0.1, 0}, {0.046, 0.046, 0.05}, 0.2},
          {{-0.08, 0.605, 0}, {0.046, 0.023, 0.05}, 0.2},
          {{0, 0.606, 0}, {0.023, 0.023, 0.02}, 0.2},
          {{0.06, 0.605, 0}, {0.023, 0.046, 0.02}, 0.2}};
}

Phantom scattered_spheres(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto uniform = [&](double low, double high) {
    return low + (high - low) * static_cast<double>(random() >> 11) * 0x1p-53;
  };
  Phantom phantom;
  while (phantom.size() < 160) {
    const Vec3 center{uniform(-1, 1), uniform(-1, 1), uniform(-0.8, 0.8)};
    const double radius = uniform(0.03, 0.1);
    if (std::hypot(center.x, center.y) + radius < 1)
      phantom.push_back(sphere(center, radius, uniform(1.5, 4)));
  }
  return phantom;
}

/// Of radius 1.
Phantom unit_phantom(PhantomKind kind, std::uint64_t seed) {
  switch (kind) {
    case PhantomKind::shepp_logan:
      return shepp_logan();
    case PhantomKind::spheres:
      return scattered_spheres(seed);
    case PhantomKind::cylinder:
      return {{{}, {1, 1, 1e6}}};
    default:
      return {sphere({}, 1, 1), sphere({0.5, 0.1, 0.05}, 0.25, 1), sphere({-0.2, -0.55, -0.08}, 0.16, 2),
              sphere({-0.35, 0.3, 0.1}, 0.2, -0.6)};
  }
}

// Kernels get lengths in units of a pixel or voxel, so that no scene's scale leaves the range of a float.
dialect::Point point(Vec3 a, double unit) {
  return {static_cast<float>(a.x / unit), static_cast<float>(a.y / unit), static_cast<float>(a.z / unit)};
}

Array<dialect::Body> bodies(const Device& device, const Phantom& phantom, double unit, double value_factor) {
  std::vector<dialect::Body> list;
  for (const Ellipsoid& body : phantom) {
    list.push_back({point(body.center, unit),
                    point({1 / body.radii.x, 1 / body.radii.y, 1 / body.radii.z}, 1 / unit),
                    static_cast<float>(std::cos(body.angle)), static_cast<float>(std::sin(body.angle)),
                    static_cast<float>(body.value * value_factor)});
  }
  return to_device(device, list);
}

}  // namespace

Codec<PhantomKind> phantom_codec() {
  return codec::choice<PhantomKind>({{"inserts", PhantomKind::inserts},
                                     {"shepp-logan", PhantomKind::shepp_logan},
                                     {"spheres", PhantomKind::spheres},
                                     {"cylinder", PhantomKind::cylinder}});
}

Phantom make_phantom(PhantomKind kind, double radius, std::uint64_t seed) {
  Phantom phantom = unit_phantom(kind, seed);
  for (Ellipsoid& body : phantom)
    body = {radius * body.center, radius * body.radii, body.value * 0.5 / radius, body.angle};
  return phantom;
}

void project_phantom(const Phantom& phantom, const Geometry& geometry, const View<float>& projections) {
  require_shape("the projections", projections.shape(), geometry.projection_shape());
  const Device& device = projections.device();
  const Vec3 middle = geometry.volume().middle();
  const double unit =
      length(geometry.views().front().column) / geometry.views().front().magnification(middle);
  std::vector<dialect::Rays> views;
  for (const Pose& pose : geometry.views()) {
    // The detector shrinks along its rays into the volume, where floats place them best.
    const double scale = 1 / pose.magnification(middle);
    const Vec3 first = pose.source ? *pose.source + scale * (pose.detector - *pose.source) : pose.detector;
    const Vec3 ray = pose.ray_through(first);
    views.push_back({point(ray, length(ray)), point(first, unit), point(scale * pose.column, unit),
                     point(scale * pose.row, unit),
                     static_cast<float>(pose.source ? unit / length(ray) : 0)});
  }
  launch(device, kernels::integrate_bodies, projections.shape(), projections, to_device(device, views),
         bodies(device, phantom, unit, unit), static_cast<int>(phantom.size()));
}

void sample_phantom(const Phantom& phantom, const Grid& grid, const View<float>& volume) {
  require_shape("the volume", volume.shape(), grid.shape);
  const double unit = grid.voxel.x;
  launch(volume.device(), kernels::sample_bodies, grid.shape, volume, point(grid.origin, unit),
         point(grid.voxel, unit), bodies(volume.device(), phantom, unit, 1),
         static_cast<int>(phantom.size()));
}

}  // namespace tomolith
