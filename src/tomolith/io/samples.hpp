#pragma once

#include <algorithm>
#include <bit>

#include "tomolith/io/file.hpp"
#include "tomolith/io/stack.hpp"

namespace tomolith::io {

static_assert(std::endian::native == std::endian::little,
              "readers and writers assume a little-endian machine");

/// Whether every extent is from 1 to 2^31 and the samples take less than 2^60 bytes.
bool is_possible(Shape shape, DataType type);
/// Throws `FileError` unless the shape in the header of `name` is possible.
void require_possible(const Path& name, Shape shape, DataType type);
inline Index bytes_of(const StackInfo& info) { return info.shape.size() * size_of(info.type); }

/// The type for NumPy's `kind`, which is 'u', 'i' or 'f'.
std::optional<DataType> type_of(char kind, Index bytes);
char kind_of(DataType type);

void swap_bytes(std::byte* samples, Index count, DataType type);

/// Memory that nobody has spent time on clearing.
inline auto scratch(Index bytes) { return std::make_unique_for_overwrite<std::byte[]>(bytes); }

/// Rows to move from a stored block to their place in the output. All but `rows` count bytes.
struct Piece {
  Index from = 0;  ///< Where the first row starts in the block.
  Index from_pitch = 0;
  std::byte* to = nullptr;
  Index to_pitch = 0;
  Index rows = 0;
  Index width = 0;

  void copy(const std::byte* block) const;
  /// For a block that starts at `offset` in the file. Whole rows take one system call and no copy.
  void read(const File& file, Index offset) const;
};

/// How a frame is cut into the strips, tiles or chunks that store it, numbered row by row.
struct Tiling {
  Index height = 0;  ///< Of a block.
  Index width = 0;
  Index across = 1;  ///< Blocks side by side.
  Index sample_bytes = 0;

  Index block_bytes() const { return height * width * sample_bytes; }

  /// Calls `move(block, piece)` for each block that holds a part of the region, which goes to `out`.
  template <class Move>
  void each_piece(Range rows, Range columns, std::byte* out, const Move& move) const {
    for (Index y = rows.begin; y < rows.end; y = (y / height + 1) * height) {
      for (Index x = columns.begin; x < columns.end; x = (x / width + 1) * width) {
        move(y / height * across + x / width,
             Piece{.from = (y % height * width + x % width) * sample_bytes,
                   .from_pitch = width * sample_bytes,
                   .to = out + ((y - rows.begin) * columns.size() + x - columns.begin) * sample_bytes,
                   .to_pitch = columns.size() * sample_bytes,
                   .rows = std::min(rows.end - y, height - y % height),
                   .width = std::min(columns.end - x, width - x % width) * sample_bytes});
      }
    }
  }
};

/// The piece for a region of a frame that is stored as one block.
Piece region_of(const StackInfo& info, Range rows, Range columns, std::byte* out);

/// Calls `use(position, run)` for each run of consecutive indices, which starts at `frames[position]`.
template <class Use>
void each_run(std::span<const Index> frames, const Use& use) {
  for (Index begin = 0, end = 0; begin < std::ssize(frames); begin = end) {
    for (++end; end < std::ssize(frames) && frames[end] == frames[end - 1] + 1;) ++end;
    use(begin, Range{frames[begin], frames[end - 1] + 1});
  }
}

}  // namespace tomolith::io
