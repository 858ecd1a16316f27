// MRC2014 (ccpem.ac.uk/mrc-format/mrc2014), with the fields that IMOD adds in its spare bytes.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "tomolith/io/format.hpp"
#include "tomolith/io/record.hpp"

namespace tomolith::io::mrc {

enum class Mode : std::int32_t {
  bytes = 0,
  int16 = 1,
  float32 = 2,
  complex_int16 = 3,
  complex_float32 = 4,
  uint16 = 6,
  float16 = 12,
  color = 16,
  nibbles = 101,
};

inline constexpr std::int32_t imod_stamp = 1146047817;
inline constexpr std::int32_t imod_signed_bytes = 1;
inline constexpr std::int32_t imod_pixel_corrected = 2;
inline constexpr std::int32_t imod_nibbles_in_bytes = 16;

/// The first 1,024 bytes of a file.
struct Fields {
  std::array<std::int32_t, 3> counts;  ///< Columns, rows and sections.
  Mode mode;
  std::array<std::int32_t, 3> starts;
  std::array<std::int32_t, 3> intervals;  ///< Of the cell, along X, Y and Z.
  std::array<float, 3> cell;              ///< Angstroms.
  std::array<float, 3> cell_angles;
  std::array<std::int32_t, 3> axes;  ///< Of columns, rows and sections: 1 for X, 2 for Y and 3 for Z.
  float least;
  float most;
  float mean;
  std::int32_t space_group;  ///< 0 for images, 1 for a volume.
  std::int32_t extended_bytes;
  std::array<char, 8> spare;
  std::array<char, 4> extended_type;
  std::int32_t version;
  std::array<char, 16> more_spare;
  std::int16_t integers;  ///< For each section in the extended header. SerialEM has its bytes here...
  std::int16_t reals;     ///< ...and here a bit for each kind of value.
  std::array<char, 20> imod_spare;
  std::int32_t stamp;
  std::int32_t flags;
  std::array<char, 36> imod_tilts;
  std::array<float, 3> origin;
  std::array<char, 4> map;
  std::array<char, 4> machine;
  float deviation;
  std::int32_t title_count;
  std::array<std::array<char, 80>, 10> titles;

  bool has_flag(std::int32_t flag) const { return stamp == imod_stamp && (flags & flag) != 0; }
  std::string_view extension() const { return {extended_type.data(), extended_type.size()}; }
};
inline constexpr Index header_bytes = 1024;
static_assert(sizeof(Fields) == header_bytes && offsetof(Fields, stamp) == 152);

/// A header that makes sense, in this machine's byte order, and where it puts the samples.
struct Layout {
  /// `start` is the first bytes of the file `name`.
  Layout(const Path& name, std::string_view start);

  Index first_byte() const { return header_bytes + fields.extended_bytes; }
  Index body_bytes() const { return stored.z * stored.y * row_bytes; }

  /// The number at `offset` in a part of the file.
  template <class T>
  T number(std::string_view bytes, Index offset) const {
    std::array<char, sizeof(T)> word{};
    bytes.copy(word.data(), word.size(), offset);
    if (big_endian) std::ranges::reverse(word);
    return std::bit_cast<T>(word);
  }

  Fields fields{};
  bool big_endian = false;
  Shape stored;                       ///< Sections, rows and columns.
  DataType type = DataType::float32;  ///< As it is read: half floats and nibbles are widened.
  Index row_bytes = 0;
};

/// Our record follows this in the extended header. Other programs copy it along when they crop or bin, and
/// the shape then shows that it no longer holds.
inline std::string record_mark(Shape shape) { return "tomolith " + to_string(shape) + "\n"; }

/// Whether it is written with the space group of images, and its pixel size in the cell.
inline bool holds_images(const Metadata& metadata) {
  return !metadata.angles.empty() || (metadata.pixel_size && !metadata.voxel_size);
}

/// The spacing `(z, y, x)` in Angstroms that is written for `metadata`. An unknown one is 1, as in IMOD.
inline std::array<double, 3> cell_spacing(const Metadata& metadata) {
  const double pixel = metadata.pixel_size.value_or(angstrom);
  std::array sides{pixel, pixel, pixel};
  if (!holds_images(metadata) || !metadata.pixel_size) sides = metadata.voxel_size.value_or(sides);
  for (double& side : sides) side /= angstrom;
  return sides;
}

/// The header and metadata of the stack `shape`, with the rest of what `file` says in `contents`.
Header describe(const File& file, const Layout& layout, Shape shape, Contents& contents);

/// A nameless temporary file with what a gzip or bzip2 file holds. Null for any other file.
std::shared_ptr<const File> unpack(const File& file);

std::unique_ptr<Writer> create(const Path& path, const StackInfo& info, const WriterOptions& options);

}  // namespace tomolith::io::mrc
