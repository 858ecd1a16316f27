#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>
#include <mutex>
#include <set>

#include "tomolith/io/chunks.hpp"
#include "tomolith/io/record.hpp"
#include "tomolith/io/samples.hpp"
#include "tomolith/io/zarr/zarr.hpp"

namespace tomolith::io {
namespace zarr {
namespace {

namespace fs = std::filesystem;

/// A decoded chunk is held whole by each thread that reads.
constexpr Index largest_chunk = Index{1} << 32;

/// The frames of an array along one axis, at fixed places on the others.
class Frames {
 public:
  Frames(Array array, const std::vector<std::optional<Index>>& places) : array_(std::move(array)) {
    for (const std::optional<Index>& place : places) {
      if (!place) along_ = fixed_.size();
      fixed_.push_back(place.value_or(0));
    }
    array_.folder = fs::absolute(array_.folder);
    for (const Index extent : array_.chunk) chunk_bytes_ *= extent;
  }

  const Array& array() const { return array_; }
  Index chunk_bytes() const { return chunk_bytes_; }
  /// Of a list with an entry for each axis, those of the frames, the rows and the columns.
  template <class T>
  std::array<T, 3> three_of(const std::vector<T>& list, const T& without_frames) const {
    return {along_ ? list[*along_] : without_frames, list.end()[-2], list.back()};
  }
  Shape shape() const {
    const auto [z, y, x] = three_of(array_.axes, {});
    return {z.extent, y.extent, x.extent};
  }
  Shape chunk() const {
    const auto [z, y, x] = three_of(array_.chunk, Index{1});
    return {z, y, x};
  }

  /// Whether a decoded chunk is just the frames' part of it.
  bool is_in_order() const {
    const Shape size = chunk();
    const auto [z, y, x] = three_of(array_.strides, Index{0});
    return chunk_bytes_ == size.size() * sample_bytes_ && (size.z == 1 || z == size.frame_size()) &&
           (size.y == 1 || y == size.x) && (size.x == 1 || x == 1);
  }

  /// The file that holds the sample at `corner`.
  Path file_at(Shape corner) const {
    std::vector<Index> numbers = place_of(corner);
    for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] /= array_.shard[i];
    return array_.folder / fmt::format("{}{}", array_.key_prefix, fmt::join(numbers, array_.key_separator));
  }

  void decode(Shape corner, std::byte* out) const {
    const Shape size = chunk();
    const auto apart = scratch(is_in_order() ? 0 : chunk_bytes_);
    if (!load(corner, is_in_order() ? out : apart.get())) {
      for (Index i = 0; i < size.size(); ++i)
        std::memcpy(out + i * sample_bytes_, array_.fill.data(), sample_bytes_);
      return;
    }
    if (!is_in_order()) {
      Index first = 0;
      for (std::size_t i = 0; i < fixed_.size(); ++i)
        first += fixed_[i] % array_.chunk[i] * array_.strides[i];
      const auto [z, y, x] = three_of(array_.strides, Index{0});
      const Index run = x == 1 ? size.x : 1;
      for (Index row = 0; row < size.z * size.y; ++row) {
        Piece{(first + row / size.y * z + row % size.y * y) * sample_bytes_,
              x * sample_bytes_,
              out + row * size.x * sample_bytes_,
              sample_bytes_,
              size.x / run,
              run * sample_bytes_}
            .copy(apart.get());
      }
    }
    if (array_.big_endian) swap_bytes(out, size.size(), array_.type);
  }

 private:
  std::vector<Index> place_of(Shape corner) const {
    std::vector<Index> place = fixed_;
    if (along_) place[*along_] = corner.z;
    place.insert(place.end(), {corner.y, corner.x});
    return place;
  }

  /// Returns false for a chunk that was left out, which stands for the fill value.
  bool load(Shape corner, std::byte* out) const {
    const Path path = file_at(corner);
    if (std::error_code ignored; fs::symlink_status(path, ignored).type() == fs::file_type::not_found)
      return false;
    const File file(path);
    try {
      const auto [offset, bytes] =
          array_.index ? look_up(file, corner) : std::array<Index, 2>{0, file.size()};
      if (offset == -1 && bytes == -1) return false;
      file.require(offset, bytes);
      const auto stored = scratch(bytes);
      file.read(offset, bytes, stored.get());
      decoders::decode(array_.steps, decoders::In(stored.get(), bytes), decoders::Out(out, chunk_bytes_));
    } catch (const decoders::Undecodable& error) {
      fail_damaged(path, error.what());
    }
    return true;
  }

  /// The offset and the length of a chunk in its shard.
  std::array<Index, 2> look_up(const File& file, Shape corner) const {
    const std::vector<Index> place = place_of(corner);
    Index number = 0;
    Index count = 1;
    for (std::size_t i = 0; i < place.size(); ++i) {
      const Index across = array_.shard[i] / array_.chunk[i];
      number = number * across + place[i] / array_.chunk[i] % across;
      count *= across;
    }
    std::array<Index, 2> entry{};
    const Index bytes = count * Index{sizeof entry} + (array_.index->has_checksum ? 4 : 0);
    const Index start = array_.index->comes_first ? 0 : std::max<Index>(file.size() - bytes, 0);
    file.require(start, bytes);
    if (const std::scoped_lock lock(mutex_); array_.index->has_checksum && !checked_.contains(file.name())) {
      const auto both = scratch(2 * bytes);
      file.read(start, bytes, both.get());
      decoders::crc32c(decoders::In(both.get(), bytes), decoders::Out(both.get() + bytes, bytes));
      checked_.insert(file.name());
    }
    file.read(start + number * Index{sizeof entry}, sizeof entry, entry.data());
    return entry;
  }

  Array array_;
  std::vector<Index> fixed_;
  std::optional<std::size_t> along_;
  Index sample_bytes_ = size_of(array_.type);
  Index chunk_bytes_ = sample_bytes_;
  mutable std::mutex mutex_;
  mutable std::set<Path> checked_;  ///< The shards whose index is sound.
};

/// For chunks that are all there and need no decoding, of which only the rows wanted are read.
class PlainReader final : public FrameReader {
 public:
  PlainReader(Header header, std::shared_ptr<const Frames> frames)
      : FrameReader(std::move(header)), frames_(std::move(frames)) {}

 private:
  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    const Shape chunk = frames_->chunk();
    const Shape counts = chunk_counts(info().shape, chunk);
    const Tiling tiling{chunk.y, chunk.x, counts.x, size_of(info().type)};
    for (const Index frame : frames) {
      tiling.each_piece(rows, columns, out, [&](Index block, const Piece& piece) {
        const File file(
            frames_->file_at(corner_of(frame / chunk.z * counts.frame_size() + block, counts, chunk)));
        file.require(0, frames_->chunk_bytes());
        piece.read(file, frame % chunk.z * tiling.block_bytes());
      });
      if (frames_->array().big_endian) swap_bytes(out, rows.size() * columns.size(), info().type);
      out += region_bytes(rows, columns);
    }
  }

  std::shared_ptr<const Frames> frames_;
};

/// Zarr may leave out a chunk that holds only the fill value, so one that was lost looks the same. Returns
/// whether all are there.
bool count_files(const Frames& frames, Header& header) {
  const Array& array = frames.array();
  Index expected = 1;
  for (std::size_t i = 0; i < array.axes.size(); ++i)
    expected *= divide_up(array.axes[i].extent, array.shard[i]);
  Index found = 0;
  Index bytes = 0;
  std::error_code failure;
  for (fs::recursive_directory_iterator entry(array.folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    const std::string key = entry->path().lexically_relative(array.folder);
    std::error_code ignored;
    if (!entry->is_directory(ignored) && key.starts_with(array.key_prefix) &&
        key.find_first_not_of("0123456789" + array.key_separator, array.key_prefix.size()) ==
            std::string::npos) {
      ++found;
      if (const std::uintmax_t size = bytes < frames.chunk_bytes() ? entry->file_size(ignored) : 0; !ignored)
        bytes += static_cast<Index>(size);
    }
  }
  if (failure) fail_reading(array.folder, failure.value());
  // We write every chunk.
  if (found < expected && array.record && array.steps.empty())
    fail_damaged(array.folder, fmt::format("{} of its {} chunks are missing", expected - found, expected));
  note_holes(array.folder, expected - found, expected,
             array.index ? "shards are missing" : "chunks are missing", header);
  require_backed(array.folder, bytes, frames.chunk_bytes());
  return found >= expected;
}

Metadata metadata_of(const Frames& frames) {
  Metadata metadata = frames.array().record.value_or(Metadata());
  const auto [z, y, x] = frames.three_of(frames.array().spacing, {});
  if (z && y && x) {
    // A record has more digits than a size that went through another unit, but is that of the finest
    // resolution.
    const std::array found{*z, *y, *x};
    const auto agree = [](double a, double b) { return std::abs(a / b - 1) < 1e-12; };
    if (!metadata.voxel_size || !std::ranges::equal(*metadata.voxel_size, found, agree))
      metadata.voxel_size = found;
  } else if (!metadata.pixel_size) {
    metadata.pixel_size = x;
  }
  drop_placeholders(metadata);
  return metadata;
}

}  // namespace

Contents open(const Path& path, const std::string& dataset) {
  // "labels/0/c=1" is a place in an array.
  const std::size_t split = dataset.find('=') == std::string::npos ? dataset.size() : dataset.rfind('/') + 1;
  Array array = find_array(path, dataset.substr(0, split));
  const auto places = AxisChoice(path, dataset.substr(split)).fix({array.axes.begin(), array.axes.end() - 2});
  const std::string inner = array.folder.lexically_relative(path);
  const auto frames = std::make_shared<const Frames>(std::move(array), places);
  const Array& stored = frames->array();
  Header header{{frames->shape(), stored.type, metadata_of(*frames)},
                fmt::format("Zarr {}{}", stored.version, inner == "." ? "" : " /" + inner)};
  require_possible(path, header.info.shape, stored.type);
  const bool is_whole = count_files(*frames, header);
  const auto& voxel = header.info.metadata.voxel_size;
  Contents contents{.cell_width = voxel ? std::optional(voxel->back()) : std::nullopt};
  if (is_whole && stored.steps.empty() && !stored.index && frames->is_in_order()) {
    File(frames->file_at({0, 0, 0})).require(0, frames->chunk_bytes());
    contents.stack = std::make_shared<PlainReader>(std::move(header), frames);
    return contents;
  }
  if (frames->chunk_bytes() > largest_chunk) {
    throw FileError(fmt::format("{} has chunks of {}; save it in chunks of at most {}", path.string(),
                                format_bytes(frames->chunk_bytes()), format_bytes(largest_chunk)));
  }
  contents.stack = read_chunks(std::move(header), frames->chunk(),
                               [frames](Shape corner, std::byte* out) { frames->decode(corner, out); });
  return contents;
}

}  // namespace zarr

Format zarr_format() {
  return {.name = "Zarr",
          .extensions = {".zarr"},
          .open = zarr::open,
          .create = zarr::create,
          .has_datasets = true};
}

}  // namespace tomolith::io
