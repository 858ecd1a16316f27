#pragma once

#include <functional>
#include <optional>
#include <span>

#include "tomolith/core/error.hpp"
#include "tomolith/core/shape.hpp"

/// What undoes the compression and the filters of a chunk. Many threads may decode at once.
namespace tomolith::io::decoders {

using In = std::span<const std::byte>;
using Out = std::span<std::byte>;
/// How many bytes were made, or nothing if they do not fit.
using Made = std::optional<Index>;
using Decoder = std::function<Made(In, Out)>;

/// The bytes cannot be decoded. Whoever knows their file turns it into a `FileError`.
struct Undecodable : Error {
  using Error::Error;
};

Made zlib(In in, Out out);
Made gzip(In in, Out out);
Made zstd(In in, Out out);
Made bzip2(In in, Out out);
Made blosc(In in, Out out);
Made lzf(In in, Out out);
/// One block after its length, as numcodecs writes it.
Made lz4(In in, Out out);
/// Blocks after a header, as HDF5's filter writes them.
Made lz4_blocks(In in, Out out);
/// These check a sum at the end, and drop it.
Made fletcher32(In in, Out out);
Made crc32c(In in, Out out);

Decoder shuffle(Index sample_bytes);

enum class Packing { none, lz4, zstd };
/// `block` counts samples, with 0 for the default. Packed chunks state their own.
Decoder bitshuffle(Index sample_bytes, Index block, Packing packing);

/// Applies `steps` in turn, which must fill `out` exactly.
void decode(std::span<const Decoder> steps, In in, Out out);

}  // namespace tomolith::io::decoders
