#include "tomolith/io/decoders.hpp"

#include <blosc.h>
#include <bzlib.h>
#include <fmt/format.h>
#include <libdeflate.h>
#include <lz4.h>
#include <lzf.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <cerrno>
#include <climits>
#include <cstring>

#include "tomolith/io/samples.hpp"

namespace tomolith::io::decoders {
namespace {

void require(bool holds, const char* name) {
  if (!holds) throw Undecodable(fmt::format("its {} data is broken", name));
}

/// Removes `count` bytes from the front of `in`.
In take(In& in, std::uint64_t count) {
  if (count > in.size()) throw Undecodable("it ends too soon");
  return std::exchange(in, in.subspan(count)).first(count);
}

std::uint64_t take_big_endian(In& in, int bytes) {
  std::uint64_t value = 0;
  for (const std::byte byte : take(in, bytes)) value = value << 8 | std::to_integer<unsigned>(byte);
  return value;
}

std::uint32_t take_little_endian(In& in) { return __builtin_bswap32(take_big_endian(in, 4)); }

Made copy(In in, Out out) {
  if (in.size() > out.size()) return {};
  std::ranges::copy(in, out.begin());
  return in.size();
}

/// For libraries that count in 32 bits.
int narrow(std::size_t count) { return static_cast<int>(std::min<std::size_t>(count, INT_MAX)); }

void fill_from_lz4(In in, Out out) {
  require(std::cmp_equal(
              LZ4_decompress_safe(reinterpret_cast<const char*>(in.data()),
                                  reinterpret_cast<char*>(out.data()), narrow(in.size()), narrow(out.size())),
              out.size()),
          "LZ4");
}

Made inflate(decltype(libdeflate_zlib_decompress) function, In in, Out out) {
  thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> state(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!state) throw std::bad_alloc();
  std::size_t made = 0;
  const libdeflate_result result = function(state.get(), in.data(), in.size(), out.data(), out.size(), &made);
  if (result == LIBDEFLATE_INSUFFICIENT_SPACE) return {};
  require(result == LIBDEFLATE_SUCCESS, "gzip");
  return made;
}

/// Turns `planes` runs of `count` bytes into `count` runs of `planes`. A constant lets it be vectorised.
template <class Planes>
void interleave_as(const std::byte* __restrict in, Planes planes, Index count, std::byte* __restrict out) {
  for (Index i = 0; i < count; ++i) {
    for (Index plane = 0; plane < planes; ++plane) out[i * planes + plane] = in[plane * count + i];
  }
}

void interleave(const std::byte* in, Index planes, Index count, std::byte* out) {
  if (planes == 2) return interleave_as(in, std::integral_constant<Index, 2>(), count, out);
  if (planes == 4) return interleave_as(in, std::integral_constant<Index, 4>(), count, out);
  if (planes == 8) return interleave_as(in, std::integral_constant<Index, 8>(), count, out);
  interleave_as(in, planes, count, out);
}

/// In 8 rows of `width` bytes, exchanges bit `i` of row `k` with bit `k` of row `i`, a `Word` at a time from
/// `first`. Returns where it stopped.
template <class Word>
Index transpose_bits(std::byte* rows, Index width, Index first) {
  for (const auto& [distance, pattern] : {std::pair{1, 0x55U}, {2, 0x33U}, {4, 0x0fU}}) {
    const auto mask = static_cast<Word>(0x0101010101010101U * pattern);
    for (int row = 0; row < 8; ++row) {
      if ((row & distance) != 0) continue;
      std::byte* __restrict upper = rows + row * width;
      std::byte* __restrict lower = upper + distance * width;
      for (Index at = first; at + Index{sizeof(Word)} <= width; at += sizeof(Word)) {
        Word a = 0;
        Word b = 0;
        std::memcpy(&a, upper + at, sizeof a);
        std::memcpy(&b, lower + at, sizeof b);
        const Word differing = ((a >> distance) ^ b) & mask;
        a ^= differing << distance;
        b ^= differing;
        std::memcpy(upper + at, &a, sizeof a);
        std::memcpy(lower + at, &b, sizeof b);
      }
    }
  }
  return width - width % sizeof(Word);
}

/// `bits` has a row for each bit of a sample, and is spoilt. `count` is a multiple of 8.
void join_bits(std::byte* bits, Index count, Index sample_bytes, std::byte* planes, std::byte* out) {
  for (Index plane = 0; plane < sample_bytes; ++plane) {
    std::byte* rows = bits + plane * count;
    if (const Index done = transpose_bits<std::uint64_t>(rows, count / 8, 0); done < count / 8)
      transpose_bits<std::uint8_t>(rows, count / 8, done);
    interleave(rows, 8, count / 8, planes + plane * count);
  }
  interleave(planes, sample_bytes, count, out);
}

Made unshuffle_bits(Index sample_bytes, Index block, Packing packing, In in, Out out) {
  require(sample_bytes > 0, "bitshuffle");
  const std::uint64_t total = packing == Packing::none ? in.size() : take_big_endian(in, 8);
  if (packing != Packing::none) block = static_cast<Index>(take_big_endian(in, 4)) / sample_bytes;
  if (total > out.size()) return {};
  if (block == 0) block = std::max<Index>(8192 / sample_bytes / 8 * 8, 128);
  require(block % 8 == 0, "bitshuffle");
  // Samples past the last multiple of 8 are stored as they are.
  const Index shuffled = static_cast<Index>(total) / sample_bytes / 8 * 8;
  const Index longest = std::min(block, shuffled) * sample_bytes;
  const auto work = scratch(2 * longest);
  for (Index done = 0; done < shuffled; done += block) {
    const Index count = std::min(block, shuffled - done);
    const Out bits(work.get(), count * sample_bytes);
    const In stored = take(in, packing == Packing::none ? bits.size() : take_big_endian(in, 4));
    if (packing == Packing::lz4) {
      fill_from_lz4(stored, bits);
    } else {
      require((packing == Packing::none ? copy : zstd)(stored, bits) == std::ssize(bits), "bitshuffle");
    }
    join_bits(bits.data(), count, sample_bytes, work.get() + longest, &out[done * sample_bytes]);
  }
  copy(take(in, total - shuffled * sample_bytes), out.subspan(shuffled * sample_bytes));
  return total;
}

}  // namespace

Made zlib(In in, Out out) { return inflate(libdeflate_zlib_decompress, in, out); }
Made gzip(In in, Out out) { return inflate(libdeflate_gzip_decompress, in, out); }

Made zstd(In in, Out out) {
  thread_local const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> state(ZSTD_createDCtx(),
                                                                                   ZSTD_freeDCtx);
  if (!state) throw std::bad_alloc();
  const std::size_t made = ZSTD_decompressDCtx(state.get(), out.data(), out.size(), in.data(), in.size());
  if (ZSTD_getErrorCode(made) == ZSTD_error_dstSize_tooSmall) return {};
  require(ZSTD_isError(made) == 0, "zstd");
  return made;
}

Made bzip2(In in, Out out) {
  unsigned made = narrow(out.size());
  const int status = BZ2_bzBuffToBuffDecompress(reinterpret_cast<char*>(out.data()), &made,
                                                const_cast<char*>(reinterpret_cast<const char*>(in.data())),
                                                narrow(in.size()), 0, 0);
  if (status == BZ_OUTBUFF_FULL) return {};
  require(status == BZ_OK, "bzip2");
  return made;
}

Made blosc(In in, Out out) {
  std::size_t total = 0;
  require(blosc_cbuffer_validate(in.data(), in.size(), &total) == 0, "Blosc");
  if (total > out.size()) return {};
  require(std::cmp_equal(blosc_decompress_ctx(in.data(), out.data(), total, 1), total), "Blosc");
  return total;
}

Made lzf(In in, Out out) {
  require(!in.empty(), "LZF");
  const unsigned made = lzf_decompress(in.data(), narrow(in.size()), out.data(), narrow(out.size()));
  if (made == 0 && errno == E2BIG) return {};
  require(made > 0, "LZF");
  return made;
}

Made lz4(In in, Out out) {
  const std::uint32_t total = take_little_endian(in);
  if (total > out.size()) return {};
  fill_from_lz4(in, out.first(total));
  return total;
}

Made lz4_blocks(In in, Out out) {
  const std::uint64_t total = take_big_endian(in, 8);
  const std::uint64_t block = take_big_endian(in, 4);
  if (total > out.size()) return {};
  for (std::uint64_t done = 0; done < total; done += block) {
    require(block > 0, "LZ4");
    const Out part = out.subspan(done, std::min(block, total - done));
    const In stored = take(in, take_big_endian(in, 4));
    // A block that would not shrink is stored as it is.
    if (stored.size() == part.size()) {
      copy(stored, part);
    } else {
      fill_from_lz4(stored, part);
    }
  }
  return total;
}

Made fletcher32(In in, Out out) {
  const In body = take(in, in.size() - 4);
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  // Sums of ones' complement, in which 65535 stands for every multiple of it but 0.
  const auto fold = [](std::uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 65535 + 1; };
  for (std::size_t at = 0; at < body.size(); low = fold(low), high = fold(high)) {
    for (const std::size_t end = std::min(body.size(), at + (1 << 20)); at < end; at += 2) {
      low += std::to_integer<unsigned>(body[at]) << 8 |
             (at + 1 < end ? std::to_integer<unsigned>(body[at + 1]) : 0);
      high += low;
    }
  }
  const auto sum = static_cast<std::uint32_t>(high << 16 | low);
  const std::uint32_t stored = take_little_endian(in);
  // Before release 1.6.3, HDF5 swapped the bytes of each half.
  if (stored != sum && stored != std::rotl(__builtin_bswap32(sum), 16))
    throw Undecodable("its checksum is wrong");
  return copy(body, out);
}

Made crc32c(In in, Out out) {
  static const auto table = [] {
    std::array<std::uint32_t, 256> remainders{};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      std::uint32_t& rest = remainders[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) rest = rest >> 1 ^ (rest & 1) * 0x82f63b78;
    }
    return remainders;
  }();
  const In body = take(in, in.size() - 4);
  std::uint32_t sum = ~0U;
  for (const std::byte byte : body) sum = sum >> 8 ^ table[(sum ^ std::to_integer<unsigned>(byte)) & 255];
  if (take_little_endian(in) != ~sum) throw Undecodable("its checksum is wrong");
  return copy(body, out);
}

Decoder shuffle(Index sample_bytes) {
  return [=](In in, Out out) -> Made {
    require(sample_bytes > 0, "shuffled");
    if (in.size() > out.size()) return {};
    const Index count = std::ssize(in) / sample_bytes;
    interleave(in.data(), sample_bytes, count, out.data());
    copy(in.subspan(count * sample_bytes), out.subspan(count * sample_bytes));
    return in.size();
  };
}

Decoder bitshuffle(Index sample_bytes, Index block, Packing packing) {
  return [=](In in, Out out) { return unshuffle_bits(sample_bytes, block, packing, in, out); };
}

void decode(std::span<const Decoder> steps, In in, Out out) {
  const auto apply = [&](const Decoder& step, Out to) {
    const Made made = step(in, to);
    if (!made) throw Undecodable(fmt::format("it holds more than {} bytes", out.size()));
    in = to.first(*made);
  };
  // Between two steps there may be a checksum, or data that grew in being packed.
  const Index room = std::ssize(out) + std::ssize(out) / 8 + 1024;
  std::unique_ptr<std::byte[]> between;
  for (std::size_t i = 0; i + 1 < steps.size(); ++i) {
    auto next = scratch(room);
    apply(steps[i], Out(next.get(), room));
    between = std::move(next);
  }
  apply(steps.empty() ? copy : steps.back(), out);
  if (in.size() != out.size())
    throw Undecodable(fmt::format("it holds {} bytes in place of {}", in.size(), out.size()));
}

}  // namespace tomolith::io::decoders
