#include "tomolith/tomo/row_map.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tomolith/tomo/row_map.kernel.hpp"

namespace tomolith {
namespace {

/// Slices as rows see them: slice `k` lies on row `origin + k step`.
struct Heights {
  explicit Heights(const Geometry& geometry)
      : origin((geometry.volume().origin.z - geometry.views().front().detector.z) /
               geometry.views().front().row.z),
        step(geometry.volume().voxel.z / geometry.views().front().row.z) {}

  /// Half the width of two boxes convolved: one of `box` rows, and the wider of a slice and a row.
  double reach(double box) const { return (box + std::max(std::abs(step), 1.0)) / 2; }

  double origin;
  double step;
};

constexpr double rounding = 1e-6;

}  // namespace

bool rows_are_slices(const Geometry& geometry) {
  const Heights heights(geometry);
  const Index rows = geometry.projection_shape().y;
  return rows == geometry.volume().shape.z && std::abs(heights.origin) < rounding &&
         std::abs(heights.step - 1) * rows < rounding;
}

Range rows_seeing_volume(const Geometry& geometry) {
  const Heights heights(geometry);
  const double end = heights.origin + (geometry.volume().shape.z - 1) * heights.step;
  const double reach = heights.reach(1) - rounding;
  const auto row = [&](double place) {
    return static_cast<Index>(std::clamp<double>(place, 0, geometry.projection_shape().y - 1));
  };
  return {row(std::ceil(std::min(heights.origin, end) - reach)),
          row(std::floor(std::max(heights.origin, end) + reach)) + 1};
}

RowMap::RowMap(const Device& device, const Geometry& geometry, Kind kind) {
  const Heights heights(geometry);
  const bool to_rows = kind == Kind::slices_to_rows;
  const Index inputs = to_rows ? geometry.volume().shape.z : geometry.projection_shape().y;
  const Index outputs = to_rows ? geometry.projection_shape().y : geometry.volume().shape.z;
  // The same footprints as within a slice.
  const double narrow = kind == Kind::interpolation ? 1 : std::abs(heights.step);
  const double reach = heights.reach(narrow);
  const double height = std::min(std::abs(heights.step), 1.0);
  const double sample = to_rows ? std::abs(heights.step) : 1;
  taps_ = static_cast<int>(std::min<double>(std::ceil(2 * reach / sample), inputs));

  std::vector<int> firsts(outputs);
  std::vector<float> weights(outputs * taps_);
  for (Index i = 0; i < outputs; ++i) {
    const double position = to_rows ? (i - heights.origin) / heights.step : heights.origin + i * heights.step;
    firsts[i] =
        static_cast<int>(std::clamp<double>(std::floor(position - reach / sample) + 1, 0, inputs - taps_));
    const std::span<float> row(&weights[i * taps_], taps_);
    for (int tap = 0; tap < taps_; ++tap) {
      row[tap] = static_cast<float>(
          height * std::clamp((reach - sample * std::abs(position - firsts[i] - tap)) / narrow, 0.0, 1.0));
    }
    if (const float total = std::accumulate(row.begin(), row.end(), 0.0F);
        kind == Kind::interpolation && total > 0) {
      for (float& weight : row) weight /= total;
    }
  }
  firsts_ = to_device(device, firsts);
  weights_ = to_device(device, weights);
}

void RowMap::run(const View<const float>& in, const View<float>& out) const {
  launch(firsts_.device(), kernels::mix_rows, out.shape(), out, in, in.shape(), firsts_, weights_, taps_);
}

}  // namespace tomolith
