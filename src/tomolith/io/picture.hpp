#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tomolith/core/shape.hpp"

namespace tomolith {

/// One image of a picture.
struct Panel {
  std::string label;  ///< Drawn above the image unless it is empty.
  Index height = 0;
  Index width = 0;
  std::vector<float> pixels;                ///< One plane of grey, or three of red, green and blue.
  std::vector<std::array<Index, 2>> marks;  ///< Each `(x, y)` gets a red cross.
};

/// From the 0.1th to the 99.9th percentile of the finite values, or all of them where those two are equal.
std::array<double, 2> automatic_window(std::span<const Panel> panels);

/// The bytes of a PNG of the panels in a grid, all in one grey window. Images under `least_side` are
/// enlarged.
std::string picture_png(std::span<const Panel> panels, std::array<double, 2> window, Index least_side);

/// Writes that, and returns the window. The file appears only when it is whole.
std::array<double, 2> write_picture(const std::filesystem::path& path, std::span<const Panel> panels,
                                    std::optional<std::array<double, 2>> window, bool overwrite,
                                    Index least_side = 256);

struct Curve {
  std::string label;
  std::vector<double> values;  ///< At the steps 1, 2 and so on. Those that are not positive are left out.
};

/// Writes the curves on a logarithmic scale as a PNG.
void write_plot(const std::filesystem::path& path, std::span<const Curve> curves,
                const std::string& axis_title, bool overwrite);

struct Series {
  std::string label;
  std::vector<double> x;
  std::vector<double> y;  ///< As many. The line breaks where either is NaN or infinite.
};

struct Chart {
  std::string title;
  std::vector<Series> curves;
  std::string x_title;  ///< Drawn below, so usually only the last chart has one.
};

/// The bytes of a PNG, `width` pixels wide.
std::string chart_png(const Chart& chart, int width);

/// Writes up to 64 charts one above the other as a PNG. Their axes are linear, and they share that of x.
void write_charts(const std::filesystem::path& path, std::span<const Chart> charts, bool overwrite);

/// The same for drawings, in which a unit is as long in y as in x.
void write_drawings(const std::filesystem::path& path, std::span<const Chart> charts, bool overwrite);

/// Throws what writing a picture there would, so that long work need not come first.
void require_picture_path(const std::filesystem::path& path, bool overwrite);

}  // namespace tomolith
