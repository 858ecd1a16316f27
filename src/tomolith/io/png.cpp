#include "tomolith/io/png.hpp"

#include <fmt/format.h>
#include <png.h>

#include <cstring>

#include "tomolith/core/error.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/io/record.hpp"
#include "tomolith/io/samples.hpp"

namespace tomolith::io {
namespace {

constexpr std::string_view record_key = "tomolith";

/// libpng's state for one image, which is coded from or to `bytes`.
struct Png {
  explicit Png(bool for_writing) : writing(for_writing) {
    const auto fail = [](png_structp failed, const char* message) {
      static_cast<Png*>(png_get_error_ptr(failed))->error = message;
      png_longjmp(failed, 1);
    };
    const auto ignore = [](png_structp, const char*) {};
    codec = (writing ? png_create_write_struct : png_create_read_struct)(PNG_LIBPNG_VER_STRING, this, fail,
                                                                         ignore);
    header = png_create_info_struct(codec);
    if (header == nullptr) throw MemoryError("libpng could not start; free some memory");
    png_set_user_limits(codec, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  }
  Png(const Png&) = delete;
  Png& operator=(const Png&) = delete;
  ~Png() {
    writing ? png_destroy_write_struct(&codec, &header) : png_destroy_read_struct(&codec, &header, nullptr);
  }

  /// Returns false, and sets `error`, if libpng fails. It jumps out of `calls`, which must own nothing.
  template <class Calls>
  bool attempt(const Calls& calls) {
    if (setjmp(png_jmpbuf(codec)) != 0) return false;
    calls();
    return true;
  }

  bool writing;
  png_structp codec = nullptr;
  png_infop header = nullptr;
  std::string bytes;
  std::size_t position = 0;
  std::string error;
};

void take_bytes(png_structp codec, png_bytep out, std::size_t count) {
  Png& png = *static_cast<Png*>(png_get_io_ptr(codec));
  if (count > png.bytes.size() - png.position) png_error(codec, "it ends early");
  std::memcpy(out, png.bytes.data() + png.position, count);
  png.position += count;
}

void append_bytes(png_structp codec, png_bytep bytes, std::size_t count) {
  static_cast<Png*>(png_get_io_ptr(codec))->bytes.append(bytes, bytes + count);
}

/// Whether the chunks lead to the last one. libpng would allocate whatever length a damaged one claims.
bool is_whole(std::string_view bytes) {
  constexpr std::size_t framing = 12;  // Length, name and checksum.
  for (std::size_t at = 8; at + framing <= bytes.size();) {
    if (bytes.substr(at + 4, 4) == "IEND") return true;
    at += framing + png_get_uint_32(reinterpret_cast<png_const_bytep>(&bytes[at]));
  }
  return false;
}

/// As a stack a PNG is one grey frame of its stored values. As an image it has a frame for each channel.
enum class Frames { grey, channels };

Index count_channels(const Png& png) {
  const int type = png_get_color_type(png.codec, png.header);
  const bool has_opacity =
      (type & PNG_COLOR_MASK_ALPHA) != 0 || png_get_valid(png.codec, png.header, PNG_INFO_tRNS) != 0;
  return ((type & PNG_COLOR_MASK_COLOR) != 0 ? 3 : 1) + (has_opacity ? 1 : 0);
}

StackInfo start_decoding(Png& png, const Path& path, Frames frames) {
  const File file(path);
  png.bytes = file.text(0, file.size());
  if (!is_whole(png.bytes)) fail_damaged(path, "its chunks run past its end");
  png_set_read_fn(png.codec, &png, take_bytes);
  if (!png.attempt([&] { png_read_info(png.codec, png.header); })) fail_damaged(path, png.error);
  if (frames == Frames::grey && count_channels(png) >= 3) {
    throw FileError(fmt::format("{} is a colour image; save one channel of it as grey", path.string()));
  }
  StackInfo info{{frames == Frames::grey ? 1 : count_channels(png),
                  png_get_image_height(png.codec, png.header), png_get_image_width(png.codec, png.header)},
                 png_get_bit_depth(png.codec, png.header) == 16 ? DataType::uint16 : DataType::uint8};
  require_possible(path, info.shape, info.type);
  constexpr Index best_deflate_ratio = 1032;
  if (info.shape.y * static_cast<Index>(png_get_rowbytes(png.codec, png.header)) / best_deflate_ratio >
      file.size()) {
    fail_damaged(path,
                 fmt::format("its {} bytes cannot hold {} samples", file.size(), to_string(info.shape)));
  }
  png_textp texts = nullptr;
  const int count = png_get_text(png.codec, png.header, &texts, nullptr);
  for (const png_text& text : std::span(texts, count)) {
    if (text.key == record_key) info.metadata = from_record(path, text.text);
  }
  return info;
}

class PngReader final : public FrameReader {
 public:
  PngReader(const Path& path, StackInfo image, Frames frames)
      : FrameReader({std::move(image), "PNG"}), path_(std::filesystem::absolute(path)), frames_(frames) {}

 private:
  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    Png png(false);
    const StackInfo found = start_decoding(png, path_, frames_);
    if (found.shape != info().shape || found.type != info().type)
      fail_damaged(path_, "it changed while it was read");
    const auto image = scratch(bytes_of(info()));
    const Index pitch = bytes_of(info()) / info().shape.y;
    const bool decoded = png.attempt([&] {
      if (frames_ == Frames::channels) {
        png_set_expand(png.codec);
      } else {
        png_set_packing(png.codec);
        png_set_strip_alpha(png.codec);
      }
      png_set_swap(png.codec);
      const int passes = png_set_interlace_handling(png.codec);
      png_read_update_info(png.codec, png.header);
      for (Index i = 0; i < passes * info().shape.y; ++i) {
        png_read_row(png.codec, reinterpret_cast<png_bytep>(image.get() + i % info().shape.y * pitch),
                     nullptr);
      }
      png_read_end(png.codec, nullptr);
    });
    if (!decoded) fail_damaged(path_, png.error);
    const auto separate = [&]<class T>(const T* pixels, T* to) {
      const Shape shape = info().shape;
      for (const Index channel : frames) {
        for (Index y = rows.begin; y < rows.end; ++y) {
          for (Index x = columns.begin; x < columns.end; ++x)
            *to++ = pixels[(y * shape.x + x) * shape.z + channel];
        }
      }
    };
    if (info().type == DataType::uint8) {
      separate(image.get(), out);
    } else {
      separate(reinterpret_cast<const std::uint16_t*>(image.get()), reinterpret_cast<std::uint16_t*>(out));
    }
  }

  Path path_;
  Frames frames_;
};

/// `samples` lie pixel by pixel, in `info.shape.z` channels.
void encode(const File& file, const StackInfo& info, const std::byte* samples) {
  constexpr std::array types{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                             PNG_COLOR_TYPE_RGB_ALPHA};
  const int type = types.at(info.shape.z - 1);
  const Index pitch = bytes_of(info) / info.shape.y;
  Png png(true);
  std::string key(record_key);
  std::string record = to_record(info.metadata);
  const png_text text{.compression = PNG_TEXT_COMPRESSION_NONE, .key = key.data(), .text = record.data()};
  const bool encoded = png.attempt([&] {
    png_set_write_fn(png.codec, &png, append_bytes, [](png_structp) {});
    png_set_IHDR(png.codec, png.header, info.shape.x, info.shape.y, 8 * size_of(info.type), type,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_text(png.codec, png.header, &text, 1);
    png_write_info(png.codec, png.header);
    png_set_swap(png.codec);
    for (Index row = 0; row < info.shape.y; ++row) {
      png_write_row(png.codec, reinterpret_cast<png_const_bytep>(samples + row * pitch));
    }
    png_write_end(png.codec, nullptr);
  });
  if (!encoded)
    throw FileError(fmt::format("cannot write {}: {}; write a .tif", file.name().string(), png.error));
  file.write(0, std::ssize(png.bytes), png.bytes.data());
}

class PngWriter final : public FrameWriter {
 public:
  PngWriter(const Path& path, const StackInfo& info, bool overwrite)
      : FrameWriter(path, info), info_(info), output_(path, 0, overwrite) {}

 private:
  void store(Index /*first*/, Index /*count*/, const std::byte* samples) override {
    encode(output_.file(), info_, samples);
  }
  void finish() override { output_.commit(); }

  StackInfo info_;
  Output output_;
};

SharedReader open_frames(const Path& path, Frames frames) {
  Png png(false);
  return std::make_shared<PngReader>(path, start_decoding(png, path, frames), frames);
}

Contents open_png(const Path& path, const std::string& /*dataset*/) {
  return {open_frames(path, Frames::grey)};
}

std::unique_ptr<Writer> create_png(const Path& path, const StackInfo& info, const WriterOptions& options) {
  if (info.shape.z != 1 || (info.type != DataType::uint8 && info.type != DataType::uint16)) {
    throw InputError(
        fmt::format("cannot write {}: a PNG holds one frame of uint8 or uint16, not {} of {}; write a .tif, "
                    "or make a picture with `tomolith preview`",
                    path.string(), info.shape.z, to_string(info.type)));
  }
  return std::make_unique<PngWriter>(path, info, options.overwrite);
}

}  // namespace

Format png_format() { return {"PNG", {".png"}, {"\x89PNG"}, open_png, create_png}; }

SharedReader open_png_channels(const Path& path) { return open_frames(path, Frames::channels); }

void write_png_channels(const Path& path, const StackInfo& info, const std::byte* samples, bool overwrite) {
  Output output(path, 0, overwrite);
  encode(output.file(), info, samples);
  output.commit();
}

}  // namespace tomolith::io
