#pragma once

#include <filesystem>
#include <string>

#include "tomolith/align/alignment.hpp"

namespace tomolith {

/// As docs/align.md describes it.
std::string to_json(const Alignment& alignment);

/// `raw` is the shape of the scan, which the text may leave out.
Alignment parse_alignment(std::string_view json, std::optional<Shape> raw);

/// Writes JSON, or for an .xf IMOD's transforms, which hold no warps and put the axis in the middle.
void write_alignment(const std::filesystem::path& path, const Alignment& alignment, bool overwrite);

/// Reads either. An .xf needs `raw`.
Alignment read_alignment(const std::filesystem::path& path, std::optional<Shape> raw);

/// Draws each view's shifts and score against its angle as a PNG.
void plot_alignment(const std::filesystem::path& path, const Alignment& alignment, bool overwrite);

}  // namespace tomolith
