// Datasets whose samples lie elsewhere: virtual ones, and those in external raw files.
#include <fmt/format.h>
#include <hdf5.h>

#include <algorithm>
#include <cstdlib>

#include "tomolith/core/error.hpp"
#include "tomolith/io/hdf5.hpp"

namespace tomolith::io::hdf5 {
namespace {

constexpr int deepest_nesting = 8;
/// Each takes two file descriptors, of which a process often may have only 1,024.
constexpr std::size_t most_sources = 256;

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

/// Whether a selection with an end lies within a dataset of `extents`.
bool covers(const std::vector<Index>& extents, Id selection) {
  std::array<hsize_t, H5S_MAX_RANK> first{};
  std::array<hsize_t, H5S_MAX_RANK> last{};
  return H5Sget_select_type(selection) != H5S_SEL_HYPERSLABS ||
         H5Sget_select_bounds(selection, first.data(), last.data()) < 0 ||
         std::equal(
             extents.begin(), extents.end(), last.begin(),
             [](Index extent, hsize_t place) { return std::cmp_less(place, extent); });
}

/// How many samples a selection takes from a dataset of `extents`. It may have no end.
Index points_within(const std::vector<Index>& extents, Id selection) {
  std::array<hsize_t, H5S_MAX_RANK> start{};
  std::array<hsize_t, H5S_MAX_RANK> stride{};
  std::array<hsize_t, H5S_MAX_RANK> count{};
  std::array<hsize_t, H5S_MAX_RANK> block{};
  const bool is_all = H5Sget_select_type(selection) == H5S_SEL_ALL;
  if (!is_all &&
      (H5Sis_regular_hyperslab(selection) <= 0 ||
       H5Sget_regular_hyperslab(selection, start.data(), stride.data(), count.data(), block.data()) < 0)) {
    return H5Sget_select_npoints(selection);
  }
  hsize_t points = 1;
  for (std::size_t i = 0; i < extents.size(); ++i) {
    const hsize_t rest = extents[i] - std::min<hsize_t>(start[i], extents[i]);
    points *= is_all || block[i] == H5S_UNLIMITED ? rest
              : count[i] == H5S_UNLIMITED ? rest / stride[i] * block[i] + std::min(rest % stride[i], block[i])
                                          : count[i] * block[i];
  }
  return static_cast<Index>(points);
}

/// The mappings of a virtual dataset, and the datasets that they name.
class Mappings {
 public:
  /// The name of a file, and of a dataset in it.
  using Source = std::pair<std::string, std::string>;

  Mappings(Id dataset, std::string name)
      : dataset_(dataset), name_(std::move(name)), creation_(H5Dget_create_plist(dataset)) {
    if (H5Pget_layout(creation_) == H5D_VIRTUAL) H5Pget_virtual_count(creation_, &count_);
  }

  std::size_t size() const { return count_; }
  Handle to(std::size_t i) const { return Handle(H5Pget_virtual_vspace(creation_, i)); }
  Handle from(std::size_t i) const { return Handle(H5Pget_virtual_srcspace(creation_, i)); }

  /// Where the names are a pattern, each `block` of the mapping has its own source.
  Source source(std::size_t i, Index block = 0) const {
    Source found{mapping_text(H5Pget_virtual_filename, creation_, i),
                 mapping_text(H5Pget_virtual_dsetname, creation_, i)};
    for (std::string* text : {&found.first, &found.second}) {
      for (std::size_t at = 0; (at = text->find('%', at)) != std::string::npos; ++at)
        text->replace(at, 2, text->compare(at, 2, "%b") == 0 ? std::to_string(block) : "%");
    }
    return found;
  }

  bool has(const Source& source) const {
    const Path path = find_source(file_of(dataset_), source.first);
    return !path.empty() && has_link(open_for_reading(path), source.second);
  }

  Handle open(const Source& source) const {
    if (!has(source)) refuse(source, "missing");
    return open_dataset(open_for_reading(find_source(file_of(dataset_), source.first)), source.second);
  }

  [[noreturn]] void refuse(const Source& source, const char* fault) const {
    throw FileError(fmt::format("{} takes samples from {} in {}, which is {}; put that back in its place",
                                place_of(dataset_, name_), source.second, source.first, fault));
  }

 private:
  Id dataset_;
  std::string name_;
  Handle creation_;
  std::size_t count_ = 0;
};

/// The library names a raw file that is missing, but pads a short one with zeros.
void require_raw_files(Id dataset) {
  const Handle creation(H5Dget_create_plist(dataset));
  hsize_t left =
      H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset))) * H5Tget_size(Handle(H5Dget_type(dataset)));
  for (int i = 0; i < H5Pget_external_count(creation); ++i) {
    std::array<char, 4096> name{};
    std::int64_t offset = 0;
    hsize_t bytes = 0;
    H5Pget_external(creation, i, name.size() - 1, name.data(), &offset, &bytes);
    std::array<char, 4096> prefix{};
    H5Pget_efile_prefix(Handle(H5Dget_access_plist(dataset)), prefix.data(), prefix.size() - 1);
    bytes = std::min(bytes, left);
    left -= bytes;
    if (bytes > 0) File(Path(prefix.data()) / name.data()).require(offset, static_cast<Index>(bytes));
  }
}

Index require_sources_at(Id dataset, const std::string& name, int depth) {
  require_filters(dataset, name);
  require_raw_files(dataset);
  const Handle creation(H5Dget_create_plist(dataset));
  if (H5Pget_layout(creation) != H5D_VIRTUAL) return 0;
  if (depth > deepest_nesting) fail_damaged(file_of(dataset), name + " is a source of itself");
  const Mappings mappings(dataset, name);
  std::map<Mappings::Source, std::vector<Index>> checked;
  const auto extents_at = [&](const Mappings::Source& source) {
    const auto [extents, is_new] = checked.try_emplace(source);
    if (is_new) {
      const Handle opened = mappings.open(source);
      require_sources_at(opened, source.second, depth + 1);
      if (is_unwritten(opened)) mappings.refuse(source, "empty");
      extents->second = extents_of(opened);
    }
    return extents->second;
  };
  Index unmapped = H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset)));
  for (std::size_t i = 0; i < mappings.size(); ++i) {
    // A mapping without an end makes the dataset as long as the longest one's sources are.
    const Index points = points_within(extents_of(dataset), mappings.to(i));
    unmapped = std::max<Index>(unmapped - points, 0);
    const bool is_pattern = mappings.source(i) != mappings.source(i, 1);
    const Handle from = mappings.from(i);
    Index block = 0;
    for (Index found = 0; found < points || block == 0; ++block) {
      const Mappings::Source source = mappings.source(i, block);
      const std::vector<Index> extents = extents_at(source);
      const Index held = points_within(extents, from);
      found += held;
      if (held <= 0 || (!is_pattern && found < points) ||
          (H5Sget_select_npoints(from) >= 0 && !covers(extents, from)))
        mappings.refuse(source, "too short");
    }
    // The library ends a pattern at its first gap.
    if (is_pattern && mappings.has(mappings.source(i, block + 1))) mappings.open(mappings.source(i, block));
  }
  return unmapped;
}

/// The frames of a stack of `shape` that `selection` takes. Empty unless it takes each of them whole.
std::vector<Index> whole_frames(Id selection, Shape shape) {
  if (H5Sget_select_type(selection) == H5S_SEL_ALL) return Range{0, shape.z}.indices();
  std::array<hsize_t, 3> start{};
  std::array<hsize_t, 3> stride{};
  std::array<hsize_t, 3> count{};
  std::array<hsize_t, 3> block{};
  if (H5Sget_simple_extent_ndims(selection) != 3 || H5Sis_regular_hyperslab(selection) <= 0 ||
      H5Sget_regular_hyperslab(selection, start.data(), stride.data(), count.data(), block.data()) < 0 ||
      std::cmp_not_equal(count[1] * block[1], shape.y) || std::cmp_not_equal(count[2] * block[2], shape.x) ||
      !covers({shape.z, shape.y, shape.x}, selection) || H5Sget_select_npoints(selection) <= 0) {
    return {};
  }
  std::vector<Index> frames(count[0] * block[0]);
  for (hsize_t i = 0; i < frames.size(); ++i)
    frames[i] = static_cast<Index>(start[0] + i / block[0] * stride[0] + i % block[0]);
  return frames;
}

}  // namespace

Index require_sources(Id dataset, const std::string& name) { return require_sources_at(dataset, name, 0); }

SharedReader read_sources(Id dataset, const Header& header) {
  const Mappings mappings(dataset, header.description);
  const Shape shape = header.info.shape;
  Header joined{{{0, shape.y, shape.x}, header.info.type}};
  Header whole = header;
  std::vector<SharedReader> parts;
  std::map<Mappings::Source, Range> places;  // Of each source's frames, among those of all.
  std::vector<Index> frames(shape.z, -1);
  for (std::size_t i = 0; i < mappings.size(); ++i) {
    const Mappings::Source source = mappings.source(i);
    const std::vector<Index> to = whole_frames(mappings.to(i), shape);
    if (to.empty()) return nullptr;
    const auto [place, is_new] = places.try_emplace(source);
    if (is_new) {
      const Handle opened = mappings.open(source);
      if (!is_stack(opened) || places.size() > most_sources) return nullptr;
      const SharedReader& part =
          parts.emplace_back(read_dataset(opened, describe_dataset(opened, source.second)));
      const StackInfo& info = part->info();
      if (info.type != header.info.type || info.shape.y != shape.y || info.shape.x != shape.x) return nullptr;
      for (const std::string& note : part->notes()) whole.notes.push_back(source.first + ": " + note);
      place->second = {joined.info.shape.z, joined.info.shape.z + info.shape.z};
      joined.info.shape.z = place->second.end;
    }
    const std::vector<Index> from = whole_frames(mappings.from(i), {place->second.size(), shape.y, shape.x});
    if (from.size() != to.size()) return nullptr;
    for (std::size_t k = 0; k < to.size(); ++k) frames[to[k]] = place->second.begin + from[k];
  }
  if (std::ranges::count(frames, -1) > 0) return nullptr;
  return take_frames(concatenate(std::move(parts), std::move(joined)), std::move(frames), std::move(whole));
}

bool has_filtered_source(Id dataset) {
  const Mappings mappings(dataset, "a virtual dataset");
  for (std::size_t i = 0; i < mappings.size(); ++i) {
    const Mappings::Source source = mappings.source(i);
    const Handle opened = mappings.open(source);
    if (H5Pget_nfilters(Handle(H5Dget_create_plist(opened))) > 0 || has_filtered_source(opened)) return true;
  }
  return false;
}

}  // namespace tomolith::io::hdf5
