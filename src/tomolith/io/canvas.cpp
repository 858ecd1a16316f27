#include "tomolith/io/canvas.hpp"

#include <fmt/format.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include <algorithm>
#include <memory>

#include "tomolith/core/error.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/io/picture.hpp"

namespace tomolith {
namespace {

cairo_status_t append_bytes(void* text, const unsigned char* bytes, unsigned count) {
  static_cast<std::string*>(text)->append(bytes, bytes + count);
  return CAIRO_STATUS_SUCCESS;
}

}  // namespace

void require_picture_path(const std::filesystem::path& path, bool overwrite) {
  if (io::extension_of(path) != ".png")
    throw InputError(
        fmt::format("cannot write {}: a picture is a PNG; end its name with .png", path.string()));
  const io::Output trial(path, 0, overwrite);
}

void io::write_png(const Path& path, std::string_view png, bool overwrite) {
  require_picture_path(path, overwrite);
  write_text(path, png, overwrite);
}

std::string io::png_of(Index width, Index height, const std::function<void(cairo_surface_t*)>& draw) {
  const std::unique_ptr<cairo_surface_t, decltype(&cairo_surface_destroy)> surface(
      cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height), cairo_surface_destroy);
  const auto check = [&](cairo_status_t status) {
    if (status == CAIRO_STATUS_SUCCESS) return;
    throw MemoryError(fmt::format("cannot draw the picture: {}; choose fewer or smaller images",
                                  cairo_status_to_string(status)));
  };
  check(cairo_surface_status(surface.get()));
  draw(surface.get());
  std::string bytes;
  check(cairo_surface_write_to_png_stream(surface.get(), append_bytes, &bytes));
  return bytes;
}

void io::draw_text(cairo_surface_t* surface, const std::string& text, double x, double baseline,
                   const Lettering& lettering) {
#ifdef __SANITIZE_ADDRESS__
  // Fontconfig keeps its settings behind relative pointers, which the leak checker cannot follow.
  const __lsan::ScopedDisabler unchecked;
#endif
  // A context of its own, since text that is not UTF-8 spoils the one that draws it.
  cairo_t* pen = cairo_create(surface);
  cairo_select_font_face(pen, "sans-serif", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
  cairo_font_options_t* grey = cairo_font_options_create();
  cairo_font_options_set_antialias(grey, CAIRO_ANTIALIAS_GRAY);
  cairo_set_font_options(pen, grey);
  cairo_font_options_destroy(grey);
  cairo_set_font_size(pen, lettering.size);
  cairo_text_extents_t extents{};
  cairo_text_extents(pen, text.c_str(), &extents);
  const double scale = std::min(1.0, lettering.room / (extents.x_advance + lettering.size));
  cairo_set_font_size(pen, lettering.size * scale);
  cairo_set_source_rgb(pen, lettering.grey, lettering.grey, lettering.grey);
  cairo_move_to(pen, x - lettering.anchor * scale * extents.x_advance, baseline);
  cairo_show_text(pen, text.c_str());
  cairo_destroy(pen);
}

}  // namespace tomolith
