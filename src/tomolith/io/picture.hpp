#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tomolith/core/shape.hpp"

namespace tomolith {

/// One grey image of a picture.
struct Panel {
  std::string label;  ///< Drawn above the image unless it is empty.
  Index height = 0;
  Index width = 0;
  std::vector<float> pixels;
};

/// Writes the panels in a grid as a PNG, all in one grey window: `window`, or one from their percentiles.
/// Returns that window. The file appears only when it is whole.
std::array<double, 2> write_picture(const std::filesystem::path& path, std::span<const Panel> panels,
                                    std::optional<std::array<double, 2>> window, bool overwrite);

struct Curve {
  std::string label;
  std::vector<double> values;  ///< At the steps 1, 2 and so on. Those that are not positive are left out.
};

/// Writes the curves on a logarithmic scale as a PNG.
void write_plot(const std::filesystem::path& path, std::span<const Curve> curves,
                const std::string& axis_title, bool overwrite);

/// Throws what writing a picture there would, so that long work need not come first.
void require_picture_path(const std::filesystem::path& path, bool overwrite);

}  // namespace tomolith
