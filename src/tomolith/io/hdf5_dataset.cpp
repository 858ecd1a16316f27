// One dataset as a stack. The library admits one thread at a time, so it is asked only where the samples lie,
// or for a chunk as it is stored, wherever that will do.
#include <fcntl.h>
#include <fmt/format.h>
#include <hdf5.h>

#include <atomic>
#include <numeric>

#include "tomolith/core/error.hpp"
#include "tomolith/io/chunks.hpp"
#include "tomolith/io/hdf5.hpp"
#include "tomolith/io/samples.hpp"

namespace tomolith::io::hdf5 {
namespace {

/// HDF5 1.10 walks the whole index to find one chunk. Beyond this count that costs more than the lock does.
constexpr Index most_chunks = 8192;

using Extents = std::vector<hsize_t>;

/// The axes of a dataset that are those of its stack. The stack has length 1 along those that it lacks.
class Axes {
 public:
  explicit Axes(const std::vector<Index>& extents) : rank_(extents.size()), used_(rank_) {
    std::iota(used_.begin(), used_.end(), 0);
    for (std::size_t axis = 0; axis < rank_ && used_.size() > 3; ++axis) {
      if (extents[axis] == 1) std::erase(used_, axis);
    }
  }

  bool make_a_stack() const { return !used_.empty() && used_.size() <= 3; }

  template <class List>
  Shape shape_of(const List& extents) const {
    std::array<Index, 3> three{1, 1, 1};
    for (std::size_t i = 0; i < used_.size(); ++i) three[3 - used_.size() + i] = extents[used_[i]];
    return {three[0], three[1], three[2]};
  }

  /// The reverse, with `elsewhere` on the other axes.
  Extents spread(Shape shape, hsize_t elsewhere) const {
    const std::array three{shape.z, shape.y, shape.x};
    Extents extents(rank_, elsewhere);
    for (std::size_t i = 0; i < used_.size(); ++i) extents[used_[i]] = three[3 - used_.size() + i];
    return extents;
  }

 private:
  std::size_t rank_;
  std::vector<std::size_t> used_;
};

Extents chunk_extents(Id dataset) {
  Extents extents(extents_of(dataset).size(), 1);
  H5Pget_chunk(Handle(H5Dget_create_plist(dataset)), std::ssize(extents), extents.data());
  return extents;
}

Index written_chunks(Id dataset) {
  hsize_t count = 0;
  if (H5Dget_num_chunks(dataset, Handle(H5Dget_space(dataset)), &count) < 0) {
    const std::string reason = last_error();
    fail_damaged(file_of(dataset), reason);
  }
  return static_cast<Index>(count);
}

hsize_t size_of_file(Id file) {
  hsize_t bytes = 0;
  H5Fget_filesize(file, &bytes);
  return bytes;
}

/// Unusual types, such as float16 or 24-bit integers, get the next one that holds them.
DataType sample_type(Id dataset) {
  const Handle stored(H5Dget_type(dataset));
  const char kind = H5Tget_class(stored) == H5T_FLOAT ? 'f' : H5Tget_sign(stored) == H5T_SGN_NONE ? 'u' : 'i';
  return *type_of(kind, std::clamp<Index>(std::bit_ceil(H5Tget_size(stored)), kind == 'f' ? 4 : 1, 8));
}

/// A chunk as it is in the file.
struct Stored {
  haddr_t address = HADDR_UNDEF;
  hsize_t bytes = 0;
  unsigned skipped = 0;  ///< A bit for each filter that was not applied.
  std::unique_ptr<std::byte[]> data;
};

/// A dataset, and the ways to its samples.
struct Dataset {
  Dataset(const Handle& its_handle, const Header& header)
      : handle(its_handle),
        creation(H5Dget_create_plist(handle)),
        layout(H5Pget_layout(creation)),
        axes(extents_of(handle)),
        shape(header.info.shape),
        chunk(layout == H5D_CHUNKED ? axes.shape_of(chunk_extents(handle)) : shape),
        type(header.info.type),
        description(header.description) {
    const Handle stored(H5Dget_type(handle));
    const Handle usual(H5Tcopy(native_type(type)));
    big_endian = H5Tget_order(stored) == H5T_ORDER_BE;
    if (big_endian) H5Tset_order(usual, H5T_ORDER_BE);
    is_usual = H5Tequal(stored, usual) > 0 &&
               (layout != H5D_CHUNKED || axes.spread(chunk, 1) == chunk_extents(handle));
  }

  [[noreturn]] void fail(Shape corner, Shape size, std::string_view reason) const {
    const Lock lock;
    fail_damaged(
        file_of(handle),
        fmt::format("frames {} of {} cannot be read ({})",
                    to_string(Range{corner.z, std::min(corner.z + size.z, shape.z)}), description, reason));
  }

  /// Has the library fill a block of `size`, as far as that lies within the dataset.
  void read(Shape corner, Shape size, std::byte* out) const {
    const Extents held =
        axes.spread({std::min(size.z, shape.z - corner.z), std::min(size.y, shape.y - corner.y),
                     std::min(size.x, shape.x - corner.x)},
                    1);
    const Lock lock;
    const Handle stored(H5Dget_space(handle));
    const Handle memory(H5Screate_simple(std::ssize(held), axes.spread(size, 1).data(), nullptr));
    const auto select = [&](Id space, Shape start) {
      return H5Sselect_hyperslab(space, H5S_SELECT_SET, axes.spread(start, 0).data(), nullptr, held.data(),
                                 nullptr) >= 0;
    };
    if (!select(stored, corner) || !select(memory, {0, 0, 0}) ||
        H5Dread(handle, native_type(type), memory, stored, H5P_DEFAULT, out) < 0) {
      fail(corner, size, last_error());
    }
  }

  /// Sets `file`, if the library can say where in it the samples lie.
  void open_directly() {
    if (!is_usual || H5Pget_driver(Handle(H5Fget_access_plist(holder))) != H5FD_SEC2) return;
    if (layout == H5D_CHUNKED ? !has_known_chunks()
                              : layout != H5D_CONTIGUOUS || H5Pget_external_count(creation) != 0 ||
                                    H5Dget_offset(handle) == HADDR_UNDEF) {
      return;
    }
    void* descriptor = nullptr;
    if (H5Fget_vfd_handle(holder, H5P_DEFAULT, &descriptor) < 0) return;
    if (const int copy = fcntl(*static_cast<int*>(descriptor), F_DUPFD_CLOEXEC, 0); copy >= 0)
      file = std::make_shared<const File>(copy, file_of(handle));
  }

  bool has_known_chunks() const {
    // Releases differ in the addresses that they report after a user block, and for a later axis that can
    // grow.
    hsize_t user_block = 0;
    H5Pget_userblock(Handle(H5Fget_create_plist(holder)), &user_block);
    std::array<hsize_t, H5S_MAX_RANK> extents{};
    std::array<hsize_t, H5S_MAX_RANK> limits{};
    H5Sget_simple_extent_dims(Handle(H5Dget_space(handle)), extents.data(), limits.data());
    const Index count = chunk_counts(shape, chunk).size();
    return user_block == 0 && std::equal(extents.begin() + 1, extents.end(), limits.begin() + 1) &&
           count <= most_chunks && written_chunks(handle) == count;
  }

  /// Where a chunk lies in `file`.
  Stored locate(Shape corner) const {
    const Lock lock;
    Stored stored;
    H5Dget_chunk_info_by_coord(handle, axes.spread(corner, 0).data(), &stored.skipped, &stored.address,
                               &stored.bytes);
    if (stored.address == HADDR_UNDEF) fail(corner, chunk, "a chunk is not in its index");
    file->require(static_cast<Index>(stored.address), static_cast<Index>(stored.bytes));
    return stored;
  }

  /// A chunk's bytes, or none if the library does not have them.
  Stored fetch(Shape corner) const {
    Stored stored = file ? locate(corner) : Stored();
    if (file) {
      stored.data = scratch(static_cast<Index>(stored.bytes));
      file->read(static_cast<Index>(stored.address), static_cast<Index>(stored.bytes), stored.data.get());
      return stored;
    }
    const Extents start = axes.spread(corner, 0);
    const Lock lock;
    if (H5Dget_chunk_storage_size(handle, start.data(), &stored.bytes) < 0 || stored.bytes == 0) return {};
    if (stored.bytes > file_bytes) fail(corner, chunk, "a chunk is larger than the file");
    stored.data = scratch(static_cast<Index>(stored.bytes));
#if H5_VERSION_GE(2, 0, 0)
    std::size_t room = stored.bytes;
    const herr_t status =
        H5Dread_chunk2(handle, H5P_DEFAULT, start.data(), &stored.skipped, stored.data.get(), &room);
#else
    const herr_t status =
        H5Dread_chunk(handle, H5P_DEFAULT, start.data(), &stored.skipped, stored.data.get());
#endif
    if (status < 0) fail(corner, chunk, last_error());
    return stored;
  }

  void decode(Shape corner, std::span<const decoders::Decoder> filters, std::byte* out) const {
    const Stored stored = fetch(corner);
    // The library knows the fill value of a chunk that was never written, and what is wrong with any other.
    if (!stored.data) return read(corner, chunk, out);
    std::vector<decoders::Decoder> steps;
    for (std::size_t i = filters.size(); i-- > 0;) {
      if ((stored.skipped >> i & 1) == 0) steps.push_back(filters[i]);
    }
    try {
      decoders::decode(steps, decoders::In(stored.data.get(), stored.bytes),
                       decoders::Out(out, chunk.size() * size_of(type)));
    } catch (const decoders::Undecodable& error) {
      fail(corner, chunk, error.what());
    }
    if (big_endian) swap_bytes(out, chunk.size(), type);
  }

  Handle handle;
  Handle creation;
  /// After an external link, this is another file than the one that was opened.
  Handle holder{H5Iget_file_id(handle)};
  hsize_t file_bytes = size_of_file(holder);
  H5D_layout_t layout;
  Axes axes;
  Shape shape;
  Shape chunk;  ///< All of a dataset that has no chunks.
  DataType type;
  std::string description;
  bool big_endian = false;
  bool is_usual = false;  ///< Its blocks hold samples of `type`, but for their byte order.
  std::shared_ptr<const File> file;
};

SharedReader read_filtered(Dataset dataset, Header header) {
  // Threads then read at once too. That is worth a walk through the index for each chunk if those are large,
  // and a second descriptor unless the file is one image of thousands.
  constexpr Index bytes_per_step = 64;
  const Index count = chunk_counts(dataset.shape, dataset.chunk).size();
  if (dataset.shape.z > 1 && dataset.chunk.size() * size_of(dataset.type) >= bytes_per_step * count)
    dataset.open_directly();
  const std::vector<decoders::Decoder> filters = require_filters(dataset.handle, dataset.description);
  unsigned unfiltered_edges = 0;
  H5Pget_chunk_opts(dataset.creation, &unfiltered_edges);
  const bool is_ours = dataset.is_usual && unfiltered_edges == 0 &&
                       std::ranges::all_of(filters, [](const auto& filter) { return filter != nullptr; });
  return read_chunks(std::move(header), dataset.chunk, [=](Shape corner, std::byte* out) {
    is_ours ? dataset.decode(corner, filters, out) : dataset.read(corner, dataset.chunk, out);
  });
}

/// For samples without filters.
class DatasetReader final : public FrameReader {
 public:
  DatasetReader(Dataset dataset, Header header)
      : FrameReader(std::move(header)), dataset_(std::move(dataset)) {
    dataset_.open_directly();
    if (!dataset_.file) return;
    offsets_ = std::vector<std::atomic<Index>>(counts_.size());
    if (dataset_.layout == H5D_CHUNKED) return;
    offsets_[0] = static_cast<Index>(H5Dget_offset(dataset_.handle));
    dataset_.file->require(offsets_[0], bytes_of(info()));
  }

 private:
  /// Chunks are looked up on first use, so that opening stays quick.
  Index offset_of(Index block) const {
    if (const Index known = offsets_[block]; known != 0) return known;
    return offsets_[block] =
               static_cast<Index>(dataset_.locate(corner_of(block, counts_, dataset_.chunk)).address);
  }

  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    if (!dataset_.file) {
      each_run(frames, [&](Index position, Range run) {
        dataset_.read({run.begin, rows.begin, columns.begin}, {run.size(), rows.size(), columns.size()},
                      out + position * region_bytes(rows, columns));
      });
      return;
    }
    const Shape chunk = dataset_.chunk;
    const Tiling tiling{chunk.y, chunk.x, counts_.x, size_of(info().type)};
    for (const Index frame : frames) {
      tiling.each_piece(rows, columns, out, [&](Index block, const Piece& piece) {
        piece.read(*dataset_.file, offset_of(frame / chunk.z * counts_.frame_size() + block) +
                                       frame % chunk.z * tiling.block_bytes());
      });
      if (dataset_.big_endian) swap_bytes(out, rows.size() * columns.size(), info().type);
      out += region_bytes(rows, columns);
    }
  }

  Dataset dataset_;
  Shape counts_ = chunk_counts(dataset_.shape, dataset_.chunk);
  mutable std::vector<std::atomic<Index>> offsets_;
};

}  // namespace

bool is_stack(Id dataset) { return is_numeric(dataset) && Axes(extents_of(dataset)).make_a_stack(); }

bool is_unwritten(Id dataset) {
  const Handle creation(H5Dget_create_plist(dataset));
  return H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset))) == 0 ||
         (H5Pget_layout(creation) != H5D_VIRTUAL && H5Pget_external_count(creation) == 0 &&
          H5Dget_storage_size(dataset) == 0);
}

Header describe_dataset(const Handle& dataset, const std::string& name) {
  const std::vector<Index> extents = extents_of(dataset);
  if (!is_stack(dataset)) {
    throw FileError(fmt::format(
        "{} {}; choose an array of numbers on up to three axes with --dataset", place_of(dataset, name),
        is_numeric(dataset) ? fmt::format("is {}-D", extents.size()) : "holds no numbers"));
  }
  const Axes axes(extents);
  Header header{{axes.shape_of(extents), sample_type(dataset)}, "HDF5 " + name};
  const Shape shape = header.info.shape;
  require_possible(file_of(dataset), shape, header.info.type);
  if (is_unwritten(dataset)) {
    throw FileError(fmt::format("{} promises {} samples, but none were written; check what wrote it",
                                place_of(dataset, name), to_string(shape)));
  }
  const Path file = file_of(dataset);
  note_holes(file, require_sources(dataset, name), shape.size(), "samples of " + name + " have no source",
             header);
  if (H5Pget_layout(Handle(H5Dget_create_plist(dataset))) == H5D_CHUNKED) {
    const Shape chunk = axes.shape_of(chunk_extents(dataset));
    require_possible(file, chunk, header.info.type);
    require_backed(file, static_cast<Index>(H5Dget_storage_size(dataset)),
                   chunk.size() * size_of(header.info.type));
    const Index count = chunk_counts(shape, chunk).size();
    note_holes(file, count - written_chunks(dataset), count, "chunks of " + name + " were never written",
               header);
  }
  return header;
}

SharedReader read_dataset(const Handle& handle, Header header) {
  Dataset dataset(handle, header);
  if (dataset.layout == H5D_CHUNKED && H5Pget_nfilters(dataset.creation) > 0)
    return read_filtered(std::move(dataset), std::move(header));
  if (dataset.layout == H5D_VIRTUAL) {
    if (SharedReader sources = read_sources(handle, header)) return sources;
    if (const Shape frame{1, dataset.shape.y, dataset.shape.x}; has_filtered_source(handle)) {
      return read_chunks(std::move(header), frame,
                         [=](Shape corner, std::byte* out) { dataset.read(corner, frame, out); });
    }
  }
  return std::make_shared<DatasetReader>(std::move(dataset), std::move(header));
}

}  // namespace tomolith::io::hdf5
