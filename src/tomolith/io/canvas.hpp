#pragma once

#include <cairo.h>

#include <functional>
#include <string>

#include "tomolith/io/file.hpp"

namespace tomolith::io {

/// The bytes of a PNG of what `draw` puts on a black surface.
std::string png_of(Index width, Index height, const std::function<void(cairo_surface_t*)>& draw);

/// The file appears only when it is whole.
void write_png(const Path& path, std::string_view png, bool overwrite);

struct Lettering {
  double size;
  double grey;        ///< 0 is black.
  double room;        ///< Text shrinks to stay within this width.
  double anchor = 0;  ///< The share of its width that lies before its place.
};

void draw_text(cairo_surface_t* surface, const std::string& text, double x, double baseline,
               const Lettering& lettering);

}  // namespace tomolith::io
