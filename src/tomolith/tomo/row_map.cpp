#include "tomolith/tomo/row_map.hpp"

#include <algorithm>
#include <cmath>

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
  if (!geometry.is_level_parallel()) return false;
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

// The same footprints as within a slice.
std::vector<RowWeight> row_weights(const Geometry& geometry, RowModel model) {
  const Heights heights(geometry);
  const double narrow = model == RowModel::interpolation ? 1 : std::abs(heights.step);
  const double reach = heights.reach(narrow);
  const double rows = static_cast<double>(geometry.projection_shape().y);
  std::vector<RowWeight> weights;
  for (Index slice = 0; slice < geometry.volume().shape.z; ++slice) {
    const double position = heights.origin + slice * heights.step;
    const std::size_t first = weights.size();
    float total = 0;
    for (auto row = static_cast<Index>(std::clamp(std::ceil(position - reach), 0.0, rows));
         row < std::min(position + reach, rows); ++row) {
      const auto weight = static_cast<float>(std::min(std::abs(heights.step), 1.0) *
                                             std::min((reach - std::abs(position - row)) / narrow, 1.0));
      if (weight > rounding) total += weights.emplace_back(RowWeight{row, slice, weight}).weight;
    }
    for (std::size_t i = first; i < weights.size() && model == RowModel::interpolation; ++i)
      weights[i].weight /= total;
  }
  return weights;
}

RowMap::RowMap(const Device& device, const Geometry& geometry, RowModel model, To to) {
  const std::vector<RowWeight> entries = row_weights(geometry, model);
  const auto input = to == To::rows ? &RowWeight::slice : &RowWeight::row;
  const auto output = to == To::rows ? &RowWeight::row : &RowWeight::slice;
  const int inputs =
      static_cast<int>(to == To::rows ? geometry.volume().shape.z : geometry.projection_shape().y);
  std::vector<int> firsts(to == To::rows ? geometry.projection_shape().y : geometry.volume().shape.z, inputs);
  for (const RowWeight& entry : entries)
    firsts[entry.*output] = std::min<int>(firsts[entry.*output], entry.*input);
  for (const RowWeight& entry : entries)
    taps_ = std::max<int>(taps_, entry.*input - firsts[entry.*output] + 1);
  for (int& first : firsts) first = std::min(first, inputs - taps_);
  std::vector<float> weights(firsts.size() * taps_);
  for (const RowWeight& entry : entries)
    weights[entry.*output * taps_ + entry.*input - firsts[entry.*output]] = entry.weight;
  firsts_ = to_device(device, firsts);
  weights_ = to_device(device, weights);
}

void RowMap::run(const View<const float>& in, const View<float>& out) const {
  launch(firsts_.device(), kernels::mix_rows, out.shape(), out, in, in.shape(), firsts_, weights_, taps_);
}

}  // namespace tomolith
