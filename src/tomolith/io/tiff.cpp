#include "tomolith/io/tiff.hpp"

#include <fmt/format.h>
#include <tiffio.h>

#include <algorithm>
#include <cstdio>

#include "tomolith/core/error.hpp"

namespace tomolith::io {

struct Tiff::Callbacks {
  static Tiff& of(void* self) { return *static_cast<Tiff*>(self); }

  /// Keeps what `move` throws for `check`, since an exception must not cross libtiff.
  template <class Move>
  static tmsize_t transfer(Tiff& self, tmsize_t count, const Move& move) {
    try {
      move();
    } catch (const Error&) {
      if (!self.failure_) self.failure_ = std::current_exception();
      return 0;
    }
    self.position_ += count;
    self.end_ = std::max(self.end_, self.position_);
    return count;
  }

  static tmsize_t read(void* handle, void* out, tmsize_t count) {
    Tiff& self = of(handle);
    return transfer(self, count, [&] { self.file_.read(self.position_, count, out); });
  }

  static tmsize_t write(void* handle, void* bytes, tmsize_t count) {
    Tiff& self = of(handle);
    return transfer(self, count, [&] {
      if (!self.reserving_) self.file_.write(self.position_, count, bytes);
    });
  }

  static toff_t seek(void* handle, toff_t offset, int whence) {
    Tiff& self = of(handle);
    const toff_t target = offset + (whence == SEEK_END ? self.end_ : whence == SEEK_CUR ? self.position_ : 0);
    return self.position_ = static_cast<Index>(std::min(target, toff_t{1} << 62));
  }

  static int keep_message(TIFF* /*handle*/, void* self, const char* /*module*/, const char* format,
                          va_list values) {
    std::array<char, 256> text{};
    std::vsnprintf(text.data(), text.size(), format, values);
    of(self).message_ = text.data();
    return 1;
  }
};

Tiff::Tiff(const File& file, const char* mode, Index end) : file_(file), writing_(*mode == 'w'), end_(end) {
  TIFFOpenOptions* options = TIFFOpenOptionsAlloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options, Callbacks::keep_message, this);
  TIFFOpenOptionsSetWarningHandlerExtR(
      options, [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
  // Tables and coded strips come from the file, so a header cannot honestly ask for much more than it holds.
  TIFFOpenOptionsSetMaxSingleMemAlloc(options, 8 * end + (Index{1} << 28));
  handle_ = TIFFClientOpenExt(
      file.name().filename().c_str(), mode, this, Callbacks::read, Callbacks::write, Callbacks::seek,
      [](void*) { return 0; }, [](void* self) -> toff_t { return Callbacks::of(self).end_; }, nullptr,
      nullptr, options);
  TIFFOpenOptionsFree(options);
  if (handle_ == nullptr) check(false);
}

Tiff::~Tiff() { TIFFClose(handle_); }

void Tiff::check(bool succeeded) const {
  // libtiff only warns of a tag or a next page that lies past the end of the file.
  if (failure_) std::rethrow_exception(failure_);
  if (succeeded) return;
  const std::string cause = message_.empty() ? "libtiff cannot follow it" : message_;
  if (!writing_) fail_damaged(file_.name(), cause);
  throw FileError(fmt::format("cannot write {}: {}; choose another format", file_.name().string(), cause));
}

void Tiff::reserve_strip(Index offset, Index bytes) {
  // libtiff puts a strip at the end of the file and hands its bytes straight to `write`. So it is shown an
  // end at `offset`, and that write is skipped.
  const Index end = std::exchange(end_, offset);
  reserving_ = true;
  const bool entered = TIFFWriteRawStrip(handle_, 0, this, bytes) == bytes;
  reserving_ = false;
  end_ = end;
  check(entered && std::cmp_equal(TIFFGetStrileOffset(handle_, 0), offset));
}

Format tiff_format() {
  using namespace std::string_view_literals;
  return {"TIFF",
          {".tif", ".tiff", ".btf", ".tf8"},
          {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv},
          open_tiff,
          create_tiff,
          true};
}

}  // namespace tomolith::io
