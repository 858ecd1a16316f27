#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "tomolith/io/canvas.hpp"
#include "tomolith/io/picture.hpp"

namespace tomolith {
namespace {

// The picture and, within it, the frame of the axes.
constexpr int width = 720;
constexpr int height = 450;
constexpr double left = 64;
constexpr double right = width - 24;
constexpr double top = 16;
constexpr double bottom = height - 52;
constexpr std::array<std::array<double, 3>, 3> colours{{{0, 0.45, 0.7}, {0.84, 0.37, 0}, {0, 0.62, 0.45}}};

bool is_shown(double value) { return value > 0 && std::isfinite(value); }

/// Steps from 1 across, and whole decades up.
struct Axes {
  explicit Axes(std::span<const Curve> curves) {
    for (const Curve& curve : curves) {
      steps = std::max(steps, std::ssize(curve.values));
      for (const double value : curve.values) {
        if (is_shown(value))
          low = std::min(low, std::floor(std::log10(value))),
          high = std::max(high, std::ceil(std::log10(value)));
      }
    }
    if (!std::isfinite(low)) high = 0;
    low = std::min(low, high - 1);
  }

  double x(Index step) const {
    return left + (right - left) * static_cast<double>(step) / static_cast<double>(steps);
  }
  double y(double decade) const { return bottom - (bottom - top) * (decade - low) / (high - low); }

  Index steps = 1;
  double low = INFINITY;
  double high = -INFINITY;
};

void draw_line(cairo_t* pen, double x0, double y0, double x1, double y1) {
  cairo_move_to(pen, x0, y0);
  cairo_line_to(pen, x1, y1);
  cairo_stroke(pen);
}

void draw_axes(cairo_t* pen, const Axes& axes, const std::string& title) {
  cairo_surface_t* surface = cairo_get_target(pen);
  cairo_set_source_rgb(pen, 0.85, 0.85, 0.85);
  cairo_set_line_width(pen, 1);
  const auto decades = static_cast<Index>(axes.high - axes.low);
  for (Index k = 0; k <= decades; k += divide_up(decades, 12)) {
    draw_line(pen, left, axes.y(axes.low + k), right, axes.y(axes.low + k));
    io::draw_text(surface, fmt::format("{:g}", std::pow(10, axes.low + k)), left - 8,
                  axes.y(axes.low + k) + 4, {13, 0, left, 1});
  }
  Index stride = 1;
  for (int k = 0; stride * 8 < axes.steps; ++k)
    stride = k % 3 == 1 ? stride * 5 / 2 : stride * 2;  // 1, 2, 5, 10
  for (Index step = 0; step <= axes.steps; step += stride) {
    draw_line(pen, axes.x(step), top, axes.x(step), bottom);
    io::draw_text(surface, std::to_string(step), axes.x(step), bottom + 18, {13, 0, width, 0.5});
  }
  io::draw_text(surface, title, (left + right) / 2, height - 12, {14, 0, width, 0.5});
}

}  // namespace

void write_plot(const std::filesystem::path& path, std::span<const Curve> curves,
                const std::string& axis_title, bool overwrite) {
  io::write_canvas(path, width, height, overwrite, [&](cairo_surface_t* surface) {
    const std::unique_ptr<cairo_t, decltype(&cairo_destroy)> owner(cairo_create(surface), cairo_destroy);
    cairo_t* pen = owner.get();
    cairo_set_source_rgb(pen, 1, 1, 1);
    cairo_paint(pen);
    const Axes axes(curves);
    draw_axes(pen, axes, axis_title);
    cairo_set_line_width(pen, 2);
    cairo_set_line_cap(pen, CAIRO_LINE_CAP_ROUND);
    for (std::size_t k = 0; k < curves.size(); ++k) {
      const auto [red, green, blue] = colours.at(k % colours.size());
      cairo_set_source_rgb(pen, red, green, blue);
      const std::vector<double>& values = curves[k].values;
      for (Index i = 0; i < std::ssize(values); ++i) {
        if (is_shown(values[i])) cairo_line_to(pen, axes.x(i + 1), axes.y(std::log10(values[i])));
      }
      if (cairo_has_current_point(pen) != 0)
        cairo_rel_line_to(pen, 0, 0);  // So that one value shows as a dot.
      cairo_stroke(pen);
      const double row = top + 22.0 * (k + 1);
      draw_line(pen, right - 180, row - 4, right - 155, row - 4);
      io::draw_text(surface, curves[k].label, right - 147, row, {14, 0, 160});
    }
  });
}

}  // namespace tomolith
