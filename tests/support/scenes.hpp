#pragma once

// Independent truth: spheres, worked out in double from the documented conventions alone.

#include <algorithm>
#include <numbers>

#include "support/devices.hpp"
#include "tomolith/compute/elementwise.hpp"
#include "tomolith/linalg/operator.hpp"
#include "tomolith/tomo/angles.hpp"
#include "tomolith/tomo/geometry.hpp"

namespace tomolith::test {

using std::numbers::pi;

struct Sphere {
  Vec3 center;
  double radius = 1;
  double value = 1;
};

inline std::vector<Sphere> inserts(double r) {
  const double unit = 0.5 / r;
  return {{{0, 0, 0}, r, unit},
          {r * Vec3{0.5, 0.1, 0.05}, 0.25 * r, unit},
          {r * Vec3{-0.2, -0.55, -0.08}, 0.16 * r, 2 * unit},
          {r * Vec3{-0.35, 0.3, 0.1}, 0.2 * r, -0.6 * unit}};
}

/// Line integrals `(view, row, column)`. With `cylinders`, each sphere stands for the upright cylinder round
/// it.
inline std::vector<float> integrals(const std::vector<Sphere>& spheres, const std::vector<double>& angles,
                                    const Detector& detector, bool cylinders = false) {
  const double center = detector.center.value_or((detector.columns - 1) / 2.0);
  std::vector<float> values;
  for (const double angle : angles) {
    for (Index i = 0; i < detector.rows * detector.columns; ++i) {
      const auto [row, column] = std::div(i, detector.columns);
      double total = 0;
      for (const Sphere& sphere : spheres) {
        const double u = (column - center) * detector.pixel_size -
                         (sphere.center.x * std::cos(angle) - sphere.center.y * std::sin(angle));
        const double v =
            cylinders ? 0 : (row - (detector.rows - 1) / 2.0) * detector.pixel_size - sphere.center.z;
        total += 2 * sphere.value * std::sqrt(std::max(0.0, sphere.radius * sphere.radius - u * u - v * v));
      }
      values.push_back(static_cast<float>(total));
    }
  }
  return values;
}

inline Vec3 voxel_center(const Grid& grid, Index i) {
  const auto [z, rest] = std::div(i, grid.shape.frame_size());
  const auto [y, x] = std::div(rest, grid.shape.x);
  return grid.origin + Vec3{x * grid.voxel.x, y * grid.voxel.y, z * grid.voxel.z};
}

/// The spheres on a grid, fading over one voxel at each surface.
inline std::vector<float> voxels(const std::vector<Sphere>& spheres, const Grid& grid) {
  std::vector<float> values(grid.shape.size());
  for (Index i = 0; i < grid.shape.size(); ++i) {
    for (const Sphere& sphere : spheres) {
      const Vec3 d = voxel_center(grid, i) + -1 * sphere.center;
      values[i] += static_cast<float>(
          sphere.value *
          std::clamp(0.5 + (sphere.radius - std::hypot(d.x, d.y, d.z)) / grid.voxel.x, 0.0, 1.0));
    }
  }
  return values;
}

/// The values within `radius` of the axis.
inline std::vector<float> within(const std::vector<float>& values, const Grid& grid, double radius) {
  std::vector<float> inside;
  for (Index i = 0; i < grid.shape.size(); ++i) {
    if (const Vec3 p = voxel_center(grid, i); std::hypot(p.x, p.y) <= radius) inside.push_back(values.at(i));
  }
  return inside;
}

/// The centre of mass of what stands above a tenth of the peak.
inline Vec3 centroid(const std::vector<float>& values, const Grid& grid) {
  const double floor = std::ranges::max(values) / 10;
  Vec3 moment;
  double mass = 0;
  for (Index i = 0; i < grid.shape.size(); ++i) {
    const double weight = std::max(0.0, values.at(i) - floor);
    moment = moment + weight * voxel_center(grid, i);
    mass += weight;
  }
  return 1 / mass * moment;
}

/// Shuffled, unevenly spaced views of the inserts, round an axis off the middle.
struct UnevenProblem {
  UnevenProblem() {
    for (int k = 0; k < 211; ++k) angles.push_back(pi * std::pow(k / 211.0, 1.3));
    std::shuffle(angles.begin(), angles.end(), std::mt19937(1));
  }

  Geometry geometry() const { return Geometry::parallel(angles, detector); }
  Array<float> data(const Device& device) const {
    return to_device(device, integrals(inserts(50), angles, detector), geometry().projection_shape());
  }
  double error(const View<const float>& volume) const {
    const Grid grid = geometry().volume();
    return relative_error(within(to_host(volume), grid, 65.5), within(voxels(inserts(50), grid), grid, 65.5));
  }

  std::vector<double> angles;
  Detector detector{19, 131, 1, 71.25};
};

/// `A x` or `A^T x`, into an output that starts as NaN.
inline std::vector<float> product(const Operator& a, const std::vector<float>& x, bool adjoint = false) {
  const Array<float> in = to_device(a.device(), x, adjoint ? a.range() : a.domain());
  const Vector<float> out = filled(a.device(), adjoint ? a.domain() : a.range(), NAN);
  adjoint ? a.adjoint(in, out) : a.apply(in, out);
  return to_host(out.block());
}

/// `|<A x, y> - <x, A^T y>|` over `|A x| |y|`, for a random signed `x` and for `y = A x` plus noise. Since
/// `y` leans on `A x`, a wrong scale or weight shows at its full size.
inline double adjoint_mismatch(const Operator& a, unsigned seed = 1) {
  const auto inner = [](const std::vector<float>& u, const std::vector<float>& v) {
    double total = 0;
    for (std::size_t i = 0; i < u.size(); ++i) total += 1.0 * u[i] * v[i];
    return total;
  };
  const std::vector<float> x = noise(a.domain().size(), seed);
  const std::vector<float> ax = product(a, x);
  std::vector<float> y = noise(a.range().size(), seed + 1);
  const double size = std::sqrt(inner(ax, ax) / inner(y, y));
  for (std::size_t i = 0; i < y.size(); ++i) y[i] = static_cast<float>(ax[i] + size * y[i]);
  return std::abs(inner(ax, y) - inner(x, product(a, y, true))) / std::sqrt(inner(ax, ax) * inner(y, y));
}

}  // namespace tomolith::test
