#include "tomolith/io/chunks.hpp"

#include <fmt/format.h>
#include <unistd.h>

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

struct Place {
  const File* file = nullptr;
  Index offset = 0;
};

/// The room in TMPDIR that all the open stacks of a process share.
class Disk {
 public:
  static std::shared_ptr<Disk> shared() {
    static std::mutex mutex;
    static std::weak_ptr<Disk> current;
    const std::scoped_lock lock(mutex);
    std::shared_ptr<Disk> disk = current.lock();
    if (!disk || disk->is_inherited()) current = disk = std::make_shared<Disk>();
    return disk;
  }

  Disk() {
    std::error_code failure;
    folder_ = std::filesystem::temp_directory_path(failure);
    const std::uintmax_t free = std::filesystem::space(folder_, failure).available;
    room_ = failure ? 0 : static_cast<Index>(free / 2);
  }

  /// After a fork its files are the parent's, which may overwrite any place.
  bool is_inherited() const { return process_ != getpid(); }

  /// The place has no file if the chunk was not kept.
  Place keep(const std::byte* samples, Index bytes, bool is_needed_again) try {
    const Place place = reserve(bytes, is_needed_again);
    if (place.file != nullptr) place.file->write(place.offset, bytes, samples);
    return place;
  } catch (const FileError&) {
    // Without a disk to keep them on, chunks are decoded again.
    const std::scoped_lock lock(mutex_);
    room_ = 0;
    return {};
  }

  void vacate(Place place, Index bytes) {
    const std::scoped_lock lock(mutex_);
    vacant_[bytes].push_back(place);
  }

 private:
  Place reserve(Index bytes, bool is_needed_again) {
    const std::scoped_lock lock(mutex_);
    if (std::vector<Place>& places = vacant_[bytes]; !places.empty()) {
      const Place place = places.back();
      places.pop_back();
      return place;
    }
    if (used_ + bytes > (is_needed_again ? room_ : std::min(room_, eager_bytes))) return {};
    auto& [file, end] = *std::ranges::min_element(files_, {}, [](const auto& each) { return each.second; });
    if (!file) file = nameless_file(folder_, "the decoded chunks in TMPDIR", "chunks", 0);
    used_ += bytes;
    return {file.get(), std::exchange(end, end + bytes)};
  }

  pid_t process_ = getpid();
  std::mutex mutex_;
  Path folder_;
  Index room_ = 0;
  Index used_ = 0;
  /// Each with its length. There are several, since a file takes one write at a time.
  std::array<std::pair<std::shared_ptr<const File>, Index>, 8> files_{};
  std::map<Index, std::vector<Place>> vacant_;  ///< By their size.
};

/// Where the decoded chunks of one stack are, and which are being decoded.
class Shelf {
 public:
  enum class State { absent, busy, kept };

  explicit Shelf(Index chunk_bytes) : chunk_bytes_(chunk_bytes) {}
  Shelf(const Shelf&) = delete;
  Shelf& operator=(const Shelf&) = delete;
  ~Shelf() {
    for (const auto& [chunk, entry] : entries_) {
      if (entry.state == State::kept) disk_->vacate(entry.place, chunk_bytes_);
    }
  }

  /// With `claims`, whoever finds a chunk absent must `keep` or `release` it.
  std::pair<State, Place> find(Index chunk, bool claims, bool waits) {
    std::unique_lock lock(mutex_);
    if (disk_ ? disk_->is_inherited() : claims) {
      entries_.clear();
      disk_ = Disk::shared();
    }
    if (!claims && !entries_.contains(chunk)) return {};
    Entry& entry = entries_[chunk];
    if (waits) released_.wait(lock, [&] { return entry.state != State::busy; });
    const State found = entry.state;
    if (found == State::absent && claims) entry.state = State::busy;
    return {found, entry.place};
  }

  void keep(Index chunk, const std::byte* samples) {
    std::unique_lock lock(mutex_);
    const bool is_needed_again = entries_[chunk].was_decoded;
    lock.unlock();
    release(chunk, disk_->keep(samples, chunk_bytes_, is_needed_again));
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

  Index chunk_bytes_;
  std::mutex mutex_;
  std::condition_variable released_;
  std::unordered_map<Index, Entry> entries_;
  std::shared_ptr<Disk> disk_;
};

class ChunkReader final : public FrameReader {
 public:
  ChunkReader(Header header, Shape chunk, ChunkDecoder decode)
      : FrameReader(std::move(header)),
        chunk_(chunk),
        counts_(chunk_counts(info().shape, chunk)),
        tiling_{chunk.y, chunk.x, counts_.x, size_of(info().type)},
        decode_(std::move(decode)),
        shelf_(chunk.z * tiling_.block_bytes()) {}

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
        if (!is_whole) shelf_.keep(part.chunk, buffer.get());
      } catch (...) {
        if (!is_whole) shelf_.release(part.chunk, {});
        throw;
      }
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
