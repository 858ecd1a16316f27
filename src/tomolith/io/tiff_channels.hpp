#pragma once

#include "tomolith/io/format.hpp"

namespace tomolith::io {

/// For each page of a colour TIFF, a reader whose frames are red, green, blue and any opacity. Empty if the
/// first page is grey.
std::vector<SharedReader> open_tiff_channels(const Path& path);

}  // namespace tomolith::io
