#include "tomolith/io/samples.hpp"

#include <fmt/format.h>

#include <cstring>

#include "tomolith/core/error.hpp"

namespace tomolith::io {
namespace {

template <class Word, class Swap>
void swap_words(std::byte* samples, Index count, const Swap& swap) {
  for (Index i = 0; i < count; ++i) {
    Word word = 0;
    std::memcpy(&word, samples + i * sizeof word, sizeof word);
    word = swap(word);
    std::memcpy(samples + i * sizeof word, &word, sizeof word);
  }
}

}  // namespace

bool is_possible(Shape shape, DataType type) {
  const auto [least, most] = std::minmax({shape.z, shape.y, shape.x});
  return least >= 1 && most <= Index{1} << 31 &&
         shape.frame_size() < (Index{1} << 60) / size_of(type) / shape.z;
}

void require_possible(const Path& name, Shape shape, DataType type) {
  if (shape.z == 0 || shape.y == 0 || shape.x == 0) {
    throw FileError(fmt::format("{} holds no samples: its shape is {}; check what wrote it", name.string(),
                                to_string(shape)));
  }
  if (!is_possible(shape, type)) fail_damaged(name, "it promises the impossible shape " + to_string(shape));
}

std::optional<DataType> type_of(char kind, Index bytes) {
  for (int i = 0; i <= static_cast<int>(DataType::float64); ++i) {
    const auto type = static_cast<DataType>(i);
    if (kind_of(type) == kind && size_of(type) == bytes) return type;
  }
  return std::nullopt;
}

char kind_of(DataType type) { return to_string(type).front(); }

void swap_bytes(std::byte* samples, Index count, DataType type) {
  const Index bytes = size_of(type);
  if (bytes == 2)
    swap_words<std::uint16_t>(samples, count, [](auto word) { return __builtin_bswap16(word); });
  if (bytes == 4)
    swap_words<std::uint32_t>(samples, count, [](auto word) { return __builtin_bswap32(word); });
  if (bytes == 8)
    swap_words<std::uint64_t>(samples, count, [](auto word) { return __builtin_bswap64(word); });
}

void Piece::copy(const std::byte* block) const {
  for (Index row = 0; row < rows; ++row)
    std::memcpy(to + row * to_pitch, block + from + row * from_pitch, width);
}

void Piece::read(const File& file, Index offset) const {
  if (rows == 1 || (width == from_pitch && width == to_pitch)) {
    file.read(offset + from, rows * width, to);
    return;
  }
  // A system call costs about as much as copying a page, so short rows are read with the gaps between them.
  constexpr Index page = 4096;
  if (from_pitch > page) {
    for (Index row = 0; row < rows; ++row)
      file.read(offset + from + row * from_pitch, width, to + row * to_pitch);
    return;
  }
  const Index batch = std::min(rows, 16 * page / from_pitch);
  const auto buffer = scratch(batch * from_pitch);
  for (Index row = 0; row < rows; row += batch) {
    const Piece part{0, from_pitch, to + row * to_pitch, to_pitch, std::min(batch, rows - row), width};
    file.read(offset + from + row * from_pitch, (part.rows - 1) * from_pitch + width, buffer.get());
    part.copy(buffer.get());
  }
}

Piece region_of(const StackInfo& info, Range rows, Range columns, std::byte* out) {
  const Index bytes = size_of(info.type);
  return {.from = (rows.begin * info.shape.x + columns.begin) * bytes,
          .from_pitch = info.shape.x * bytes,
          .to = out,
          .to_pitch = columns.size() * bytes,
          .rows = rows.size(),
          .width = columns.size() * bytes};
}

}  // namespace tomolith::io
