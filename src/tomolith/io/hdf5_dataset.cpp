// One dataset as a stack. The library admits one thread at a time, so it is asked only where the samples lie,
// wherever they are stored plainly.
#include <fcntl.h>
#include <fmt/format.h>
#include <hdf5.h>

#include <atomic>
#include <cstdlib>

#include "tomolith/core/error.hpp"
#include "tomolith/io/hdf5.hpp"
#include "tomolith/io/samples.hpp"

namespace tomolith::io::hdf5 {
namespace {

/// HDF5 1.10 walks the whole index to find one chunk. Beyond this count that costs more than the lock does.
constexpr Index most_chunks = 8192;
constexpr int deepest_nesting = 8;

std::string place_of(Id dataset, const std::string& name) {
  return fmt::format("{} in {}", name, file_of(dataset).string());
}

/// A stack of one, for an image.
template <class Extents>
Shape shape_of(const Extents& extents, int rank) {
  return {rank == 3 ? static_cast<Index>(extents[0]) : 1, static_cast<Index>(extents[rank - 2]),
          static_cast<Index>(extents[rank - 1])};
}

Shape chunk_shape(Id creation) {
  std::array<hsize_t, 3> extents{};
  const int rank = H5Pget_chunk(creation, 3, extents.data());
  return rank == 2 || rank == 3 ? shape_of(extents, rank) : Shape{1, 1, 1};
}

Shape chunk_counts(Shape shape, Shape chunk) {
  return {divide_up(shape.z, chunk.z), divide_up(shape.y, chunk.y), divide_up(shape.x, chunk.x)};
}

Index written_chunks(Id dataset) {
  hsize_t count = 0;
  if (H5Dget_num_chunks(dataset, Handle(H5Dget_space(dataset)), &count) < 0) {
    const std::string reason = last_error();
    fail_damaged(file_of(dataset), reason);
  }
  return static_cast<Index>(count);
}

/// Unusual types, such as float16 or 24-bit integers, get the next one that holds them.
DataType sample_type(Id dataset) {
  const Handle stored(H5Dget_type(dataset));
  const char kind = H5Tget_class(stored) == H5T_FLOAT ? 'f' : H5Tget_sign(stored) == H5T_SGN_NONE ? 'u' : 'i';
  return *type_of(kind, std::clamp<Index>(std::bit_ceil(H5Tget_size(stored)), kind == 'f' ? 4 : 1, 8));
}

void require_filters(Id dataset, Id creation, const std::string& name) {
  for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
    std::array<char, 64> title{};
    const H5Z_filter_t filter =
        H5Pget_filter2(creation, i, nullptr, nullptr, nullptr, title.size() - 1, title.data(), nullptr);
    if (H5Zfilter_avail(filter) > 0) continue;
    const std::string_view text = title.data();
    throw FileError(fmt::format(
        "{} needs HDF5 filter {} ({}), which is not installed; point HDF5_PLUGIN_PATH at its plug-in",
        place_of(dataset, name), filter, text.empty() ? "unnamed" : text.substr(0, text.find(';'))));
  }
}

/// Where the library will find the source `name` of a virtual dataset in `holder`. Empty if nowhere.
Path find_source(const Path& holder, const Path& name) {
  if (name == ".") return holder;
  const Path relative = name.is_absolute() ? name.filename() : name;
  const char* prefix = std::getenv("HDF5_VDS_PREFIX");
  for (const Path& path : {name.is_absolute() ? name : Path(), prefix != nullptr ? prefix / relative : Path(),
                           holder.parent_path() / relative, relative}) {
    if (std::error_code ignored; std::filesystem::exists(path, ignored)) return path;
  }
  return {};
}

std::string mapping_text(ssize_t (*get)(hid_t, std::size_t, char*, std::size_t), Id creation,
                         std::size_t mapping) {
  std::string text(std::max<Index>(get(creation, mapping, nullptr, 0), 0), '\0');
  get(creation, mapping, text.data(), text.size() + 1);
  return text;
}

bool covers(const std::vector<Index>& extents, Id selection, Index points) {
  std::array<hsize_t, H5S_MAX_RANK> first{};
  std::array<hsize_t, H5S_MAX_RANK> last{};
  const bool bounded = H5Sget_select_type(selection) == H5S_SEL_HYPERSLABS &&
                       H5Sget_select_bounds(selection, first.data(), last.data()) >= 0;
  double held = 1;
  for (std::size_t i = 0; i < extents.size(); ++i) {
    if (bounded && std::cmp_greater_equal(last[i], extents[i])) return false;
    held *= static_cast<double>(extents[i]);
  }
  return held >= static_cast<double>(points);
}

/// The library reads a missing source of a virtual dataset as zeros, so each is looked for here.
/// Returns how many samples have no source at all.
Index require_sources(Id dataset, const std::string& name, int depth = 0) {
  const Handle creation(H5Dget_create_plist(dataset));
  require_filters(dataset, creation, name);
  if (H5Pget_layout(creation) != H5D_VIRTUAL) return 0;
  if (depth > deepest_nesting) fail_damaged(file_of(dataset), name + " is a source of itself");
  std::size_t mappings = 0;
  H5Pget_virtual_count(creation, &mappings);
  std::map<std::pair<std::string, std::string>, std::vector<Index>> checked;
  Index unmapped = H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset)));
  for (std::size_t i = 0; i < mappings; ++i) {
    const std::string file = mapping_text(H5Pget_virtual_filename, creation, i);
    const std::string inner = mapping_text(H5Pget_virtual_dsetname, creation, i);
    // A mapping without an end has no count, and makes the dataset as long as its sources are.
    const Index points = H5Sget_select_npoints(Handle(H5Pget_virtual_vspace(creation, i)));
    unmapped = points < 0 ? 0 : std::max<Index>(unmapped - points, 0);
    if ((file + inner).find("%b") != std::string::npos) continue;
    const auto refuse = [&](const char* fault) {
      throw FileError(fmt::format("{} takes samples from {} in {}, which is {}; put that back in its place",
                                  place_of(dataset, name), inner, file, fault));
    };
    const auto [source, is_new] = checked.try_emplace({file, inner});
    if (is_new) {
      const Path path = find_source(file_of(dataset), file);
      if (path.empty()) refuse("missing");
      const Handle holder = open_for_reading(path);
      if (!has_link(holder, inner)) refuse("missing");
      const Handle opened = open_dataset(holder, inner);
      require_sources(opened, inner, depth + 1);
      source->second = extents_of(opened);
    }
    if (points > 0 && !covers(source->second, Handle(H5Pget_virtual_srcspace(creation, i)), points))
      refuse("too short");
  }
  return unmapped;
}

class DatasetReader final : public FrameReader {
 public:
  DatasetReader(const Handle& dataset, Header header)
      : FrameReader(std::move(header)),
        dataset_(dataset),
        rank_(std::ssize(extents_of(dataset))),
        block_(info().shape) {
    // After an external link, this is another file than the one that was opened.
    const Handle holder(H5Iget_file_id(dataset));
    const Handle creation(H5Dget_create_plist(dataset));
    if (!has_plain_type() || H5Pget_driver(Handle(H5Fget_access_plist(holder))) != H5FD_SEC2) return;
    const H5D_layout_t layout = H5Pget_layout(creation);
    const haddr_t start = layout == H5D_CONTIGUOUS && H5Pget_external_count(creation) == 0
                              ? H5Dget_offset(dataset)
                              : HADDR_UNDEF;
    if (layout == H5D_CHUNKED ? !has_plain_chunks(holder, creation) : start == HADDR_UNDEF) return;
    void* descriptor = nullptr;
    if (H5Fget_vfd_handle(holder, H5P_DEFAULT, &descriptor) < 0) return;
    const int copy = fcntl(*static_cast<int*>(descriptor), F_DUPFD_CLOEXEC, 0);
    if (copy < 0) return;
    file_.emplace(copy, file_of(dataset));
    if (layout == H5D_CHUNKED) block_ = chunk_shape(creation);
    offsets_ = std::vector<std::atomic<Index>>(chunk_counts(info().shape, block_).size());
    if (layout == H5D_CHUNKED) return;
    offsets_[0] = static_cast<Index>(start);
    file_->require(offsets_[0], bytes_of(info()));
  }

 private:
  bool has_plain_type() {
    const Handle stored(H5Dget_type(dataset_));
    const Handle usual(H5Tcopy(native_type(info().type)));
    big_endian_ = H5Tget_order(stored) == H5T_ORDER_BE;
    if (big_endian_) H5Tset_order(usual, H5T_ORDER_BE);
    return H5Tequal(stored, usual) > 0;
  }

  bool has_plain_chunks(Id holder, Id creation) const {
    // Releases differ in the addresses that they report after a user block, and for a later axis that can
    // grow.
    hsize_t user_block = 0;
    H5Pget_userblock(Handle(H5Fget_create_plist(holder)), &user_block);
    std::array<hsize_t, 3> extents{};
    std::array<hsize_t, 3> limits{};
    H5Sget_simple_extent_dims(Handle(H5Dget_space(dataset_)), extents.data(), limits.data());
    const Index count = chunk_counts(info().shape, chunk_shape(creation)).size();
    return H5Pget_nfilters(creation) == 0 && user_block == 0 && extents[1] == limits[1] &&
           extents[2] == limits[2] && count <= most_chunks && written_chunks(dataset_) == count;
  }

  /// Chunks are looked up on first use, so that opening stays quick.
  Index offset_of(Index block) const {
    if (const Index known = offsets_[block]; known != 0) return known;
    const Shape counts = chunk_counts(info().shape, block_);
    const std::array<hsize_t, 3> corner{static_cast<hsize_t>(block / counts.frame_size() * block_.z),
                                        static_cast<hsize_t>(block / counts.x % counts.y * block_.y),
                                        static_cast<hsize_t>(block % counts.x * block_.x)};
    const Lock lock;
    unsigned skipped_filters = 0;
    haddr_t address = HADDR_UNDEF;
    hsize_t bytes = 0;
    H5Dget_chunk_info_by_coord(dataset_, &corner[3 - rank_], &skipped_filters, &address, &bytes);
    if (address == HADDR_UNDEF)
      fail_damaged(file_->name(), fmt::format("chunk {} is not in its index", block));
    file_->require(static_cast<Index>(address), block_.size() * size_of(info().type));
    return offsets_[block] = static_cast<Index>(address);
  }

  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    if (!file_) {
      each_run(frames, [&](Index position, Range run) {
        read_through_library(run, rows, columns, out + position * region_bytes(rows, columns));
      });
      return;
    }
    const Shape counts = chunk_counts(info().shape, block_);
    const Tiling tiling{block_.y, block_.x, counts.x, size_of(info().type)};
    for (const Index frame : frames) {
      tiling.each_piece(rows, columns, out, [&](Index block, const Piece& piece) {
        piece.read(*file_, offset_of(frame / block_.z * counts.frame_size() + block) +
                               frame % block_.z * tiling.block_bytes());
      });
      if (big_endian_) swap_bytes(out, rows.size() * columns.size(), info().type);
      out += region_bytes(rows, columns);
    }
  }

  void read_through_library(Range frames, Range rows, Range columns, std::byte* out) const {
    const auto triple = [](hsize_t z, hsize_t y, hsize_t x) { return std::array{z, y, x}; };
    const auto corner = triple(frames.begin, rows.begin, columns.begin);
    const auto extents = triple(frames.size(), rows.size(), columns.size());
    const Lock lock;
    const Handle stored(H5Dget_space(dataset_));
    const Handle memory(H5Screate_simple(rank_, &extents[3 - rank_], nullptr));
    if (H5Sselect_hyperslab(stored, H5S_SELECT_SET, &corner[3 - rank_], nullptr, &extents[3 - rank_],
                            nullptr) < 0 ||
        H5Dread(dataset_, native_type(info().type), memory, stored, H5P_DEFAULT, out) < 0) {
      const std::string reason = last_error();
      fail_damaged(file_of(dataset_), fmt::format("frames {} of {} cannot be read ({})", to_string(frames),
                                                  description(), reason));
    }
  }

  Handle dataset_;
  int rank_;
  bool big_endian_ = false;
  Shape block_;               ///< A chunk, or all of a contiguous dataset.
  std::optional<File> file_;  ///< Set if the samples are stored plainly.
  mutable std::vector<std::atomic<Index>> offsets_;
};

}  // namespace

bool is_unwritten(Id dataset) {
  const Handle creation(H5Dget_create_plist(dataset));
  return H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset))) == 0 ||
         (H5Pget_layout(creation) != H5D_VIRTUAL && H5Pget_external_count(creation) == 0 &&
          H5Dget_storage_size(dataset) == 0);
}

Header describe_dataset(const Handle& dataset, const std::string& name) {
  const std::vector<Index> extents = extents_of(dataset);
  if (!is_numeric(dataset) || (extents.size() != 2 && extents.size() != 3)) {
    throw FileError(
        fmt::format("{} {}; choose a 2-D or 3-D array of numbers with --dataset", place_of(dataset, name),
                    is_numeric(dataset) ? fmt::format("is {}-D", extents.size()) : "holds no numbers"));
  }
  Header header{{shape_of(extents, std::ssize(extents)), sample_type(dataset)}, "HDF5 " + name};
  const Shape shape = header.info.shape;
  require_possible(file_of(dataset), shape, header.info.type);
  if (is_unwritten(dataset)) {
    throw FileError(fmt::format("{} promises {} samples, but none were written; check what wrote it",
                                place_of(dataset, name), to_string(shape)));
  }
  const auto note_holes = [&](Index missing, Index count, const char* parts, const char* fault) {
    if (missing <= 0) return;
    const std::string holes = fmt::format("{} of the {} {} of {} {}", missing, count, parts, name, fault);
    // Nobody should allocate by a shape that next to nothing backs.
    if (count - missing < count / 1000) fail_damaged(file_of(dataset), holes);
    header.notes.push_back(holes + ", and read as its fill value");
  };
  note_holes(require_sources(dataset, name), shape.size(), "samples", "have no source");
  if (const Handle creation(H5Dget_create_plist(dataset)); H5Pget_layout(creation) == H5D_CHUNKED) {
    const Index count = chunk_counts(shape, chunk_shape(creation)).size();
    note_holes(count - written_chunks(dataset), count, "chunks", "were never written");
  }
  return header;
}

SharedReader read_dataset(const Handle& dataset, Header header) {
  return std::make_shared<DatasetReader>(dataset, std::move(header));
}

}  // namespace tomolith::io::hdf5
