#include "tomolith/tomo/fbp/view_filter.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tomolith {
namespace {

/// The detector's columns and those that voxels within `radius` fall on.
Range filtered_columns(const Geometry& geometry, double radius) {
  const Index columns = geometry.projection_shape().x;
  const auto [low, high] =
      columns_reached(geometry, std::min(radius, 1.5 * columns * geometry.views().front().pitch()));
  return ViewFilter::columns_between(low, high, columns);
}

}  // namespace

Range ViewFilter::columns_between(double low, double high, Index count) {
  const Range columns = columns_covering(std::max(low, -3.0 * count), std::min(high, 4.0 * count), count);
  return {std::max(columns.begin, -2 * count), std::min(columns.end, 3 * count)};
}

Geometry ViewFilter::widened(const Geometry& geometry, double radius) {
  const Range columns = filtered_columns(geometry, radius);
  std::vector<Pose> views = geometry.views();
  for (Pose& pose : views) pose.detector = pose.detector + columns.begin * pose.column;
  return {geometry.volume(), geometry.projection_shape().y, columns.size(), std::move(views)};
}

Index ViewFilter::memory(const Device& device, const Geometry& geometry, double radius,
                         const FbpOptions& options) {
  return PaddedLines::memory(device, geometry.projection_shape(), filtered_columns(geometry, radius),
                             options);
}

ViewFilter::ViewFilter(const Device& device, const Geometry& geometry, double radius,
                       const FbpOptions& options)
    : ViewFilter(device, geometry.projection_shape(), filtered_columns(geometry, radius), options, 1) {
  lines_.weigh_offset(geometry);
}

ViewFilter::ViewFilter(const Device& device, Shape data, Range columns, const FbpOptions& options,
                       double span)
    : lines_(device, data, columns, options) {
  const Index length = lines_.chunk().shape().x;
  const std::vector<double> gains = filter_response(options, length);
  std::vector<float> response;
  response.reserve(length);
  for (Index k = 0; k < length; ++k) {
    // Linear interpolation already takes the mean over one column.
    const double phase = std::numbers::pi * std::min(k, length - k) / length;
    response.push_back(static_cast<float>(gains[k] / length *
                                          (k == 0 ? 1 : std::sin(span * phase) / (span * std::sin(phase)))));
  }
  response_ = to_device(device, response);
}

void ViewFilter::finish_chunk() const {
  launch(response_.device(), kernels::apply_response, lines_.chunk().shape(), lines_.chunk(), response_);
  lines_.inverse();
}

void ViewFilter::run(const View<const float>& projections, const View<float>& filtered) const {
  const dialect::Lines lines = lines_.lines(projections.shape());
  const View<dialect::Float2> chunk = lines_.chunk();
  lines_.each_part(lines.data.z, {0, lines.data.y}, [&](const PaddedLines::Part& part) {
    lines_.transform(projections, part);
    finish_chunk();
    launch(chunk.device(), kernels::crop_lines, {part.pairs, part.rows, lines.width}, filtered, chunk, lines,
           part.first_pair, part.first_row, chunk.shape().y);
  });
}

void ViewFilter::run_adjoint(const View<const float>& filtered, const View<float>& projections) const {
  const dialect::Lines lines = lines_.lines(projections.shape());
  const View<dialect::Float2> chunk = lines_.chunk();
  lines_.each_part(lines.data.z, {0, lines.data.y}, [&](const PaddedLines::Part& part) {
    launch(chunk.device(), kernels::embed_lines, chunk.shape(), chunk, filtered, lines, part.first_pair,
           part.first_row);
    lines_.forward();
    finish_chunk();
    launch(chunk.device(), kernels::fold_lines, {part.pairs, part.rows, lines.data.x}, projections, chunk,
           lines_.axes(), lines, part.first_pair, part.first_row, chunk.shape().y);
  });
}

}  // namespace tomolith
