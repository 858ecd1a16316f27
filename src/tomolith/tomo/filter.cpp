#include "tomolith/tomo/filter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/core/error.hpp"
#include "tomolith/tomo/angles.hpp"
#include "tomolith/tomo/filter.kernel.hpp"

namespace tomolith {
namespace {

using std::numbers::pi;

/// `x` runs from 0 to 1 at the cutoff.
double window(Filter filter, double x) {
  if (x > 1) return 0;
  switch (filter) {
    case Filter::shepp_logan:
      return x == 0 ? 1 : std::sin(pi * x / 2) / (pi * x / 2);
    case Filter::cosine:
      return std::cos(pi * x / 2);
    case Filter::hamming:
      return 0.54 + 0.46 * std::cos(pi * x);
    case Filter::hann:
      return 0.5 + 0.5 * std::cos(pi * x);
    case Filter::parzen:
      return x <= 0.5 ? 1 - 6 * x * x * (1 - x) : 2 * std::pow(1 - x, 3);
    default:
      return 1;
  }
}

/// The lowest and highest column of the axis in any view.
std::pair<double, double> axis_columns(const Geometry& geometry) {
  std::pair<double, double> ends{INFINITY, -INFINITY};
  for (const Pose& pose : geometry.views())
    ends = {std::min(ends.first, pose.column_of({})), std::max(ends.second, pose.column_of({}))};
  return ends;
}

/// The detector's columns and those that voxels within `radius` fall on.
Range filtered_columns(const Geometry& geometry, double radius) {
  const Index columns = geometry.projection_shape().x;
  const auto [low, high] = axis_columns(geometry);
  require_axis_on_detector(low, columns);
  require_axis_on_detector(high, columns);
  const double reach = std::min(radius / geometry.views().front().pitch(), 1.5 * columns);
  return ViewFilter::columns_between(low - reach, high + reach, columns);
}

/// `(pairs, rows, length)` of the lines that are transformed together, few enough to stay in cache.
Shape chunk_shape(const Device& device, Shape data, Range columns) {
  // No output column is half a period from a detector column, so nothing wraps round.
  const Index length = Fft::fast_size(2 * std::max(columns.end, data.x - columns.begin));
  const Index bytes = device.kind() == DeviceKind::cpu ? device.threads() << 20 : Index{16} << 20;
  const Index lines = std::max<Index>(1, bytes / (length * Index{sizeof(Complex)}));
  const auto even_share = [](Index count, Index most) { return divide_up(count, divide_up(count, most)); };
  const Index rows = even_share(data.y, lines);
  return {even_share(divide_up(data.z, 2), lines / rows), rows, length};
}

}  // namespace

void FilterOptions::declare(Options& options) {
  options.group("Filtered back-projection");
  options.add("filter", filter,
              codec::choice<Filter>({{"ramp", Filter::ramp},
                                     {"shepp-logan", Filter::shepp_logan},
                                     {"cosine", Filter::cosine},
                                     {"hamming", Filter::hamming},
                                     {"hann", Filter::hann},
                                     {"parzen", Filter::parzen},
                                     {"ram-lak", Filter::ramp},
                                     {"shepp", Filter::shepp_logan}}),
              "From the sharpest to the smoothest");
  options.add("cutoff", cutoff, codec::positive(1),
              "Where the filter ends, as a share of the Nyquist frequency");
}

// The ramp is the transform of its band-limited impulse response (Kak and Slaney, 1988, section 3.3.3).
// Sampling |f| itself would lose the mean.
std::vector<double> filter_response(const FilterOptions& options, Index length) {
  std::vector<double> cosines(length);
  std::vector<double> impulse(length / 2 + 1);
  for (Index k = 0; k < length; ++k) cosines[k] = std::cos(2 * pi * k / length);
  for (Index k = 1; 2 * k <= length; k += 2) impulse[k] = (2 * k == length ? -1 : -2) / (pi * pi * k * k);
  std::vector<double> response(length);
  for (Index frequency = 0; 2 * frequency <= length; ++frequency) {
    double ramp = 0.25;
    for (Index k = 1, phase = frequency; 2 * k <= length; k += 2) {
      ramp += impulse[k] * cosines[phase];
      phase += 2 * frequency - (phase + 2 * frequency >= length ? length : 0);
    }
    response[frequency] = response[(length - frequency) % length] =
        ramp * window(options.filter, 2.0 * frequency / length / options.cutoff);
  }
  return response;
}

void require_axis_on_detector(double column, Index columns) {
  if (column < -0.5 || column > columns - 0.5) {
    throw InputError(
        fmt::format("the axis falls on column {:.6g} of {}, so filtered back-projection lacks the middle; "
                    "check the center",
                    column, columns));
  }
}

double offset_overlap(const Geometry& geometry) {
  const auto [low, high] = axis_columns(geometry);
  const double left = low + 0.5;
  const double right = geometry.projection_shape().x - 0.5 - high;
  if (std::abs(left - right) < 2 || !is_full_turn(geometry.angles())) return 0;
  return left < right ? std::max(left, 1e-3) : -std::max(right, 1e-3);
}

Range ViewFilter::columns_between(double low, double high, Index count) {
  // Far from the detector a filtered view is negligible. The half pixel keeps a centred scan at its own
  // width.
  const double half = 0.5 + 1e-6;
  return {static_cast<Index>(std::clamp(std::floor(low + half), -2.0 * count, 0.0)),
          static_cast<Index>(std::clamp<double>(std::ceil(high - half) + 1, count, 3 * count))};
}

Geometry ViewFilter::widened(const Geometry& geometry, double radius) {
  const Range columns = filtered_columns(geometry, radius);
  std::vector<Pose> views = geometry.views();
  for (Pose& pose : views) pose.detector = pose.detector + columns.begin * pose.column;
  return {geometry.volume(), geometry.projection_shape().y, columns.size(), std::move(views)};
}

Index ViewFilter::memory(const Device& device, const Geometry& geometry, double radius) {
  return memory(device, geometry.projection_shape(), filtered_columns(geometry, radius));
}

Index ViewFilter::memory(const Device& device, Shape data, Range columns) {
  // An FFT may need as much again.
  return 2 * chunk_shape(device, data, columns).size() * Index{sizeof(Complex)};
}

ViewFilter::ViewFilter(const Device& device, const Geometry& geometry, double radius,
                       const FilterOptions& options)
    : ViewFilter(device, geometry.projection_shape(), filtered_columns(geometry, radius), options, 1) {
  overlap_ = static_cast<float>(offset_overlap(geometry));
  std::vector<float> axes;
  for (const Pose& pose : geometry.views()) axes.push_back(static_cast<float>(pose.column_of({})));
  upload(axes.data(), axes_);
}

ViewFilter::ViewFilter(const Device& device, Shape data, Range columns, const FilterOptions& options,
                       double span)
    : columns_(columns),
      chunk_(device, chunk_shape(device, data, columns_)),
      fft_(device, chunk_.shape(), 1),
      axes_(to_device(device, std::vector<float>(data.z))) {
  const Index length = chunk_.shape().x;
  const std::vector<double> gains = filter_response(validated(options), length);
  std::vector<float> response;
  response.reserve(length);
  for (Index k = 0; k < length; ++k) {
    // Linear interpolation already takes the mean over one column.
    const double phase = pi * std::min(k, length - k) / length;
    response.push_back(static_cast<float>(gains[k] / length *
                                          (k == 0 ? 1 : std::sin(span * phase) / (span * std::sin(phase)))));
  }
  response_ = to_device(device, response);
}

template <class Load, class Save>
void ViewFilter::filter_chunks(Shape data, Load load, Save save) const {
  const Shape chunk = chunk_.shape();
  const View<dialect::Float2> padded = chunk_.as<dialect::Float2>();
  const dialect::Lines lines{data, static_cast<int>(chunk.x), static_cast<int>(-columns_.begin),
                             static_cast<int>(columns_.size()), overlap_};
  const Index pairs = divide_up(data.z, 2);
  for (int pair = 0; pair < pairs; pair += static_cast<int>(chunk.z)) {
    for (int row = 0; row < data.y; row += static_cast<int>(chunk.y)) {
      load(padded, lines, pair, row);
      fft_.forward(chunk_);
      launch(chunk_.device(), kernels::apply_response, chunk, padded, response_);
      fft_.inverse(chunk_);
      save(padded, lines, pair, row, std::min(chunk.z, pairs - pair), std::min(chunk.y, data.y - row));
    }
  }
}

void ViewFilter::run(const View<const float>& projections, const View<float>& filtered) const {
  filter_chunks(
      projections.shape(),
      [&](const auto& padded, auto lines, int pair, int row) {
        launch(padded.device(), kernels::pad_lines, padded.shape(), padded, projections, axes_, lines, pair,
               row);
      },
      [&](const auto& padded, auto lines, int pair, int row, Index pairs, Index rows) {
        launch(padded.device(), kernels::crop_lines, {pairs, rows, lines.width}, filtered, padded, lines,
               pair, row, padded.shape().y);
      });
}

void ViewFilter::run_adjoint(const View<const float>& filtered, const View<float>& projections) const {
  filter_chunks(
      projections.shape(),
      [&](const auto& padded, auto lines, int pair, int row) {
        launch(padded.device(), kernels::embed_lines, padded.shape(), padded, filtered, lines, pair, row);
      },
      [&](const auto& padded, auto lines, int pair, int row, Index pairs, Index rows) {
        launch(padded.device(), kernels::fold_lines, {pairs, rows, lines.data.x}, projections, padded, axes_,
               lines, pair, row, padded.shape().y);
      });
}

}  // namespace tomolith
