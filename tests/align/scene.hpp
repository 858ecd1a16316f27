#pragma once

#include <cmath>
#include <numbers>
#include <random>
#include <vector>

#include "tomolith/align/center.hpp"

namespace tomolith::test {

inline constexpr double degree = std::numbers::pi / 180;

struct Sphere {
  double x = 0;
  double y = 0;
  double z = 0;
  double radius = 0;
  double value = 0;
};
using Object = std::vector<Sphere>;

/// A ball of radius `r` whose line integrals reach about 1.
inline Object ball(double r) { return {{0, 0, 0, r, 0.5 / r}}; }

/// The ball with three unequal inserts.
inline Object inserts(double r) {
  return {{0, 0, 0, r, 0.5 / r},
          {0.5 * r, 0.1 * r, 0.05 * r, 0.25 * r, 0.5 / r},
          {-0.2 * r, -0.55 * r, -0.08 * r, 0.16 * r, 1 / r},
          {-0.35 * r, 0.3 * r, 0.1 * r, 0.2 * r, -0.3 / r}};
}

/// `count` spheres within `r` of the axis, of radius up to `largest`.
inline Object grains(double r, int count, double largest, std::mt19937& random) {
  std::uniform_real_distribution<double> uniform;
  Object object;
  for (int i = 0; i < count; ++i) {
    const double radius = largest * (0.25 + 0.75 * uniform(random));
    const double distance = (r - radius) * std::sqrt(uniform(random));
    const double angle = 360 * degree * uniform(random);
    object.push_back(
        {distance * std::cos(angle), distance * std::sin(angle), 0, radius, (0.5 + uniform(random)) / r});
  }
  return object;
}

/// `count` angles, `arc / count` degrees apart.
inline std::vector<double> even_angles(Index count, double arc, double first = 0) {
  std::vector<double> angles(count);
  for (Index i = 0; i < count; ++i) angles[i] = (first + arc * i / count) * degree;
  return angles;
}

/// Exact line integrals.
struct Scene {
  Shape shape;
  std::vector<double> angles;
  std::vector<float> values;

  Scene(const Object& object, std::vector<double> view_angles, Index rows, Index columns, double center)
      : shape{std::ssize(view_angles), rows, columns}, angles(std::move(view_angles)), values(shape.size()) {
    for (Index line = 0; line < shape.z * rows; ++line) {
      const double angle = angles[line / rows];
      for (const Sphere& sphere : object) {
        const double height = line % rows - (rows - 1) / 2.0 - sphere.z;
        const double middle = center + sphere.x * std::cos(angle) - sphere.y * std::sin(angle);
        const Index end = std::min<Index>(columns, std::lround(middle + sphere.radius) + 1);
        for (Index u = std::max<Index>(0, std::lround(middle - sphere.radius)); u < end; ++u) {
          const double square = sphere.radius * sphere.radius - height * height - (u - middle) * (u - middle);
          if (square > 0) values[line * columns + u] += 2 * sphere.value * std::sqrt(square);
        }
      }
    }
  }

  /// Sets each value to `function(value, view, row, column)`.
  template <class Function>
  Scene& change(Function function) {
    for (Index i = 0; i < shape.size(); ++i) {
      values[i] = function(values[i], i / shape.frame_size(), i / shape.x % shape.y, i % shape.x);
    }
    return *this;
  }

  Scene& add_noise(double deviation, unsigned seed) {
    std::mt19937 random(seed);
    std::normal_distribution<double> normal(0, deviation);
    for (float& value : values) value += normal(random);
    return *this;
  }

  /// A slight offset in every column of every row, and one of up to `height` in one of 25.
  Scene& add_stripes(double height, unsigned seed) {
    std::mt19937 random(seed);
    std::uniform_real_distribution<double> uniform(-1, 1);
    std::vector<double> offsets(shape.frame_size());
    for (double& offset : offsets) {
      const double size = random() % 25 == 0 ? height : height / 50;
      offset = size * uniform(random);
    }
    return change(
        [&](double value, Index, Index row, Index u) { return value + offsets[row * shape.x + u]; });
  }

  Center search(const Device& device = Device::cpu(1), Monitor& monitor = Monitor::silent()) const {
    return find_center({device, values.data(), shape}, angles, monitor);
  }
};

}  // namespace tomolith::test
