#include "tomolith/io/hdf5.hpp"

#include <fmt/format.h>
#include <hdf5.h>

#include <algorithm>
#include <cstring>

#include "tomolith/core/error.hpp"
#include "tomolith/io/confinement.hpp"

namespace tomolith::io {
namespace hdf5 {
namespace {

static_assert(std::is_same_v<Id, hid_t>);

/// More values than any list of angles has.
constexpr Index longest_list = Index{1} << 24;

std::recursive_mutex& library_mutex() {
  static std::recursive_mutex mutex;
  // The library's clean-up at exit crashes on a file that a full disk kept it from closing.
  [[maybe_unused]] static const herr_t once = H5dont_atexit();
  return mutex;
}

/// "/entry/data in other.h5" for an external link, the path for a soft one, and nothing for a hard one.
std::string link_target(Id file, const std::string& name) {
  H5L_info_t link{};
  if (H5Lget_info(file, name.c_str(), &link, H5P_DEFAULT) < 0 || link.type == H5L_TYPE_HARD) return "";
  std::vector<char> value(link.u.val_size + 1);
  H5Lget_val(file, name.c_str(), value.data(), link.u.val_size, H5P_DEFAULT);
  const char* other_file = nullptr;
  const char* object = nullptr;
  if (link.type == H5L_TYPE_EXTERNAL &&
      H5Lunpack_elink_val(value.data(), link.u.val_size, nullptr, &other_file, &object) >= 0) {
    return fmt::format("{} in {}", object, other_file);
  }
  return value.data();
}

bool is_external_link(Id file, const std::string& name) {
  H5L_info_t link{};
  return H5Lget_info(file, name.c_str(), &link, H5P_DEFAULT) >= 0 && link.type == H5L_TYPE_EXTERNAL;
}

bool lies_elsewhere(Id dataset) {
  const Handle creation(H5Dget_create_plist(dataset));
  return H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) != 0;
}

Index count_of(const Handle& space) {
  const Index count = H5Sget_simple_extent_npoints(space);
  return count > 0 && count <= longest_list ? count : 0;
}

/// The strings of an attribute or a dataset, which `read(buffer)` gives in their own `type`.
std::vector<std::string> texts_of(const Handle& type, const Handle& space,
                                  const std::function<herr_t(void*)>& read) {
  if (!type.valid() || H5Tget_class(type) != H5T_STRING) return {};
  const Index count = count_of(space);
  std::vector<std::string> texts;
  if (count == 0) return texts;
  if (H5Tis_variable_str(type) > 0) {
    std::vector<char*> pointers(count);
    if (read(static_cast<void*>(pointers.data())) < 0) return texts;
    for (char* text : pointers) {
      texts.emplace_back(text == nullptr ? "" : text);
      H5free_memory(text);
    }
    return texts;
  }
  const std::size_t length = H5Tget_size(type);
  if (length > longest_list / static_cast<std::size_t>(count)) return texts;
  std::string all(count * length, '\0');
  if (read(all.data()) < 0) return texts;
  for (Index i = 0; i < count; ++i) {
    std::string& text = texts.emplace_back(&all[i * length], strnlen(&all[i * length], length));
    text.erase(text.find_last_not_of(' ') + 1);
  }
  return texts;
}

}  // namespace

Lock::Lock() : held_(library_mutex()) {
  H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Lock::~Lock() {
  H5Eclear2(H5E_DEFAULT);
  H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_);
}

Handle::Handle(Id id)
    : id_(new Id(id), [](const Id* last) {
        if (*last >= 0) {
          const Lock lock;
          H5Idec_ref(*last);
        }
        delete last;
      }) {}

std::string last_error() {
  std::string reason = "HDF5 gives no reason";
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr)
      static_cast<std::string*>(text)->assign(error->desc, std::strcspn(error->desc, "\n"));
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &reason);
  return reason;
}

Path file_of(Id object) {
  std::string name(std::max<Index>(H5Fget_name(object, nullptr, 0), 0), '\0');
  H5Fget_name(object, name.data(), name.size() + 1);
  return name;
}

std::string place_of(Id object, const std::string& name) {
  return fmt::format("{} in {}", name, file_of(object).string());
}

Handle open_for_reading(const Path& path) {
  require_allowed(path);
  if (is_confined() && H5Lis_registered(H5L_TYPE_EXTERNAL) > 0) H5Lunregister(H5L_TYPE_EXTERNAL);
  Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  if (file.valid()) return file;
  const std::string reason = last_error();
  if (reason.find("to lock") == std::string::npos && reason.find("already open") == std::string::npos)
    fail_damaged(path, reason);
  throw FileError(
      fmt::format("cannot read {}: {}; close the program that writes it, or set HDF5_USE_FILE_LOCKING=FALSE",
                  path.string(), reason));
}

bool has_link(Id file, const std::string& name) { return H5Lexists(file, name.c_str(), H5P_DEFAULT) > 0; }

Handle open_dataset(Id file, const std::string& name) {
  Handle dataset(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
  const std::string reason = dataset.valid() ? "" : last_error();
  if (is_confined() && (dataset.valid() ? lies_elsewhere(dataset) : is_external_link(file, name)))
    throw FileError(fmt::format("{} in {} leads to other files, which the daemon does not follow", name,
                                file_of(file).string()));
  if (dataset.valid()) return dataset;
  // The link that dangles may be that of a group on the way.
  std::string link = name;
  while (!has_link(file, link) && Path(link).has_relative_path()) link = Path(link).parent_path();
  const std::string target = link_target(file, link);
  if (reason.find("bad version") != std::string::npos) {
    throw FileError(fmt::format(
        "{} in {} is damaged or of a later format than HDF5 {}.{} reads ({}); write it with libver 'v110'",
        name, file_of(file).string(), H5_VERS_MAJOR, H5_VERS_MINOR, reason));
  }
  if (target.empty()) fail_damaged(file_of(file), fmt::format("{} cannot be opened ({})", name, reason));
  throw FileError(fmt::format("{} is a link to {}, which is {}; put that back in its place",
                              place_of(file, link), target,
                              reason.starts_with("truncated") ? "cut off" : "missing"));
}

std::vector<std::string> all_links(Id file) {
  struct Visit {
    std::string group;
    std::vector<std::string> names;
    std::vector<std::string> detours;
  } visit;
  const auto keep = [](hid_t, const char* name, const H5L_info_t* link, void* state) -> herr_t {
    auto& [group, names, detours] = *static_cast<Visit*>(state);
    names.push_back(fmt::format("{}/{}", group, name));
    if (link->type == H5L_TYPE_EXTERNAL && names.back().rfind('/') == 0) detours.push_back(names.back());
    return 0;
  };
  if (H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, keep, &visit) < 0) {
    const std::string reason = last_error();
    fail_damaged(file_of(file), reason);
  }
  for (const std::string& name : std::exchange(visit.detours, {})) {
    visit.group = name;
    if (const Handle group(H5Gopen2(file, name.c_str(), H5P_DEFAULT)); group.valid())
      H5Lvisit(group, H5_INDEX_NAME, H5_ITER_INC, keep, &visit);
  }
  return std::move(visit.names);
}

Identity identity_of(Id object) {
  // The one way that every release has.
  H5G_stat_t status{};
  H5Gget_objinfo(object, ".", true, &status);
  return {status.fileno[0], status.objno[0], status.objno[1]};
}

std::vector<Index> extents_of(Id dataset) {
  std::array<hsize_t, H5S_MAX_RANK> extents{};
  const int rank = H5Sget_simple_extent_dims(Handle(H5Dget_space(dataset)), extents.data(), nullptr);
  return {extents.begin(), extents.begin() + std::max(rank, 0)};
}

bool is_numeric(Id dataset) {
  const H5T_class_t kind = H5Tget_class(Handle(H5Dget_type(dataset)));
  return kind == H5T_INTEGER || kind == H5T_FLOAT;
}

std::vector<double> read_numbers(Id file, const std::string& name) {
  const Handle dataset(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
  if (!dataset.valid() || !is_numeric(dataset)) return {};
  require_sources(open_dataset(file, name), name);
  std::vector<double> values(count_of(Handle(H5Dget_space(dataset))));
  if (!values.empty() &&
      H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()) < 0) {
    const std::string reason = last_error();
    fail_damaged(file_of(file), fmt::format("{} cannot be read ({})", name, reason));
  }
  return values;
}

std::vector<std::string> read_texts(Id file, const std::string& name) {
  const Handle dataset(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
  if (!dataset.valid() || lies_elsewhere(dataset)) return {};
  const Handle type(H5Dget_type(dataset));
  return texts_of(type, Handle(H5Dget_space(dataset)), [&](void* buffer) {
    return H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, buffer);
  });
}

std::vector<double> number_attribute(Id object, const char* name) {
  const Handle attribute(H5Aopen(object, name, H5P_DEFAULT));
  if (!attribute.valid()) return {};
  std::vector<double> values(count_of(Handle(H5Aget_space(attribute))));
  if (values.empty() || H5Aread(attribute, H5T_NATIVE_DOUBLE, values.data()) < 0) return {};
  return values;
}

std::vector<std::string> text_attribute(Id object, const char* name) {
  const Handle attribute(H5Aopen(object, name, H5P_DEFAULT));
  const Handle type(H5Aget_type(attribute));
  return texts_of(type, Handle(H5Aget_space(attribute)),
                  [&](void* buffer) { return H5Aread(attribute, type, buffer); });
}

std::string first_text(Id object, const char* attribute) {
  const std::vector<std::string> texts = text_attribute(object, attribute);
  return texts.empty() ? "" : texts.front();
}

Handle text_type() {
  Handle type(H5Tcopy(H5T_C_S1));
  H5Tset_size(type, H5T_VARIABLE);
  H5Tset_cset(type, H5T_CSET_UTF8);
  return type;
}

Id native_type(DataType type) {
  return std::array{H5T_NATIVE_UINT8,  H5T_NATIVE_INT8,  H5T_NATIVE_UINT16, H5T_NATIVE_INT16,
                    H5T_NATIVE_UINT32, H5T_NATIVE_INT32, H5T_NATIVE_UINT64, H5T_NATIVE_INT64,
                    H5T_NATIVE_FLOAT,  H5T_NATIVE_DOUBLE}
      .at(static_cast<std::size_t>(type));
}

}  // namespace hdf5

Format hdf5_format() {
  return {.name = "HDF5",
          .extensions = {".h5", ".hdf5", ".hdf"},
          .signatures = {"\x89HDF\r\n"},
          .open = hdf5::open_exchange,
          .create = hdf5::create_exchange,
          .has_datasets = true,
          .holds_flats = true};
}

}  // namespace tomolith::io
