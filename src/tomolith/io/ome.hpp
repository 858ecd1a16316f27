#pragma once

#include "tomolith/io/axes.hpp"
#include "tomolith/io/reader.hpp"

namespace tomolith::io {

/// The pages of an OME-TIFF that make up the chosen stack, from the `description` of its first page. Its
/// sizes and notes go into `header`. Nothing if that is no OME-XML, or if the pages are to be read as they
/// come.
std::optional<std::vector<Index>> ome_pages(const Path& path, std::string_view description, Index pages,
                                            AxisChoice& choice, Header& header);

}  // namespace tomolith::io
