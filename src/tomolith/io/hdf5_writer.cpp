// The library writes a Data Exchange file with room for the samples, and closes it. They then go in without
// its lock.
#include <fmt/format.h>
#include <hdf5.h>

#include <algorithm>
#include <numbers>

#include "tomolith/core/error.hpp"
#include "tomolith/core/version.hpp"
#include "tomolith/io/hdf5.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/io/record.hpp"
#include "tomolith/io/samples.hpp"

namespace tomolith::io::hdf5 {
namespace {

using Extents = std::vector<hsize_t>;

class Skeleton {
 public:
  explicit Skeleton(const Output& output) : name_(output.file().name()) {
    const Handle access(H5Pcreate(H5P_FILE_ACCESS));
    // Nobody else knows the file yet, and many cluster file systems have no locks.
    H5Pset_file_locking(access, false, true);
    H5Pset_alignment(access, 1 << 16, 4096);
    file_ = Handle(checked(H5Fcreate(output.temporary_path().c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access)));
  }

  /// Room for samples, neither filled nor stamped with the time, so that equal runs give equal bytes.
  Handle dataset(const char* name, Id type, const Extents& extents, const void* values = nullptr) const {
    const Handle links(H5Pcreate(H5P_LINK_CREATE));
    H5Pset_create_intermediate_group(links, 1);
    const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_obj_track_times(creation, false);
    if (values == nullptr) {
      H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
      H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    }
    Handle made(checked(H5Dcreate2(file_, name, type, space(extents), links, creation, H5P_DEFAULT)));
    if (values != nullptr) checked(H5Dwrite(made, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    return made;
  }

  Handle stack(const char* name, const StackInfo& info) const {
    const auto extents = [](hsize_t z, hsize_t y, hsize_t x) { return Extents{z, y, x}; };
    return dataset(name, native_type(info.type), extents(info.shape.z, info.shape.y, info.shape.x));
  }

  Index offset(Id dataset) const { return checked(static_cast<Index>(H5Dget_offset(dataset))); }

  void attribute(Id object, const char* name, Id type, const Extents& extents, const void* values) const {
    const Handle made(checked(H5Acreate2(object, name, type, space(extents), H5P_DEFAULT, H5P_DEFAULT)));
    checked(H5Awrite(made, type, values));
  }

  void text(Id object, const char* name, const std::string& value) const {
    const std::array letters{value.c_str()};
    attribute(object, name, text_type(), {}, static_cast<const void*>(letters.data()));
  }

  void flush() const { checked(H5Fflush(file_, H5F_SCOPE_LOCAL)); }

 private:
  static Handle space(const Extents& extents) {
    return Handle(extents.empty() ? H5Screate(H5S_SCALAR)
                                  : H5Screate_simple(std::ssize(extents), extents.data(), nullptr));
  }

  Id checked(Id result) const {
    if (result >= 0) return result;
    const std::string reason = last_error();
    // The library has the system's reason only as text.
    if (const auto at = reason.find("errno = "); at != std::string::npos)
      fail_writing(name_, std::stoi(reason.substr(at + 8)));
    throw FileError(
        fmt::format("cannot write {}: {}; check the disk, or choose another format", name_.string(), reason));
  }

  Path name_;
  Handle file_{-1};
};

void write_scanner(const Skeleton& file, Id data, const Metadata& metadata) {
  const auto scalar = [&](const std::string& name, const std::optional<double>& value) {
    if (value) file.attribute(data, name.c_str(), H5T_NATIVE_DOUBLE, {}, &*value);
  };
  each_setup_field(
      [&](const char* name, char unit, const auto& value) { scalar(setup_key(name, unit), value); },
      metadata.setup);
  scalar("white_level", metadata.white_level);
  scalar("energy_kev", metadata.energy);
  scalar("propagation_distance_mm", metadata.propagation_distance);
  if (const auto& places = metadata.flat_places; !places.empty())
    file.dataset("/exchange/flat_places", H5T_NATIVE_INT64, {places.size()}, places.data());
  if (metadata.volume)
    file.attribute(data, "volume", H5T_NATIVE_DOUBLE, {9}, numbers_of(*metadata.volume).data());
  if (const auto& shifts = metadata.column_shifts; !shifts.empty())
    file.dataset("/exchange/column_shifts", H5T_NATIVE_DOUBLE, {shifts.size()}, shifts.data());
  if (const auto& shifts = metadata.row_shifts; !shifts.empty())
    file.dataset("/exchange/row_shifts", H5T_NATIVE_DOUBLE, {shifts.size()}, shifts.data());
  std::vector<double> numbers;
  for (const Pose& pose : metadata.poses) std::ranges::copy(numbers_of(pose), std::back_inserter(numbers));
  if (const std::size_t count = metadata.poses.size(); count > 0)
    file.dataset("/exchange/poses", H5T_NATIVE_DOUBLE, {count, numbers.size() / count}, numbers.data());
}

void write_metadata(const Skeleton& file, Id data, const Metadata& metadata) {
  file.attribute(data, "tomolith_format", H5T_NATIVE_INT, {}, &record_version);
  file.text(data, "tomolith_version", std::string(version()));
  if (const auto& size = metadata.voxel_size) {
    const std::array micrometres{1e3 * (*size)[0], 1e3 * (*size)[1], 1e3 * (*size)[2]};
    file.attribute(data, "voxel_size_mm", H5T_NATIVE_DOUBLE, {3}, size->data());
    file.attribute(data, "element_size_um", H5T_NATIVE_DOUBLE, {3}, micrometres.data());
  }
  if (metadata.pixel_size)
    file.attribute(data, "pixel_size_mm", H5T_NATIVE_DOUBLE, {}, &*metadata.pixel_size);
  if (metadata.center) file.attribute(data, "center", H5T_NATIVE_DOUBLE, {}, &*metadata.center);
  if (metadata.sample_range)
    file.attribute(data, "range", H5T_NATIVE_DOUBLE, {2}, metadata.sample_range->data());
  if (metadata.values) file.text(data, "values", values_codec().format(*metadata.values));
  if (metadata.axis_angle)
    file.attribute(data, "axis_angle_rad", H5T_NATIVE_DOUBLE, {}, &*metadata.axis_angle);
  // An attribute holds only 64 KiB.
  if (const auto& order = metadata.acquisition_order; !order.empty())
    file.dataset("/exchange/acquisition_order", H5T_NATIVE_INT64, {order.size()}, order.data());
  if (const auto& doses = metadata.prior_doses; !doses.empty())
    file.dataset("/exchange/prior_doses", H5T_NATIVE_DOUBLE, {doses.size()}, doses.data());
  if (!metadata.settings.empty()) {
    std::vector<const char*> table;
    for (const auto& [name, value] : metadata.settings)
      table.insert(table.end(), {name.c_str(), value.c_str()});
    file.attribute(data, "settings", text_type(), {metadata.settings.size(), 2},
                   static_cast<const void*>(table.data()));
  }
  if (!metadata.angles.empty()) {
    std::vector<double> degrees = metadata.angles;
    for (double& angle : degrees) angle /= std::numbers::pi / 180;
    file.text(file.dataset("/exchange/theta", H5T_NATIVE_DOUBLE, {degrees.size()}, degrees.data()), "units",
              "degrees");
    file.text(data, "axes", "theta:y:x");
  }
}

/// Where the samples of the data, the flats and the darks go.
std::array<Index, 3> write_skeleton(const Output& output, const StackInfo& info,
                                    const WriterOptions& options) {
  const Lock lock;
  const Skeleton file(output);
  const std::array implements{"exchange"};
  file.dataset("/implements", text_type(), {}, static_cast<const void*>(implements.data()));
  const Handle data = file.stack("/exchange/data", info);
  write_metadata(file, data, info.metadata);
  write_scanner(file, data, info.metadata);
  const std::array offsets{
      file.offset(data),
      options.flats ? file.offset(file.stack("/exchange/data_white", options.flats->info())) : 0,
      options.darks ? file.offset(file.stack("/exchange/data_dark", options.darks->info())) : 0};
  file.flush();
  return offsets;
}

void copy_frames(const Reader& frames, const File& file, Index offset) {
  const Shape shape = frames.info().shape;
  const Index bytes = bytes_of(frames.info()) / shape.z;
  const auto buffer = scratch(bytes);
  for (Index frame = 0; frame < shape.z; ++frame) {
    frames.read({&frame, 1}, {0, shape.y}, {0, shape.x}, buffer.get());
    file.write(offset + frame * bytes, bytes, buffer.get());
  }
}

}  // namespace

std::unique_ptr<Writer> create_exchange(const Path& path, const StackInfo& info,
                                        const WriterOptions& options) {
  // Generous, since the library's own writes would meet a limit on file size with a signal.
  Index other_bytes = (1 << 15) + Index{sizeof(Index)} * std::ssize(info.metadata.flat_places);
  each_view_list([&](const auto& list) { other_bytes += Index{sizeof list[0]} * std::ssize(list); },
                 info.metadata);
  for (const auto& [name, value] : info.metadata.settings)
    other_bytes += 2 * (std::ssize(name) + std::ssize(value) + 96);
  for (const SharedReader& frames : {options.flats, options.darks}) {
    if (!frames) continue;
    const Shape shape = frames->info().shape;
    require_shape(frames == options.flats ? "the flats" : "the darks", shape,
                  {shape.z, info.shape.y, info.shape.x});
    other_bytes += bytes_of(frames->info());
  }
  return contiguous_writer(path, info, options.overwrite, other_bytes, [&](const Output& output) {
    const auto [data, flats, darks] = write_skeleton(output, info, options);
    if (options.flats) copy_frames(*options.flats, output.file(), flats);
    if (options.darks) copy_frames(*options.darks, output.file(), darks);
    return data;
  });
}

}  // namespace tomolith::io::hdf5
