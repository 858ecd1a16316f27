#include "tomolith/io/picture.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tomolith/core/error.hpp"
#include "tomolith/io/canvas.hpp"

namespace tomolith {
namespace {

using Window = std::array<double, 2>;

constexpr Index label_width = 256;
constexpr Index largest_side = 30000;  ///< Cairo stops at 32,767.

/// Equal cells, each with room for a label above its image. Lengths are in the picture's pixels.
struct Grid {
  Grid(std::span<const Panel> panels, Index least_side) {
    const Index height = std::ranges::max_element(panels, {}, &Panel::height)->height;
    const Index width = std::ranges::max_element(panels, {}, &Panel::width)->width;
    const Index count = std::ssize(panels);
    columns = count <= 3 ? count : static_cast<Index>(std::ceil(std::sqrt(count)));
    rows = divide_up(count, columns);
    enlarge = divide_up(std::max<Index>(least_side, 1), std::max(height, width));
    shrink = divide_up(columns * std::max(height, width) * enlarge * 11 / 10, largest_side);
    font = std::max<Index>(12, scaled(width) / 28);
    const bool labelled =
        std::ranges::any_of(panels, [](const Panel& panel) { return !panel.label.empty(); });
    label = labelled ? font * 3 / 2 : 0;
    gap = count > 1 ? 4 : 0;
    cell_width = std::max(scaled(width), labelled ? label_width / shrink : 0);
    cell_height = scaled(height) + label;
  }

  Index scaled(Index length) const { return divide_up(length * enlarge, shrink); }
  Index source(Index position) const { return position * shrink / enlarge; }
  Index middle(Index pixel) const { return (pixel * enlarge + enlarge / 2) / shrink; }
  Index left(Index panel) const { return panel % columns * (cell_width + gap); }
  Index top(Index panel) const { return panel / columns * (cell_height + gap); }

  Index columns, rows, enlarge, shrink, font, label, gap, cell_width, cell_height;
};

bool is_coloured(const Panel& panel) { return std::ssize(panel.pixels) == 3 * panel.height * panel.width; }

void draw_image(cairo_surface_t* surface, const Grid& grid, Index number, const Panel& panel, Window window) {
  cairo_surface_flush(surface);
  const Index pitch = cairo_image_surface_get_stride(surface) / 4;
  std::uint32_t* corner = reinterpret_cast<std::uint32_t*>(cairo_image_surface_get_data(surface)) +
                          (grid.top(number) + grid.label) * pitch + grid.left(number);
  const auto level = [&](Index i) {
    const double share = (panel.pixels[i] - window[0]) / (window[1] - window[0]);
    // NaN fails the comparison, and is black.
    return static_cast<std::uint32_t>(share > 0 ? std::lround(255 * std::min(share, 1.0)) : 0);
  };
  const Index plane = is_coloured(panel) ? panel.height * panel.width : 0;
  const Index height = grid.scaled(panel.height);
  const Index width = grid.scaled(panel.width);
  for (Index y = 0; y < height; ++y) {
    for (Index x = 0; x < width; ++x) {
      const Index i = grid.source(y) * panel.width + grid.source(x);
      corner[y * pitch + x] =
          plane > 0 ? level(i) << 16 | level(plane + i) << 8 | level(2 * plane + i) : level(i) * 0x010101;
    }
  }
  const auto redden = [&](Index x, Index y) {
    if (x >= 0 && x < width && y >= 0 && y < height) corner[y * pitch + x] = 0xff0000;
  };
  constexpr Index arm = 2;
  for (const auto& [x, y] : panel.marks) {
    for (Index k = -arm; k <= arm; ++k) {
      redden(grid.middle(x) + k, grid.middle(y));
      redden(grid.middle(x), grid.middle(y) + k);
    }
  }
  cairo_surface_mark_dirty(surface);
}

void require_drawable(std::span<const Panel> panels, Window window) {
  if (panels.empty()) throw InputError("a picture needs at least one panel");
  for (const Panel& panel : panels) {
    if (panel.height < 1 || panel.width < 1 ||
        (std::ssize(panel.pixels) != panel.height * panel.width && !is_coloured(panel))) {
      throw InputError(
          fmt::format("a panel of {} x {} has {} pixels", panel.height, panel.width, panel.pixels.size()));
    }
  }
  if (!std::isfinite(window[1] - window[0]) || window[0] >= window[1]) {
    throw InputError(
        fmt::format("the grey window {}:{} needs finite ends, the lower one first", window[0], window[1]));
  }
}

}  // namespace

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

std::string picture_png(std::span<const Panel> panels, Window window, Index least_side) {
  require_drawable(panels, window);
  const Grid grid(panels, least_side);
  const Index width = grid.columns * (grid.cell_width + grid.gap) - grid.gap;
  const Index height = grid.rows * (grid.cell_height + grid.gap) - grid.gap;
  return io::png_of(width, height, [&](cairo_surface_t* surface) {
    const auto font = static_cast<double>(grid.font);
    for (Index i = 0; i < std::ssize(panels); ++i) {
      draw_image(surface, grid, i, panels[i], window);
      if (panels[i].label.empty()) continue;
      io::draw_text(surface, panels[i].label, grid.left(i) + 0.3 * font, grid.top(i) + 1.1 * font,
                    {font, 1, 1.0 * grid.cell_width});
    }
  });
}

Window write_picture(const std::filesystem::path& path, std::span<const Panel> panels,
                     std::optional<Window> window, bool overwrite, Index least_side) {
  if (!window) window = automatic_window(panels);
  io::write_png(path, picture_png(panels, *window, least_side), overwrite);
  return *window;
}

}  // namespace tomolith
