#include "tomolith/io/format.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/core/error.hpp"
#include "tomolith/io/confinement.hpp"
#include "tomolith/io/raw.hpp"
#include "tomolith/io/samples.hpp"
#include "tomolith/io/series.hpp"
#include "tomolith/io/tiff.hpp"
#include "tomolith/io/zarr/zarr.hpp"

namespace tomolith {
namespace io {

Format tiff_format();
Format png_format();
Format hdf5_format();
Format npy_format();
Format mrc_format();
Format matlab_format();
Format nikon_format();
Format bruker_format();
Format zeiss_format();
Format zarr_format();
Format meta_image_format();
Format raw_format();

std::span<const Format> formats() {
  static const std::array all{tiff_format(),  png_format(),    hdf5_format(),       npy_format(),
                              mrc_format(),   matlab_format(), nikon_format(),      bruker_format(),
                              zeiss_format(), zarr_format(),   meta_image_format(), raw_format()};
  return all;
}

namespace {

std::string known_formats() {
  std::string list;
  for (const Format& format : formats()) {
    if (format.create == nullptr) continue;
    list += fmt::format("{}{} ({})", list.empty() ? "" : ", ", format.name, format.extensions.front());
  }
  return list;
}

bool names_store(const Path& path) {
  return extension_of(path.has_filename() ? path : path.parent_path()) == ".zarr";
}

const Format& format_of(const File& file) {
  const std::string start = file.text(0, 16);
  if (start.empty()) fail_damaged(file.name(), "it is empty");
  for (const Format& format : formats()) {
    if (std::ranges::any_of(format.signatures, [&](auto mark) { return start.starts_with(mark); }))
      return format;
  }
  for (const Format& format : formats()) {
    if (format.recognises != nullptr && format.recognises(file)) return format;
  }
  if (const Format* format = format_named(file.name())) return *format;
  throw FileError(fmt::format(
      "{} is in no format that can be read; convert it to one of {}, or give --raw-shape and --raw-type",
      file.name().string(), known_formats()));
}

}  // namespace

bool names_folder(const Path& path) {
  std::error_code ignored;
  if (names_store(path)) return false;
  return !path.has_extension() || std::filesystem::is_directory(path, ignored);
}

const Format* format_named(const Path& path) {
  const std::string extension = names_store(path) ? ".zarr" : extension_of(path);
  for (const Format& format : formats()) {
    if (std::ranges::count(format.extensions, extension) > 0) return &format;
  }
  return nullptr;
}

Contents open_file(const Path& path, const std::string& dataset, const RawOptions& raw) {
  if (zarr::is_store(path)) return zarr::open(path, dataset);
  const bool is_raw = raw.shape && could_be_raw(path);
  const Format format = is_raw ? raw_format() : format_of(File(path));
  if (!dataset.empty() && !format.has_datasets) {
    throw InputError(fmt::format("{} is a {} file, which has no datasets; leave out --dataset", path.string(),
                                 format.name));
  }
  return is_raw ? open_raw(path, raw) : format.open(path, dataset);
}

}  // namespace io

std::shared_ptr<const Reader> open_stack(const std::filesystem::path& path, const std::string& dataset) {
  return io::open_selection(io::select_files(path, io::Role::projections), dataset).as_stored();
}

bool holds_flats(const std::filesystem::path& path) {
  const io::Format* format = io::format_named(path);
  return !io::names_folder(path) && format != nullptr && format->holds_flats;
}

std::unique_ptr<Writer> create_stack(const std::filesystem::path& path, const StackInfo& info,
                                     const WriterOptions& options) {
  if (path.empty()) throw InputError("the output needs a name");
  io::require_allowed(path);
  if (!io::is_possible(info.shape, info.type)) {
    throw InputError(fmt::format("cannot write {} with the shape {}", path.string(), to_string(info.shape)));
  }
  const io::Format* format = io::format_named(path);
  const bool folder = io::names_folder(path);
  if (!folder && (format == nullptr || format->create == nullptr)) {
    throw InputError(fmt::format(
        "cannot write {}: {} is no known format; use {}, or end the name with / for a folder of slices",
        path.string(), path.extension().string(), io::known_formats()));
  }
  if ((options.flats || options.darks) && !holds_flats(path)) {
    throw InputError(fmt::format("{} cannot hold flats and darks; write to an .h5 file", path.string()));
  }
  return folder ? io::create_tiff_folder(path, info, options) : format->create(path, info, options);
}

}  // namespace tomolith
