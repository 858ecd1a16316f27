#pragma once

#include <functional>

#include "tomolith/io/file.hpp"
#include "tomolith/io/reader.hpp"

namespace tomolith::io {

inline Shape chunk_counts(Shape shape, Shape chunk) {
  return {divide_up(shape.z, chunk.z), divide_up(shape.y, chunk.y), divide_up(shape.x, chunk.x)};
}

/// The first sample of the chunk that has this `number` among `counts`, row by row.
inline Shape corner_of(Index number, Shape counts, Shape chunk) {
  return {number / counts.frame_size() * chunk.z, number / counts.x % counts.y * chunk.y,
          number % counts.x * chunk.x};
}

/// Fills `out` with the chunk that starts at the sample `corner`. One at an edge has the full size too.
using ChunkDecoder = std::function<void(Shape corner, std::byte* out)>;

/// A stack in chunks that can only be decoded whole. A chunk of which a read wants only a part is kept in a
/// nameless file in TMPDIR, so that reading in slabs does not decode it again. Memory holds one chunk for
/// each reading thread.
SharedReader read_chunks(Header header, Shape chunk, ChunkDecoder decode);

/// Throws if all the `stored` bytes of an array could not hold even one of its chunks, which so is never
/// allocated.
void require_backed(const Path& file, Index stored, Index chunk_bytes);

/// Notes that `missing` of `count` parts, as in "chunks of /data were never written", read as the fill value.
/// Throws if that is nearly all, since nobody should allocate by a shape that next to nothing backs.
void note_holes(const Path& file, Index missing, Index count, std::string_view parts, Header& header);

}  // namespace tomolith::io
