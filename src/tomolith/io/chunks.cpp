#include "tomolith/io/chunks.hpp"

#include <fmt/format.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <unordered_map>

#include "tomolith/core/codec.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/io/samples.hpp"

namespace tomolith::io {
namespace {

/// Beyond this, a chunk is kept only once it is decoded a second time. One look at a row of a huge scan then
/// does not copy it all.
constexpr Index eager_bytes = Index{4} << 30;

/// The decoded chunks on disk, and which are being decoded.
class Shelf {
 public:
  struct Place {
    const File* file = nullptr;
    Index offset = 0;
  };
  enum class State { absent, busy, kept };

  /// A file takes one write at a time, so a large stack gets several.
  Shelf(Index chunk_bytes, Index stack_bytes)
      : chunk_bytes_(chunk_bytes), files_(std::clamp<Index>(stack_bytes >> 24, 1, 8)) {}

  /// With `claims`, whoever finds a chunk absent must `keep` or `release` it.
  std::pair<State, Place> find(Index chunk, bool claims, bool waits) {
    std::unique_lock lock(mutex_);
    if (!claims && !entries_.contains(chunk)) return {};
    Entry& entry = entries_[chunk];
    if (waits) released_.wait(lock, [&] { return entry.state != State::busy; });
    const State found = entry.state;
    if (found == State::absent && claims) entry.state = State::busy;
    return {found, entry.place};
  }

  void keep(Index chunk, const std::byte* samples) {
    Place place;
    try {
      place = reserve(chunk);
      if (place.file != nullptr) place.file->write(place.offset, chunk_bytes_, samples);
    } catch (const FileError&) {
      // Without a disk to keep them on, chunks are decoded again.
      const std::scoped_lock lock(mutex_);
      room_ = 0;
      place = {};
    }
    release(chunk, place);
  }

  void release(Index chunk, Place place) {
    const std::scoped_lock lock(mutex_);
    entries_[chunk] = {place.file != nullptr ? State::kept : State::absent, true, place};
    released_.notify_all();
  }

 private:
  struct Entry {
    State state = State::absent;
    bool was_decoded = false;
    Place place;
  };

  Place reserve(Index chunk) {
    const std::scoped_lock lock(mutex_);
    std::error_code failure;
    if (!room_) {
      folder_ = std::filesystem::temp_directory_path(failure);
      const std::uintmax_t free = std::filesystem::space(folder_, failure).available;
      room_ = failure ? 0 : free / 2;
    }
    const Index bytes = (count_ + 1) * chunk_bytes_;
    if (bytes > *room_ || (bytes > eager_bytes && !entries_[chunk].was_decoded)) return {};
    std::shared_ptr<const File>& file = files_[count_ % files_.size()];
    if (!file) file = nameless_file(folder_, "decoded chunks", "the decoded chunks in TMPDIR", 0);
    return {file.get(), count_++ / std::ssize(files_) * chunk_bytes_};
  }

  Index chunk_bytes_;
  std::mutex mutex_;
  std::condition_variable released_;
  std::unordered_map<Index, Entry> entries_;
  std::vector<std::shared_ptr<const File>> files_;
  Path folder_;
  std::optional<Index> room_;
  Index count_ = 0;
};

class ChunkReader final : public FrameReader {
 public:
  ChunkReader(Header header, Shape chunk, ChunkDecoder decode)
      : FrameReader(std::move(header)),
        chunk_(chunk),
        counts_(chunk_counts(info().shape, chunk)),
        tiling_{chunk.y, chunk.x, counts_.x, size_of(info().type)},
        decode_(std::move(decode)),
        shelf_(chunk.z * tiling_.block_bytes(), bytes_of(info())) {}

 private:
  /// A frame within a chunk, and how far into the output it goes, both in bytes.
  using Moves = std::vector<std::pair<Index, Index>>;

  /// What a read wants of one chunk.
  struct Part {
    Index chunk = 0;
    const Moves* moves = nullptr;
    Piece piece;
  };

  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    std::map<Index, Moves> layers;
    for (Index i = 0; i < std::ssize(frames); ++i) {
      layers[frames[i] / chunk_.z].emplace_back(frames[i] % chunk_.z * tiling_.block_bytes(),
                                                i * region_bytes(rows, columns));
    }
    // Threads that want the same chunks would otherwise all wait for one, and then for the next.
    std::vector<Part> later;
    std::unique_ptr<std::byte[]> buffer;
    for (const auto& layer : layers) {
      tiling_.each_piece(rows, columns, out, [&](Index block, const Piece& piece) {
        const Part part{layer.first * counts_.frame_size() + block, &layer.second, piece};
        if (!deliver(part, false, buffer)) later.push_back(part);
      });
    }
    for (const Part& part : later) deliver(part, true, buffer);
  }

  /// Returns false if another thread is decoding the chunk, and this one is not to wait.
  bool deliver(const Part& part, bool waits, std::unique_ptr<std::byte[]>& buffer) const {
    const Shape shape = info().shape;
    const Shape corner = corner_of(part.chunk, counts_, chunk_);
    const Piece& piece = part.piece;
    const bool is_whole = std::ssize(*part.moves) >= std::min(chunk_.z, shape.z - corner.z) &&
                          piece.rows == std::min(chunk_.y, shape.y - corner.y) &&
                          piece.width == std::min(chunk_.x, shape.x - corner.x) * tiling_.sample_bytes;
    const auto each_frame = [&](const auto& move) {
      for (const auto& [from, to] : *part.moves)
        move(Piece{piece.from + from, piece.from_pitch, piece.to + to, piece.to_pitch, piece.rows,
                   piece.width});
    };
    const auto found = shelf_.find(part.chunk, !is_whole, waits);
    if (found.first == Shelf::State::busy) return false;
    if (found.first == Shelf::State::kept) {
      each_frame([&](const Piece& frame) { frame.read(*found.second.file, found.second.offset); });
    } else if (chunk_.z == 1 && part.moves->size() == 1 && piece.rows == chunk_.y &&
               piece.width == piece.from_pitch && piece.width == piece.to_pitch) {
      decode_(corner, piece.to + part.moves->front().second);
    } else {
      try {
        if (!buffer) buffer = scratch(chunk_.z * tiling_.block_bytes());
        decode_(corner, buffer.get());
      } catch (...) {
        if (!is_whole) shelf_.release(part.chunk, {});
        throw;
      }
      if (!is_whole) shelf_.keep(part.chunk, buffer.get());
      each_frame([&](const Piece& frame) { frame.copy(buffer.get()); });
    }
    return true;
  }

  Shape chunk_;
  Shape counts_;
  Tiling tiling_;
  ChunkDecoder decode_;
  mutable Shelf shelf_;
};

}  // namespace

SharedReader read_chunks(Header header, Shape chunk, ChunkDecoder decode) {
  return std::make_shared<ChunkReader>(std::move(header), chunk, std::move(decode));
}

void require_backed(const Path& file, Index stored, Index chunk_bytes) {
  // Zstandard reaches 32,768 to 1. Only bzip2 packs a constant tighter, which small chunks may do.
  if (chunk_bytes >> 26 > 0 && chunk_bytes >> 15 > stored)
    fail_damaged(file, fmt::format("{} bytes cannot hold chunks of {}", stored, format_bytes(chunk_bytes)));
}

void note_holes(const Path& file, Index missing, Index count, std::string_view parts, Header& header) {
  if (missing <= 0) return;
  const std::string holes = fmt::format("{} of the {} {}", missing, count, parts);
  if (count - missing < std::max<Index>(count / 1000, 1)) fail_damaged(file, holes);
  header.notes.push_back(holes + ", and read as its fill value");
}

}  // namespace tomolith::io
