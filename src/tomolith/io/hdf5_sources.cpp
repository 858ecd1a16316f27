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
/// Each takes a few file descriptors, of which a process often may have only 1,024.
constexpr std::size_t most_sources = 80;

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

  /// Nothing for a pattern, which stands for as many sources as there are.
  std::optional<Source> source(std::size_t i) const {
    Source found{mapping_text(H5Pget_virtual_filename, creation_, i),
                 mapping_text(H5Pget_virtual_dsetname, creation_, i)};
    for (std::string* text : {&found.first, &found.second}) {
      for (std::size_t at = 0; (at = text->find('%', at)) != std::string::npos; text->erase(at++, 1)) {
        if (text->compare(at, 2, "%b") == 0) return {};
      }
    }
    return found;
  }

  Handle open(const Source& source) const {
    const Path path = find_source(file_of(dataset_), source.first);
    if (path.empty()) refuse(source, "missing");
    const Handle holder = open_for_reading(path);
    if (!has_link(holder, source.second)) refuse(source, "missing");
    return open_dataset(holder, source.second);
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
  Index unmapped = H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset)));
  for (std::size_t i = 0; i < mappings.size(); ++i) {
    // A mapping without an end has no count, and makes the dataset as long as its sources are.
    const Index points = H5Sget_select_npoints(mappings.to(i));
    unmapped = points < 0 ? 0 : std::max<Index>(unmapped - points, 0);
    const std::optional<Mappings::Source> source = mappings.source(i);
    if (!source) continue;
    const auto [extents, is_new] = checked.try_emplace(*source);
    if (is_new) {
      const Handle opened = mappings.open(*source);
      require_sources_at(opened, source->second, depth + 1);
      extents->second = extents_of(opened);
      if (points > 0 && is_unwritten(opened)) mappings.refuse(*source, "empty");
    }
    if (points > 0 && !covers(extents->second, mappings.from(i), points))
      mappings.refuse(*source, "too short");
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
      !covers({shape.z, shape.y, shape.x}, selection, 0) || H5Sget_select_npoints(selection) <= 0) {
    return {};
  }
  std::vector<Index> frames;
  for (hsize_t i = 0; i < count[0] * block[0]; ++i)
    frames.push_back(static_cast<Index>(start[0] + i / block[0] * stride[0] + i % block[0]));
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
    const std::optional<Mappings::Source> source = mappings.source(i);
    const std::vector<Index> to = whole_frames(mappings.to(i), shape);
    if (!source || to.empty()) return nullptr;
    const auto [place, is_new] = places.try_emplace(*source);
    if (is_new) {
      const Handle opened = mappings.open(*source);
      if (!is_stack(opened) || places.size() > most_sources) return nullptr;
      const SharedReader& part =
          parts.emplace_back(read_dataset(opened, describe_dataset(opened, source->second)));
      const StackInfo& info = part->info();
      if (info.type != header.info.type || info.shape.y != shape.y || info.shape.x != shape.x) return nullptr;
      for (const std::string& note : part->notes()) whole.notes.push_back(source->first + ": " + note);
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
    const std::optional<Mappings::Source> source = mappings.source(i);
    if (!source) continue;
    const Handle opened = mappings.open(*source);
    if (H5Pget_nfilters(Handle(H5Dget_create_plist(opened))) > 0 || has_filtered_source(opened)) return true;
  }
  return false;
}

}  // namespace tomolith::io::hdf5
