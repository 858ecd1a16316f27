#include <fmt/format.h>
#include <tiffio.h>

#include <charconv>
#include <cstring>

#include "tomolith/core/error.hpp"
#include "tomolith/io/half.hpp"
#include "tomolith/io/ome.hpp"
#include "tomolith/io/record.hpp"
#include "tomolith/io/samples.hpp"
#include "tomolith/io/tiff.hpp"
#include "tomolith/io/tiff_channels.hpp"

namespace tomolith::io {
namespace {

/// Neither mapped nor cut into smaller strips than the file has.
constexpr const char* read_mode = "rmc";

struct Page {
  Shape shape;
  DataType type = DataType::uint8;
  Index bits = 0;
  Tiling tiling;
  std::uint64_t directory = 0;
  /// Where each block starts, if its samples are stored plainly. Empty if libtiff must decode them.
  std::vector<Index> offsets;
};

template <class T>
T field(const Tiff& tiff, std::uint32_t tag, T unset = {}) {
  TIFFGetField(tiff.get(), tag, &unset);
  return unset;
}

/// The lines "name=value" that ImageJ keeps in the first page's description.
class ImageJ {
 public:
  explicit ImageJ(const Tiff& tiff) : text_(field<const char*>(tiff, TIFFTAG_IMAGEDESCRIPTION, "")) {
    if (!text_.starts_with("ImageJ=")) text_.clear();
  }

  bool present() const { return !text_.empty(); }
  std::string text(std::string_view name) const {
    const auto line = text_.find(fmt::format("\n{}=", name));
    if (line == std::string::npos) return "";
    const auto value = line + name.size() + 2;
    return text_.substr(value, text_.find('\n', value) - value);
  }
  template <class T>
  T number(std::string_view name, T unset) const {
    const std::string digits = text(name);
    std::from_chars(digits.data(), digits.data() + digits.size(), unset);
    return unset;
  }

 private:
  std::string text_;
};

DataType sample_type(const Tiff& tiff, const Path& path, Index bits, bool from_imagej) {
  const auto photometric = field<std::uint16_t>(tiff, TIFFTAG_PHOTOMETRIC);
  // ImageJ's palette only tints grey values for display.
  const bool grey =
      photometric <= PHOTOMETRIC_MINISBLACK || (photometric == PHOTOMETRIC_PALETTE && from_imagej);
  if (!grey || field<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL, 1) != 1) {
    throw FileError(fmt::format("{} is a colour image or has several channels; {}", path.string(),
                                grey ? "save one channel of it as grey"
                                     : "choose red, green or blue with --dataset c=0, c=1 or c=2"));
  }
  const auto format = field<std::uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  const char kind = format >= 1 && format <= 4 ? "uifu"[format - 1] : 'c';
  if (kind == 'f' && bits == 16) return DataType::float32;
  const auto type = type_of(kind, kind == 'u' && bits < 16 ? divide_up(bits, 8)
                                  : bits % 8 == 0          ? bits / 8
                                                           : 0);
  if (!type) {
    throw FileError(fmt::format(
        "{} has {}-bit {} samples, which cannot be read; save it as uint16 or float32", path.string(), bits,
        kind == 'c'   ? "complex"
        : kind == 'f' ? "floating-point"
                      : "integer"));
  }
  return *type;
}

/// Strips that follow one another are one block, which takes one system call to read.
void join_strips(Page& page) {
  for (Index i = 0; i < std::ssize(page.offsets); ++i) {
    if (page.offsets[i] != page.offsets[0] + i * page.tiling.block_bytes()) return;
  }
  page.offsets = {page.offsets[0]};
  page.tiling.height = page.shape.y;
}

Page read_page(const Tiff& tiff, const File& file, bool from_imagej) {
  const Path& path = file.name();
  Page page{.shape = {1, field<std::uint32_t>(tiff, TIFFTAG_IMAGELENGTH),
                      field<std::uint32_t>(tiff, TIFFTAG_IMAGEWIDTH)},
            .bits = field<std::uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE, 1),
            .directory = TIFFCurrentDirOffset(tiff.get())};
  page.type = sample_type(tiff, path, page.bits, from_imagej);
  const auto compression = field<std::uint16_t>(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
  if (TIFFIsCODECConfigured(compression) == 0) {
    throw FileError(fmt::format("{} has TIFF compression {}, which this libtiff lacks; save it without",
                                path.string(), compression));
  }
  const bool tiled = TIFFIsTiled(tiff.get()) != 0;
  const Index height =
      tiled ? field<std::uint32_t>(tiff, TIFFTAG_TILELENGTH)
            : std::min<Index>(field<std::uint32_t>(tiff, TIFFTAG_ROWSPERSTRIP, -1), page.shape.y);
  const Index width = tiled ? field<std::uint32_t>(tiff, TIFFTAG_TILEWIDTH) : page.shape.x;
  require_possible(path, page.shape, page.type);
  require_possible(path, {1, height, width}, page.type);
  page.tiling = {height, width, divide_up(page.shape.x, width), size_of(page.type)};

  const bool plain = compression == COMPRESSION_NONE && page.bits == 8 * size_of(page.type) &&
                     field<std::uint16_t>(tiff, TIFFTAG_FILLORDER) != FILLORDER_LSB2MSB;
  // Zstandard reaches 32,768 to 1. The other codecs stay far below, or take small blocks.
  const auto could_hold = [&](Index stored, Index needed) {
    return compression == COMPRESSION_NONE ? stored >= needed
                                           : stored > 0 && (needed >> 26 == 0 || needed >> 15 <= stored);
  };
  const Index file_size = file.size();
  for (Index block = 0; block < divide_up(page.shape.y, height) * page.tiling.across; ++block) {
    const auto offset = static_cast<Index>(TIFFGetStrileOffset(tiff.get(), block));
    const auto stored = static_cast<Index>(TIFFGetStrileByteCount(tiff.get(), block));
    const Index needed =
        (tiled ? height : std::min(height, page.shape.y - block * height)) * divide_up(width * page.bits, 8);
    const Index used = compression == COMPRESSION_NONE ? needed : stored;
    if (offset < 0 || used < 0 || used > file_size - offset) file.require(offset, used);
    if (offset == 0 || !could_hold(stored, needed)) {
      fail_damaged(path, fmt::format("a strip or tile has {} bytes for {} of samples",
                                     offset == 0 ? 0 : stored, needed));
    }
    if (plain) page.offsets.push_back(offset);
  }
  if (plain && !tiled) join_strips(page);
  return page;
}

std::vector<Page> read_pages(const Tiff& tiff, const File& file, bool from_imagej) {
  std::vector<Page> pages;
  for (;; tiff.check(TIFFReadDirectory(tiff.get()) == 1)) {
    const bool thumbnail = (field<std::uint32_t>(tiff, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0;
    const bool last = TIFFLastDirectory(tiff.get()) != 0;
    if (!thumbnail || (last && pages.empty())) pages.push_back(read_page(tiff, file, from_imagej));
    if (last) return pages;
  }
}

void require_alike(const Path& path, Index number, const StackInfo& page, const StackInfo& first) {
  if (page.shape == first.shape && page.type == first.type) return;
  throw FileError(
      fmt::format("page {} of {} is {} x {} {}, but page 0 is {} x {} {}; save pages of one size and type",
                  number, path.string(), page.shape.y, page.shape.x, to_string(page.type), first.shape.y,
                  first.shape.x, to_string(first.type)));
}

/// The axes of an ImageJ hyperstack. Any other stack has one.
std::vector<Axis> axes_of(const Path& path, const ImageJ& imagej, Index images) {
  const auto extent = [&](const char* name) { return std::max<Index>(imagej.number<Index>(name, 1), 1); };
  std::vector<Axis> axes{{"t", extent("frames")}, {"z", extent("slices")}, {"c", extent("channels")}};
  const double promised = 1.0 * axes[0].extent * axes[1].extent * axes[2].extent;
  if (promised == static_cast<double>(images)) return axes;
  if (std::ranges::count(axes, 1, &Axis::extent) >= 2) return {{"z", images}};
  fail_damaged(path, fmt::format("it promises a hyperstack of {} images, but has {}", promised, images));
}

/// ImageJ may describe only the first frame, and let the others follow it.
Index count_frames(const File& file, const std::vector<Page>& pages, const ImageJ& imagej) {
  const auto promised = imagej.number<Index>("images", 1);
  if (promised <= std::ssize(pages)) return std::ssize(pages);
  const Page& first = pages.front();
  if (pages.size() > 1 || first.offsets.size() != 1 ||
      first.tiling.block_bytes() != bytes_of({first.shape, first.type})) {
    fail_damaged(file.name(), fmt::format("it promises {} images, but has {}", promised, pages.size()));
  }
  require_possible(file.name(), {promised, first.shape.y, first.shape.x}, first.type);
  file.require(first.offsets[0], promised * first.tiling.block_bytes());
  return promised;
}

Metadata read_metadata(const Tiff& tiff, const Path& path, const ImageJ& imagej) {
  if (const std::string record = imagej.text("tomolith"); !record.empty()) return from_record(path, record);
  Metadata metadata;
  // A resolution without ImageJ's unit is that of a printer or a screen.
  const auto unit = imagej.present() ? millimetres_per(imagej.text("unit")) : std::nullopt;
  if (!unit) return metadata;
  const auto unit_of = [&](const char* name) { return millimetres_per(imagej.text(name)).value_or(*unit); };
  metadata.voxel_size = {unit_of("zunit") * imagej.number("spacing", 1.0),
                         unit_of("yunit") / field<float>(tiff, TIFFTAG_YRESOLUTION),
                         *unit / field<float>(tiff, TIFFTAG_XRESOLUTION)};
  drop_placeholders(metadata);
  return metadata;
}

/// Widens samples of fewer bits than their type has. Each row starts on a byte, with the highest bit first.
void unpack(const Page& page, const std::byte* packed, Index packed_bytes, std::byte* out) {
  if (page.type == DataType::float32) return widen(packed, packed_bytes / 2, false, out);
  const Index pitch = divide_up(page.tiling.width * page.bits, 8);
  for (const std::byte* row = packed; row < packed + packed_bytes; row += pitch) {
    const std::byte* next = row;
    std::uint32_t pending = 0;
    Index held = 0;
    for (Index x = 0; x < page.tiling.width; ++x, out += page.tiling.sample_bytes) {
      for (; held < page.bits; held += 8) pending = pending << 8 | std::to_integer<std::uint32_t>(*next++);
      held -= page.bits;
      const std::uint32_t value = pending >> held & ((1U << page.bits) - 1);
      std::memcpy(out, &value, page.tiling.sample_bytes);
    }
  }
}

void decode(const Tiff& tiff, const Page& page, Range rows, Range columns, std::byte* out) {
  if (TIFFCurrentDirOffset(tiff.get()) != page.directory)
    tiff.check(TIFFSetSubDirectory(tiff.get(), page.directory) == 1);
  const bool tiled = TIFFIsTiled(tiff.get()) != 0;
  const bool packed = page.bits < 8 * size_of(page.type);
  const auto decoded = scratch(page.tiling.block_bytes());
  const auto widened = scratch(packed ? page.tiling.block_bytes() : 0);
  page.tiling.each_piece(rows, columns, out, [&](Index block, const Piece& piece) {
    const Index bytes = (tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff.get(), block, decoded.get(),
                                                                             page.tiling.block_bytes());
    tiff.check(bytes > 0);
    if (packed) unpack(page, decoded.get(), bytes, widened.get());
    piece.copy(packed ? widened.get() : decoded.get());
  });
}

/// It opens the file for each read, so that a folder of thousands holds no descriptors.
class TiffReader final : public FrameReader {
 public:
  TiffReader(Header header, const Path& path, std::vector<Page> pages, bool big_endian)
      : FrameReader(std::move(header)),
        path_(std::filesystem::absolute(path)),
        pages_(std::move(pages)),
        big_endian_(big_endian) {}

 private:
  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    const File file(path_);
    std::optional<Tiff> tiff;
    for (const Index frame : frames) {
      const bool described = frame < std::ssize(pages_);
      const Page& page = pages_[described ? frame : 0];
      if (page.offsets.empty()) {
        if (!tiff) tiff.emplace(file, read_mode, file.size());
        decode(*tiff, page, rows, columns, out);
      } else {
        const Index shift = described ? 0 : frame * page.tiling.block_bytes();
        page.tiling.each_piece(rows, columns, out, [&](Index block, const Piece& piece) {
          piece.read(file, page.offsets[block] + shift);
        });
        if (big_endian_) swap_bytes(out, rows.size() * columns.size(), page.type);
      }
      out += region_bytes(rows, columns);
    }
  }

  Path path_;
  std::vector<Page> pages_;
  bool big_endian_;
};

SharedReader choose_colour(const Path& path, std::vector<SharedReader> pages, AxisChoice& choice) {
  Header header{pages.front()->info(), "TIFF"};
  for (Index i = 0; i < std::ssize(pages); ++i) require_alike(path, i, pages[i]->info(), header.info);
  std::vector<Index> frames = choice.frames({{"z", std::ssize(pages)}, {"c", header.info.shape.z}});
  header.info.shape.z *= std::ssize(pages);
  return take_frames(concatenate(std::move(pages), header), std::move(frames), header);
}

}  // namespace

Contents open_tiff(const Path& path, const std::string& dataset) {
  AxisChoice choice(path, dataset);
  if (auto pages = dataset.empty() ? std::vector<SharedReader>() : open_tiff_channels(path); !pages.empty())
    return {choose_colour(path, std::move(pages), choice)};
  const File file(path);
  const Tiff tiff(file, read_mode, file.size());
  tiff.check(true);
  const ImageJ imagej(tiff);
  Header header{.info = {.metadata = read_metadata(tiff, path, imagej)},
                .description = TIFFIsBigTIFF(tiff.get()) != 0 ? "BigTIFF" : "TIFF"};
  if (field<std::uint16_t>(tiff, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT) != ORIENTATION_TOPLEFT) {
    header.notes.emplace_back(
        "the TIFF's orientation tag is not applied: rows and columns are read as stored");
  }
  if (field<std::uint16_t>(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK) == PHOTOMETRIC_MINISWHITE) {
    header.notes.emplace_back("the TIFF shows 0 as white; its values are read as stored");
  }
  const std::string description = field<const char*>(tiff, TIFFTAG_IMAGEDESCRIPTION, "");
  std::vector<Page> pages = read_pages(tiff, file, imagej.present());
  if (const auto chosen = ome_pages(path, description, std::ssize(pages), choice, header))
    pages = taken_at(pages, *chosen);
  for (Index i = 0; i < std::ssize(pages); ++i)
    require_alike(path, i, {pages[i].shape, pages[i].type}, {pages[0].shape, pages[0].type});
  header.info.shape = {count_frames(file, pages, imagej), pages[0].shape.y, pages[0].shape.x};
  header.info.type = pages[0].type;
  require_possible(path, header.info.shape, header.info.type);
  std::vector<Index> frames = choice.frames(axes_of(path, imagej, header.info.shape.z));
  const SharedReader all =
      std::make_shared<TiffReader>(header, path, std::move(pages), TIFFIsByteSwapped(tiff.get()) != 0);
  return {std::ssize(frames) == header.info.shape.z ? all : take_frames(all, std::move(frames), header)};
}

}  // namespace tomolith::io
