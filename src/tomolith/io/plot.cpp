#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <numbers>
#include <numeric>

#include "tomolith/core/error.hpp"
#include "tomolith/io/canvas.hpp"
#include "tomolith/io/picture.hpp"

namespace tomolith {
namespace {

constexpr int usual_width = 720;
// The room beside the axes.
constexpr double left = 72;
constexpr double right_margin = 24;
// Rows of text above and below a chart.
constexpr double heading_height = 32;
constexpr double ticks_height = 24;
constexpr double x_title_height = 24;
constexpr std::array<std::array<double, 3>, 5> colours{
    {{0, 0.45, 0.7}, {0.84, 0.37, 0}, {0, 0.62, 0.45}, {0.8, 0.47, 0.65}, {0.3, 0.3, 0.3}}};

bool is_shown(const Series& curve, std::size_t i) {
  return i < curve.x.size() && std::isfinite(curve.x[i]) && std::isfinite(curve.y[i]);
}

/// An interval with ticks at the multiples of `step`.
struct Axis {
  /// Covers one coordinate of all the points shown.
  Axis(std::span<const Chart> charts, std::vector<double> Series::* coordinate, double most_ticks) {
    constexpr double largest = 1e300;  // So that the length is finite.
    bool is_whole = true;
    for (const Chart& chart : charts) {
      for (const Series& curve : chart.curves) {
        for (std::size_t i = 0; i < curve.x.size(); ++i) {
          if (!is_shown(curve, i)) continue;
          const double value = std::clamp((curve.*coordinate)[i], -largest, largest);
          low = std::min(low, value);
          high = std::max(high, value);
          is_whole = is_whole && value == std::round(value);
        }
      }
    }
    if (low > high) low = high = 0;
    // Closer ends than this would have the same label.
    if (const double size = std::abs(high); high - low <= std::max(1e-4 * size, 1 / largest)) {
      const double margin = is_whole ? std::max(1.0, 1e-4 * size) : std::max(1e-4 * size, 1 / largest);
      low -= margin;
      high += margin;
    }
    divide(most_ticks, is_whole ? 1 : 0);
  }

  /// Chooses 1, 2 or 5 times a power of ten as the step.
  void divide(double most_ticks, double least_step) {
    const double wanted = std::max((high - low) / most_ticks, least_step);
    const double power = std::pow(10, std::floor(std::log10(wanted)));
    step = power * (wanted <= power ? 1 : wanted <= 2 * power ? 2 : wanted <= 5 * power ? 5 : 10);
  }

  double length() const { return high - low; }

  void stretch(double to, double most_ticks) {
    low -= (to - length()) / 2;
    high = low + to;
    divide(most_ticks, 0);
  }

  void widen_to_ticks() {
    low = std::floor(low / step) * step;
    high = std::ceil(high / step) * step;
  }

  template <class Draw>
  void each_tick(const Draw& draw) const {
    constexpr double rounding = 1e-9;
    for (auto k = static_cast<Index>(std::ceil(low / step - rounding)); k <= high / step + rounding; ++k)
      draw(k * step);
  }

  double share(double value) const { return (std::clamp(value, low, high) - low) / (high - low); }

  double low = INFINITY;
  double high = -INFINITY;
  double step = 1;
};

/// Where a chart's values lie in the picture.
struct Frame {
  Axis across;
  Axis up;
  double right;
  double top;
  double bottom;
  bool logarithmic;  ///< The values of y are powers of ten.

  double x(double value) const { return left + (right - left) * across.share(value); }
  double y(double value) const { return bottom - (bottom - top) * up.share(value); }
};

void draw_line(cairo_t* pen, double x0, double y0, double x1, double y1) {
  cairo_move_to(pen, x0, y0);
  cairo_line_to(pen, x1, y1);
  cairo_stroke(pen);
}

void draw_axes(cairo_t* pen, const Frame& frame, const Chart& chart) {
  cairo_surface_t* surface = cairo_get_target(pen);
  const double right = frame.right;
  cairo_set_source_rgb(pen, 0.85, 0.85, 0.85);
  cairo_set_line_width(pen, 1);
  frame.up.each_tick([&](double value) {
    draw_line(pen, left, frame.y(value), right, frame.y(value));
    io::draw_text(surface, fmt::format("{:g}", frame.logarithmic ? std::pow(10, value) : value), left - 8,
                  frame.y(value) + 4, {13, 0, left, 1});
  });
  frame.across.each_tick([&](double value) {
    draw_line(pen, frame.x(value), frame.top, frame.x(value), frame.bottom);
    io::draw_text(surface, fmt::format("{:g}", value), frame.x(value), frame.bottom + 18, {13, 0, 70, 0.5});
  });
  io::draw_text(surface, chart.x_title, (left + right) / 2, frame.bottom + ticks_height + 16,
                {14, 0, right, 0.5});
}

void draw_curve(cairo_t* pen, const Frame& frame, const Series& curve) {
  for (std::size_t i = 0; i < curve.x.size(); ++i) {
    if (!is_shown(curve, i)) continue;
    const double x = frame.x(curve.x[i]);
    const double y = frame.y(curve.y[i]);
    const bool is_first = i == 0 || !is_shown(curve, i - 1);
    if (!is_first) {
      draw_line(pen, frame.x(curve.x[i - 1]), frame.y(curve.y[i - 1]), x, y);
    } else if (!is_shown(curve, i + 1)) {
      cairo_arc(pen, x, y, 2.5, 0, 2 * std::numbers::pi);
      cairo_fill(pen);
    }
  }
}

/// The title and the curves' labels share the row above the axes, where they hide no data.
void draw_chart(cairo_t* pen, const Frame& frame, const Chart& chart) {
  draw_axes(pen, frame, chart);
  const double right = frame.right;
  const double baseline = frame.top - 10;
  const auto count = static_cast<double>(
      std::ranges::count_if(chart.curves, [](const Series& curve) { return !curve.label.empty(); }));
  const double entry =
      std::min(140.0, (right - left) * (chart.title.empty() ? 1 : 0.6) / std::max(count, 1.0));
  double next = right - count * entry;
  io::draw_text(cairo_get_target(pen), chart.title, left, baseline, {15, 0, next - left});
  cairo_set_line_width(pen, 2);
  cairo_set_line_cap(pen, CAIRO_LINE_CAP_ROUND);
  for (std::size_t k = 0; k < chart.curves.size(); ++k) {
    const auto [red, green, blue] = colours.at(k % colours.size());
    cairo_set_source_rgb(pen, red, green, blue);
    draw_curve(pen, frame, chart.curves[k]);
    if (chart.curves[k].label.empty()) continue;
    draw_line(pen, next, baseline - 4, next + 0.15 * entry, baseline - 4);
    io::draw_text(cairo_get_target(pen), chart.curves[k].label, next + 0.2 * entry, baseline,
                  {14, 0, 0.8 * entry});
    next += entry;
  }
}

enum class Scale { linear, logarithmic, equal };

std::string stacked_png(std::span<const Chart> charts, Scale scale, int width = usual_width) {
  const double right = width - right_margin;
  const double ticks_across = width / 80.0;
  const bool logarithmic = scale == Scale::logarithmic;
  const double axes_height = charts.size() == 1 || scale == Scale::equal ? 366 : 160;
  const auto height_of = [&](const Chart& chart) {
    return heading_height + axes_height + ticks_height + (chart.x_title.empty() ? 0 : x_title_height);
  };
  double height = 4;
  for (const Chart& chart : charts) height += height_of(chart);
  Axis across(charts, &Series::x, ticks_across);
  double per_dot = across.length() / (right - left);
  for (const Chart& chart : charts)
    per_dot = std::max(per_dot, Axis({&chart, 1}, &Series::y, 1).length() / axes_height);
  per_dot *= 1.05;
  if (scale == Scale::equal) across.stretch(per_dot * (right - left), ticks_across);
  return io::png_of(width, static_cast<Index>(height), [&](cairo_surface_t* surface) {
    const std::unique_ptr<cairo_t, decltype(&cairo_destroy)> pen(cairo_create(surface), cairo_destroy);
    cairo_set_source_rgb(pen.get(), 1, 1, 1);
    cairo_paint(pen.get());
    double top = heading_height;
    for (const Chart& chart : charts) {
      const double most_ticks = axes_height / 28;
      Axis up({&chart, 1}, &Series::y, most_ticks);
      if (logarithmic) up.divide(most_ticks, 1);
      scale == Scale::equal ? up.stretch(per_dot * axes_height, most_ticks / 2) : up.widen_to_ticks();
      draw_chart(pen.get(), {across, up, right, top, top + axes_height, logarithmic}, chart);
      top += height_of(chart);
    }
  });
}

}  // namespace

void write_plot(const std::filesystem::path& path, std::span<const Curve> curves,
                const std::string& axis_title, bool overwrite) {
  Chart chart{.x_title = axis_title};
  for (const Curve& curve : curves) {
    Series& series = chart.curves.emplace_back(Series{curve.label, curve.values, curve.values});
    std::iota(series.x.begin(), series.x.end(), 1.0);
    for (double& value : series.y) value = std::log10(value);
  }
  io::write_png(path, stacked_png({&chart, 1}, Scale::logarithmic), overwrite);
}

std::string chart_png(const Chart& chart, int width) {
  return stacked_png({&chart, 1}, Scale::linear, width);
}

void write_charts(const std::filesystem::path& path, std::span<const Chart> charts, bool overwrite) {
  constexpr std::size_t most_charts = 64;
  if (charts.empty() || charts.size() > most_charts)
    throw InputError(fmt::format("a picture takes 1 to {} charts, not {}", most_charts, charts.size()));
  for (const Chart& chart : charts) {
    for (const Series& curve : chart.curves) {
      if (curve.x.size() == curve.y.size()) continue;
      throw InputError(fmt::format("the curve '{}' of the chart '{}' has {} values of x, but {} of y",
                                   curve.label, chart.title, curve.x.size(), curve.y.size()));
    }
  }
  io::write_png(path, stacked_png(charts, Scale::linear), overwrite);
}

void write_drawings(const std::filesystem::path& path, std::span<const Chart> charts, bool overwrite) {
  io::write_png(path, stacked_png(charts, Scale::equal), overwrite);
}

}  // namespace tomolith
