#include "tomolith/io/tiff_channels.hpp"

#include <fmt/format.h>
#include <tiffio.h>

#include <cstring>

#include "tomolith/core/error.hpp"
#include "tomolith/io/samples.hpp"
#include "tomolith/io/tiff.hpp"

namespace tomolith::io {
namespace {

template <class T>
T tag_of(const Tiff& tiff, std::uint32_t tag) {
  T value{};
  TIFFGetFieldDefaulted(tiff.get(), tag, &value);
  return value;
}

bool is_grey(const Tiff& tiff) {
  const auto photometric = tag_of<std::uint16_t>(tiff, TIFFTAG_PHOTOMETRIC);
  const char* description = tag_of<const char*>(tiff, TIFFTAG_IMAGEDESCRIPTION);
  const bool only_tinted = photometric == PHOTOMETRIC_PALETTE && description != nullptr &&
                           std::string_view(description).starts_with("ImageJ=");
  return photometric <= PHOTOMETRIC_MINISBLACK || only_tinted;
}

/// The type of a page that holds red, green and blue in whole bytes. libtiff converts the others to 8 bits.
std::optional<DataType> plain_type(const Tiff& tiff) {
  const auto bits = tag_of<std::uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE);
  const auto format = tag_of<std::uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT);
  if (tag_of<std::uint16_t>(tiff, TIFFTAG_PHOTOMETRIC) != PHOTOMETRIC_RGB ||
      tag_of<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL) < 3 || bits % 8 != 0 ||
      format > SAMPLEFORMAT_IEEEFP)
    return std::nullopt;
  return type_of(format == SAMPLEFORMAT_IEEEFP ? 'f' : format == SAMPLEFORMAT_INT ? 'i' : 'u', bits / 8);
}

StackInfo describe_page(const Tiff& tiff, const File& file) {
  const std::optional<DataType> type = plain_type(tiff);
  std::array<char, 1024> reason{};
  if (!type && TIFFRGBAImageOK(tiff.get(), reason.data()) == 0) {
    throw FileError(fmt::format("the colours of {} cannot be read ({}); save it as RGB", file.name().string(),
                                reason.data()));
  }
  const StackInfo info{
      {type && tag_of<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL) == 4 ? 4 : 3,
       tag_of<std::uint32_t>(tiff, TIFFTAG_IMAGELENGTH), tag_of<std::uint32_t>(tiff, TIFFTAG_IMAGEWIDTH)},
      type.value_or(DataType::uint8)};
  require_possible(file.name(), info.shape, info.type);
  // No codec packs more than Zstandard's 32,768 to 1.
  const auto block = static_cast<Index>(TIFFIsTiled(tiff.get()) != 0 ? TIFFTileSize64(tiff.get())
                                                                     : TIFFStripSize64(tiff.get()));
  if (block <= 0 || std::max(block, info.shape.frame_size() / 8) >> 15 > file.size())
    fail_damaged(file.name(),
                 fmt::format("its {} bytes cannot hold {} samples", file.size(), to_string(info.shape)));
  return info;
}

/// Decodes one plane of the current page, whose pixels have `pixel_bytes`.
void decode_plane(const Tiff& tiff, Shape shape, Index plane, Index pixel_bytes, std::byte* out) {
  const bool tiled = TIFFIsTiled(tiff.get()) != 0;
  const Index height = tiled ? tag_of<std::uint32_t>(tiff, TIFFTAG_TILELENGTH)
                             : std::min<Index>(tag_of<std::uint32_t>(tiff, TIFFTAG_ROWSPERSTRIP), shape.y);
  const Index width = tiled ? tag_of<std::uint32_t>(tiff, TIFFTAG_TILEWIDTH) : shape.x;
  const Tiling tiling{height, width, divide_up(shape.x, width), pixel_bytes};
  const Index first = plane * divide_up(shape.y, height) * tiling.across;
  const auto decoded = scratch(tiling.block_bytes());
  tiling.each_piece({0, shape.y}, {0, shape.x}, out, [&](Index block, const Piece& piece) {
    const auto decode = tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    tiff.check(decode(tiff.get(), first + block, decoded.get(), tiling.block_bytes()) >=
               piece.rows * piece.from_pitch);
    piece.copy(decoded.get());
  });
}

class ChannelReader final : public FrameReader {
 public:
  ChannelReader(const Tiff& tiff, const File& file)
      : FrameReader({describe_page(tiff, file), "TIFF"}),
        path_(std::filesystem::absolute(file.name())),
        directory_(TIFFCurrentDirOffset(tiff.get())) {}

 private:
  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    const File file(path_);
    const Tiff tiff(file, "rm", file.size());
    tiff.check(TIFFSetSubDirectory(tiff.get(), directory_) == 1);
    const Shape shape = info().shape;
    const StackInfo found = describe_page(tiff, file);
    if (found.shape != shape || found.type != info().type)
      fail_damaged(path_, "it changed while it was read");
    const bool plain = plain_type(tiff).has_value();
    const bool separate = plain && tag_of<std::uint16_t>(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    const Index size = size_of(info().type);
    const Index pixel_bytes = separate ? size
                              : plain  ? size * tag_of<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL)
                                       : 4;
    const auto pixels = scratch(shape.frame_size() * pixel_bytes);
    if (!plain) {
      // Asking for the file's own orientation leaves the rows as stored, as the reader of stacks does.
      tiff.check(TIFFReadRGBAImageOriented(tiff.get(), shape.x, shape.y,
                                           reinterpret_cast<std::uint32_t*>(pixels.get()),
                                           tag_of<std::uint16_t>(tiff, TIFFTAG_ORIENTATION), 1) == 1);
    } else if (!separate) {
      decode_plane(tiff, shape, 0, pixel_bytes, pixels.get());
    }
    for (const Index channel : frames) {
      if (separate) decode_plane(tiff, shape, channel, pixel_bytes, pixels.get());
      for (Index y = rows.begin; y < rows.end; ++y, out += columns.size() * size) {
        const Index from = (y * shape.x + columns.begin) * pixel_bytes + (separate ? 0 : channel * size);
        Piece{from, pixel_bytes, out, size, columns.size(), size}.copy(pixels.get());
      }
    }
  }

  Path path_;
  std::uint64_t directory_;
};

}  // namespace

std::vector<SharedReader> open_tiff_channels(const Path& path) {
  const File file(path);
  const Tiff tiff(file, "rm", file.size());
  tiff.check(true);
  std::vector<SharedReader> pages;
  if (is_grey(tiff)) return pages;
  for (;; tiff.check(TIFFReadDirectory(tiff.get()) == 1)) {
    if ((tag_of<std::uint32_t>(tiff, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) == 0)
      pages.push_back(std::make_shared<ChannelReader>(tiff, file));
    if (TIFFLastDirectory(tiff.get()) != 0) return pages;
  }
}

}  // namespace tomolith::io
