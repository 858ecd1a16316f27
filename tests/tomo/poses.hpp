#pragma once

// Scans that are not a level parallel beam, and the truth about them in double.

#include <functional>

#include "support/scenes.hpp"

/// Skips OpenCL on a CPU, which spends seconds compiling each size of FFT. For tests whose kernels others
/// cover.
#define SKIP_SLOW_DEVICE() \
  if (device.info().rank == 0) GTEST_SKIP() << "a slow device"

namespace tomolith::test {

constexpr double degree = pi / 180;
/// Inside a test, GoogleTest hides the name `Setup`.
using Scanner = Setup;

struct NamedScan {
  std::string name;
  Geometry geometry;
};

/// Views from all directions and with any roll, on `rows` x `columns` pixels that are 1 wide at the origin.
inline std::vector<Pose> random_poses(Index count, Index rows, Index columns, bool is_cone, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  const auto direction = [&] { return normalized(Vec3{normal(random), normal(random), normal(random)}); };
  std::vector<Pose> poses;
  for (Index view = 0; view < count; ++view) {
    const Vec3 ray = direction();
    const double pixel = is_cone ? 2 : 1;
    const Vec3 column = pixel * normalized(cross(ray, direction()) + 0.05 * ray);
    const Vec3 row = pixel * normalized(cross(ray, column));
    Pose& pose = poses.emplace_back(
        Pose{ray, 90 * ray - (columns - 1) / 2.0 * column - (rows - 1) / 2.0 * row, column, row});
    if (is_cone) pose.source = -90 * ray;
  }
  return poses;
}

/// One scan of each kind round `grid`, with pixels that are 1 wide at the axis.
inline std::vector<NamedScan> scans_of_each_kind(const Grid& grid, Index views, Index rows, Index columns) {
  std::vector<double> angles = even_angles(views, 2 * pi);
  const auto orbit = [&](const Setup& setup) {
    const double pixel =
        setup.source_axis_distance ? *setup.source_detector_distance / *setup.source_axis_distance : 1;
    return Geometry::orbit(angles, {rows, columns, pixel, (columns - 1) / 2.0 + 1.3}, setup, grid);
  };
  const auto free = [&](bool is_cone) {
    return Geometry::from_poses(rows, columns, random_poses(views, rows, columns, is_cone, 3), grid);
  };
  return {
      {"cone", orbit({120, 300})},
      {"wide cone", orbit({52, 104})},
      {"turned detector", orbit({.source_axis_distance = 100,
                                 .source_detector_distance = 150,
                                 .detector_roll = 7 * degree,
                                 .detector_pitch = -5 * degree,
                                 .detector_yaw = 4 * degree})},
      {"helix", orbit({.source_axis_distance = 90, .source_detector_distance = 180, .helical_pitch = 17})},
      {"parallel helix", orbit({.helical_pitch = -11})},
      {"cone laminography",
       orbit({.source_axis_distance = 110, .source_detector_distance = 330, .lamino_angle = 55 * degree})},
      {"parallel laminography", orbit({.lamino_angle = 30 * degree})},
      {"free cone", free(true)},
      {"free parallel", free(false)}};
}

/// `value(point, direction)` of each pixel's ray. The direction has length 1.
inline std::vector<float> along_rays(const Geometry& geometry,
                                     const std::function<double(Vec3, Vec3)>& value) {
  std::vector<float> values;
  const Shape shape = geometry.projection_shape();
  for (const Pose& pose : geometry.views()) {
    for (Index i = 0; i < shape.frame_size(); ++i) {
      const auto [row, column] = std::div(i, shape.x);
      const Vec3 point = pose.detector + column * pose.column + row * pose.row;
      values.push_back(
          static_cast<float>(value(point, normalized(pose.source ? point - *pose.source : pose.ray))));
    }
  }
  return values;
}

inline std::vector<float> integrals(const std::vector<Sphere>& spheres, const Geometry& geometry) {
  return along_rays(geometry, [&](Vec3 point, Vec3 ray) {
    double total = 0;
    for (const Sphere& sphere : spheres) {
      const Vec3 miss = cross(sphere.center - point, ray);
      total += 2 * sphere.value * std::sqrt(std::max(0.0, sphere.radius * sphere.radius - dot(miss, miss)));
    }
    return total;
  });
}

/// Slices `z` of a volume, or rows `y` of all views.
inline std::vector<float> cut(const std::vector<float>& values, Shape shape, Range z, Range y = {}) {
  std::vector<float> part;
  for (Index i = 0; i < shape.size(); ++i) {
    if (z.contains(i / shape.frame_size()) && y.contains(i / shape.x % shape.y)) part.push_back(values.at(i));
  }
  return part;
}

}  // namespace tomolith::test
