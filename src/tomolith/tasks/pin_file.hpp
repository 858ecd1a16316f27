#pragma once

#include <filesystem>

#include "tomolith/align/arap.hpp"

namespace tomolith {

struct PinFile {
  std::vector<Pin> pins;
  std::vector<Index> lines;  ///< Where each pin stands, counted from 1.
};

/// Reads lines of `source_x source_y target_x target_y` and perhaps a weight. Their count may come first.
/// Titles that name the columns may give them another order.
PinFile read_pins(const std::filesystem::path& path);

}  // namespace tomolith
