#include "tomolith/tomo/fbp/padded_lines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/tomo/angles.hpp"
#include "tomolith/tomo/padding.hpp"

namespace tomolith {
namespace {

/// The lowest and highest column of the axis in any view.
std::pair<double, double> axis_columns(const Geometry& geometry) {
  std::pair<double, double> ends{INFINITY, -INFINITY};
  for (const Pose& pose : geometry.views())
    ends = {std::min(ends.first, pose.column_of({})), std::max(ends.second, pose.column_of({}))};
  return ends;
}

double fade_columns(Shape data, const FbpOptions& options) {
  return options.padding.value_or(usual_padding) * data.x;
}

}  // namespace

double offset_overlap(const Geometry& geometry) {
  const auto [low, high] = axis_columns(geometry);
  const double left = low + 0.5;
  const double right = geometry.projection_shape().x - 0.5 - high;
  if (std::abs(left - right) < 2 || !is_full_turn(geometry.angles())) return 0;
  return left < right ? std::max(left, 1e-3) : -std::max(right, 1e-3);
}

void require_axis_on_detector(double column, Index columns) {
  if (column < -0.5 || column > columns - 0.5) {
    throw InputError(
        fmt::format("the axis falls on column {:.6g} of {}, so filtered back-projection lacks the middle; "
                    "check the center",
                    column, columns));
  }
}

std::pair<double, double> columns_reached(const Geometry& geometry, double radius) {
  const auto [low, high] = axis_columns(geometry);
  for (const double column : {low, high}) require_axis_on_detector(column, geometry.projection_shape().x);
  const double reach = radius / geometry.views().front().pitch();
  return {low - reach, high + reach};
}

Range columns_covering(double low, double high, Index count) {
  // The half pixel keeps a centred scan at its own width.
  const double half = 0.5 + 1e-6;
  return {std::min<Index>(std::floor(low + half), 0), std::max<Index>(std::ceil(high - half) + 1, count)};
}

Index lines_in_cache(const Device& device, Index length) {
  const Index bytes = device.kind() == DeviceKind::cpu ? device.threads() << 19 : Index{16} << 20;
  return std::max<Index>(1, bytes / (length * Index{sizeof(Complex)}));
}

PaddedLines::PaddedLines(const Device& device, Shape data, Range columns, const FbpOptions& options)
    : columns_(columns),
      fade_(dialect::fade_rate(static_cast<float>(fade_columns(data, options)))),
      chunk_(device, chunk_shape(device, data, columns, options)),
      fft_(device, chunk_.shape(), 1),
      axes_(to_device(device, std::vector<float>(data.z))) {}

Shape PaddedLines::chunk_shape(const Device& device, Shape data, Range columns, const FbpOptions& options) {
  // No output column is half a period from a detector column, so nothing wraps round. The usual padding fits
  // between.
  const Index more = std::max<Index>(0, std::llround(2 * fade_columns(data, options)) - data.x);
  const Index length = Fft::fast_size(2 * std::max(columns.end, data.x - columns.begin) + more);
  const Index lines = lines_in_cache(device, length);
  const auto even_share = [](Index count, Index most) { return divide_up(count, divide_up(count, most)); };
  const Index rows = even_share(data.y, lines);
  return {even_share(divide_up(data.z, 2), lines / rows), rows, length};
}

Index PaddedLines::memory(const Device& device, Shape data, Range columns, const FbpOptions& options) {
  // An FFT may need as much again.
  return 2 * chunk_shape(device, data, columns, options).size() * Index{sizeof(Complex)};
}

void PaddedLines::weigh_offset(const Geometry& geometry) {
  overlap_ = static_cast<float>(offset_overlap(geometry));
  std::vector<float> axes;
  for (const Pose& pose : geometry.views()) axes.push_back(static_cast<float>(pose.column_of({})));
  upload(axes.data(), axes_);
}

void PaddedLines::each_part(Index views, Range rows, const std::function<void(const Part&)>& use) const {
  const Shape chunk = chunk_.shape();
  const Index pairs = divide_up(views, 2);
  for (Index pair = 0; pair < pairs; pair += chunk.z) {
    for (Index row = rows.begin; row < rows.end; row += chunk.y) {
      use({static_cast<int>(pair), static_cast<int>(row), std::min(chunk.z, pairs - pair),
           std::min(chunk.y, rows.end - row)});
    }
  }
}

void PaddedLines::transform(const View<const float>& projections, const Part& part) const {
  launch(chunk_.device(), overlap_ == 0 ? kernels::pad_plain_lines : kernels::pad_lines, chunk_.shape(),
         chunk(), projections, axes_, lines(projections.shape()), part.first_pair, part.first_row);
  forward();
}

dialect::Lines PaddedLines::lines(Shape data) const {
  return {data,
          static_cast<int>(chunk_.shape().x),
          static_cast<int>(-columns_.begin),
          static_cast<int>(columns_.size()),
          dialect::blend_of(overlap_),
          fade_};
}

}  // namespace tomolith
