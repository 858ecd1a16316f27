#pragma once

#include "tomolith/io/format.hpp"

namespace tomolith::io {

Format png_format();

/// A reader whose frames are the image's channels, with a palette or fewer than 8 bits expanded.
SharedReader open_png_channels(const Path& path);

/// Writes `info.shape.z` channels of uint8 or uint16, whose samples lie pixel by pixel.
void write_png_channels(const Path& path, const StackInfo& info, const std::byte* samples, bool overwrite);

}  // namespace tomolith::io
