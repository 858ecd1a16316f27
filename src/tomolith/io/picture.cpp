#include "tomolith/io/picture.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "tomolith/core/error.hpp"
#include "tomolith/io/canvas.hpp"

namespace tomolith {
namespace {

using Window = std::array<double, 2>;

constexpr Index least_side = 256;      ///< Smaller images are enlarged.
constexpr Index largest_side = 30000;  ///< Cairo stops at 32,767.

/// From the 0.1th to the 99.9th percentile of the finite values, or all of them where those two are equal.
Window automatic_window(std::span<const Panel> panels) {
  std::vector<float> values;
  for (const Panel& panel : panels) {
    std::ranges::copy_if(panel.pixels, std::back_inserter(values),
                         [](float value) { return std::isfinite(value); });
  }
  if (values.empty()) return {0, 1};
  const auto ranked = [&](std::size_t rank) {
    std::ranges::nth_element(values, values.begin() + rank);
    return static_cast<double>(values[rank]);
  };
  for (const std::size_t clipped : {values.size() / 1000, std::size_t{0}}) {
    const Window window{ranked(clipped), ranked(values.size() - 1 - clipped)};
    if (window[0] < window[1]) return window;
  }
  const double level = values.front();
  return level == 0 ? Window{0, 1} : Window{level - std::abs(level), level + std::abs(level)};
}

/// Equal cells, each with room for a label above its image. Lengths are in the picture's pixels.
struct Grid {
  explicit Grid(std::span<const Panel> panels) {
    const Index height = std::ranges::max_element(panels, {}, &Panel::height)->height;
    const Index width = std::ranges::max_element(panels, {}, &Panel::width)->width;
    const Index count = std::ssize(panels);
    columns = count <= 3 ? count : static_cast<Index>(std::ceil(std::sqrt(count)));
    rows = divide_up(count, columns);
    enlarge = divide_up(least_side, std::max(height, width));
    shrink = divide_up(columns * std::max(height, width) * enlarge * 11 / 10, largest_side);
    font = std::max<Index>(12, scaled(width) / 28);
    const bool labelled =
        std::ranges::any_of(panels, [](const Panel& panel) { return !panel.label.empty(); });
    label = labelled ? font * 3 / 2 : 0;
    gap = count > 1 ? 4 : 0;
    cell_width = std::max(scaled(width), labelled ? least_side / shrink : 0);
    cell_height = scaled(height) + label;
  }

  Index scaled(Index length) const { return divide_up(length * enlarge, shrink); }
  Index source(Index position) const { return position * shrink / enlarge; }
  Index left(Index panel) const { return panel % columns * (cell_width + gap); }
  Index top(Index panel) const { return panel / columns * (cell_height + gap); }

  Index columns, rows, enlarge, shrink, font, label, gap, cell_width, cell_height;
};

void draw_image(cairo_surface_t* surface, const Grid& grid, Index number, const Panel& panel, Window window) {
  cairo_surface_flush(surface);
  const Index pitch = cairo_image_surface_get_stride(surface);
  unsigned char* corner =
      cairo_image_surface_get_data(surface) + (grid.top(number) + grid.label) * pitch + 4 * grid.left(number);
  for (Index y = 0; y < grid.scaled(panel.height); ++y) {
    for (Index x = 0; x < grid.scaled(panel.width); ++x) {
      const double share =
          (panel.pixels[grid.source(y) * panel.width + grid.source(x)] - window[0]) / (window[1] - window[0]);
      // NaN fails the comparison, and is black.
      std::memset(corner + y * pitch + 4 * x,
                  share > 0 ? static_cast<int>(std::lround(255 * std::min(share, 1.0))) : 0, 4);
    }
  }
  cairo_surface_mark_dirty(surface);
}

void require_drawable(std::span<const Panel> panels, std::optional<Window> window) {
  if (panels.empty()) throw InputError("a picture needs at least one panel");
  for (const Panel& panel : panels) {
    if (panel.height < 1 || panel.width < 1 || std::ssize(panel.pixels) != panel.height * panel.width) {
      throw InputError(
          fmt::format("a panel of {} x {} has {} pixels", panel.height, panel.width, panel.pixels.size()));
    }
  }
  if (window && (!std::isfinite((*window)[1] - (*window)[0]) || (*window)[0] >= (*window)[1])) {
    throw InputError(fmt::format("the grey window {}:{} needs finite ends, the lower one first", (*window)[0],
                                 (*window)[1]));
  }
}

}  // namespace

Window write_picture(const std::filesystem::path& path, std::span<const Panel> panels,
                     std::optional<Window> window, bool overwrite) {
  require_drawable(panels, window);
  if (!window) window = automatic_window(panels);
  const Grid grid(panels);
  const Index width = grid.columns * (grid.cell_width + grid.gap) - grid.gap;
  const Index height = grid.rows * (grid.cell_height + grid.gap) - grid.gap;
  io::write_canvas(path, width, height, overwrite, [&](cairo_surface_t* surface) {
    const auto font = static_cast<double>(grid.font);
    for (Index i = 0; i < std::ssize(panels); ++i) {
      draw_image(surface, grid, i, panels[i], *window);
      if (panels[i].label.empty()) continue;
      io::draw_text(surface, panels[i].label, grid.left(i) + 0.3 * font, grid.top(i) + 1.1 * font,
                    {font, 1, 1.0 * grid.cell_width});
    }
  });
  return *window;
}

}  // namespace tomolith
