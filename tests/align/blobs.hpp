#pragma once

#include <random>

#include "support/devices.hpp"
#include "tomolith/align/motion.hpp"

namespace tomolith::test {

/// Smooth blobs that reach beyond frames of `shape`, as a function of the place.
class Blobs {
 public:
  Blobs(Shape shape, unsigned seed) : shape_{1, shape.y, shape.x} {
    std::mt19937 random(seed);
    std::uniform_real_distribution<double> unit;
    blobs_.resize((shape.x + 20) * (shape.y + 20) / 100);
    for (auto& [x, y, width, height] : blobs_) {
      x = unit(random) * static_cast<double>(shape.x + 20) - 10;
      y = unit(random) * static_cast<double>(shape.y + 20) - 10;
      width = 2.5 + 2 * unit(random);
      height = 2 * unit(random) - 1;
    }
  }

  double operator()(Point p) const {
    double value = 0;
    for (const auto& [x, y, width, height] : blobs_)
      value += height * std::exp(-0.5 * (std::pow(p.x - x, 2) + std::pow(p.y - y, 2)) / (width * width));
    return value;
  }

  /// One frame for each motion, which is undone here by its own formula.
  std::vector<float> moved(const std::vector<Motion>& motions, double gain = 1, double offset = 0) const {
    const Point middle{0.5 * static_cast<double>(shape_.x - 1), 0.5 * static_cast<double>(shape_.y - 1)};
    std::vector<float> frames;
    frames.reserve(motions.size() * shape_.size());
    for (const auto& [dx, dy, angle] : motions) {
      for (Index i = 0; i < shape_.size(); ++i) {
        const auto [row, column] = std::div(i, shape_.x);
        const double x = static_cast<double>(column) - middle.x - dx;
        const double y = static_cast<double>(row) - middle.y - dy;
        const Point source{middle.x + std::cos(angle) * x + std::sin(angle) * y,
                           middle.y - std::sin(angle) * x + std::cos(angle) * y};
        frames.push_back(static_cast<float>(offset + gain * (*this)(source)));
      }
    }
    return frames;
  }

 private:
  Shape shape_;
  std::vector<std::array<double, 4>> blobs_;
};

}  // namespace tomolith::test
