#pragma once

#include <cairo.h>

#include <functional>
#include <string>

#include "tomolith/io/file.hpp"

namespace tomolith::io {

/// Writes a PNG of what `draw` puts on a black surface. The file appears only when it is whole.
void write_canvas(const Path& path, Index width, Index height, bool overwrite,
                  const std::function<void(cairo_surface_t*)>& draw);

struct Lettering {
  double size;
  double grey;        ///< 0 is black.
  double room;        ///< Text shrinks to stay within this width.
  double anchor = 0;  ///< The share of its width that lies before its place.
};

void draw_text(cairo_surface_t* surface, const std::string& text, double x, double baseline,
               const Lettering& lettering);

}  // namespace tomolith::io
