// Finds the stack in an HDF5 file, and what Data Exchange (dxfile.readthedocs.io) keeps beside it.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hdf5.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "tomolith/core/error.hpp"
#include "tomolith/io/hdf5.hpp"
#include "tomolith/io/record.hpp"

namespace tomolith::io::hdf5 {
namespace {

constexpr const char* usual_dataset = "/exchange/data";
constexpr const char* center_field = "/process/tomo_rec/setup/rotation_center";
/// Sizes in the plane of the sample. The detector's `pixel_size` is the camera's pitch, and so not among
/// them.
constexpr std::array pixel_size_fields{"/measurement/instrument/detector/actual_pixel_size_x",
                                       "/measurement/instrument/detection_system/objective/resolution"};

std::string first_text(Id object, const char* attribute) {
  const std::vector<std::string> texts = text_attribute(object, attribute);
  return texts.empty() ? "" : texts.front();
}

std::vector<std::string> all_links(Id file) {
  std::vector<std::string> names;
  const auto keep = [](hid_t, const char* name, const H5L_info_t*, void* list) -> herr_t {
    static_cast<std::vector<std::string>*>(list)->push_back(fmt::format("/{}", name));
    return 0;
  };
  if (H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, keep, &names) < 0) {
    const std::string reason = last_error();
    fail_damaged(file_of(file), reason);
  }
  return names;
}

/// The datasets that could be the one to read.
struct Survey {
  explicit Survey(Id file) {
    std::vector<Handle> kept_open;  // A file keeps its number only while it is open.
    std::set<std::array<unsigned long, 3>> seen;
    for (const std::string& name : all_links(file)) {
      const Handle object(H5Oopen(file, name.c_str(), H5P_DEFAULT));
      if (!object.valid()) dangling.push_back(name);
      if (!object.valid() || H5Iget_type(object) != H5I_DATASET || !is_numeric(object)) continue;
      const std::vector<Index> extents = extents_of(object);
      if (extents.size() != 2 && extents.size() != 3) continue;
      // The one way to tell two names of a dataset that every release has.
      H5G_stat_t status{};
      H5Gget_objinfo(object, ".", true, &status);
      if (!seen.insert({status.fileno[0], status.objno[0], status.objno[1]}).second) continue;
      kept_open.push_back(object);
      (extents.size() == 3 ? stacks : images)
          .emplace_back(name, fmt::format("{} ({})", name, fmt::join(extents, " x ")));
    }
  }

  std::string choices() const {
    constexpr std::size_t most = 12;
    std::vector<std::string> lines;
    for (const auto& list : {stacks, images}) {
      for (const auto& [name, line] : list) lines.push_back(line);
    }
    if (lines.empty()) return "it holds no 2-D or 3-D array of numbers";
    const std::string rest = lines.size() > most ? fmt::format(" and {} more", lines.size() - most) : "";
    lines.resize(std::min(lines.size(), most));
    return fmt::format("choose with --dataset from {}{}", fmt::join(lines, ", "), rest);
  }

  /// Names, each with a line for people.
  std::vector<std::pair<std::string, std::string>> stacks;
  std::vector<std::pair<std::string, std::string>> images;
  std::vector<std::string> dangling;
};

std::string choose_dataset(Id file, const Path& path, const std::string& asked) {
  if (!asked.empty()) {
    std::string name = ("/" / Path(asked)).lexically_normal();
    if (const Handle object(H5Oopen(file, name.c_str(), H5P_DEFAULT));
        object.valid() ? H5Iget_type(object) == H5I_DATASET : has_link(file, name)) {
      return name;
    }
    throw InputError(fmt::format("{} has no dataset {}; {}", path.string(), name, Survey(file).choices()));
  }
  if (has_link(file, usual_dataset)) return usual_dataset;
  const Survey survey(file);
  // What a dangling link led to may be the scan, and what is left only a table beside it. Opening it says so.
  for (const std::string& name : survey.dangling) {
    if (survey.stacks.empty() || name.ends_with("/data")) return name;
  }
  const auto& plausible = survey.stacks.empty() ? survey.images : survey.stacks;
  if (plausible.size() == 1) return plausible.front().first;
  throw InputError(fmt::format("{} has no {}; {}", path.string(), usual_dataset, survey.choices()));
}

/// Data Exchange allows sinograms in place of projections, and says so in `axes`.
SharedReader in_view_order(const Handle& dataset, const std::string& name, Header header) {
  const std::string axes = lower_case(fmt::format("{}", fmt::join(text_attribute(dataset, "axes"), ":")));
  const bool stack = extents_of(dataset).size() == 3;
  const bool sinograms = stack && axes.starts_with("y:theta") && axes.ends_with(":x");
  if (!sinograms && axes.find("theta") != std::string::npos &&
      (!axes.starts_with("theta") || axes.ends_with(":x:y"))) {
    throw FileError(fmt::format("{} in {} has the axes {}; store it as theta:y:x or y:theta:x", name,
                                file_of(dataset).string(), axes));
  }
  SharedReader reader = read_dataset(dataset, std::move(header));
  return sinograms ? swap_frames_and_rows(std::move(reader)) : reader;
}

std::vector<Pose> read_poses(Id file) {
  const std::vector<double> numbers = read_numbers(file, "/exchange/poses");
  if (numbers.empty()) return {};
  const std::vector<Index> extents = extents_of(open_dataset(file, "/exchange/poses"));
  const std::size_t width = extents.empty() ? 1 : extents.back();
  std::vector<Pose> poses;
  for (std::size_t first = 0; first < numbers.size(); first += width)
    poses.push_back(pose_from(std::span(numbers).subspan(first, width)));
  return poses;
}

/// What `create_exchange` records, and the voxel size that Fiji and ilastik do.
Metadata read_attributes(Id file, Id dataset, const Path& path) {
  const auto scalar = [&](const char* name) {
    const std::vector<double> values = number_attribute(dataset, name);
    return values.size() == 1 ? std::optional(values[0]) : std::nullopt;
  };
  Metadata metadata;
  if (const auto size = number_attribute(dataset, "element_size_um"); size.size() == 3) {
    metadata.voxel_size = {size[0] / 1e3, size[1] / 1e3, size[2] / 1e3};
  }
  if (const auto version = scalar("tomolith_format")) {
    require_known_version(path, *version);
    if (const auto size = number_attribute(dataset, "voxel_size_mm"); size.size() == 3)
      metadata.voxel_size = {size[0], size[1], size[2]};
    metadata.pixel_size = scalar("pixel_size_mm");
    metadata.center = scalar("center");
    metadata.axis_angle = scalar("axis_angle_rad");
    for (const double place : read_numbers(file, "/exchange/acquisition_order"))
      metadata.acquisition_order.push_back(std::llround(place));
    metadata.prior_doses = read_numbers(file, "/exchange/prior_doses");
    each_setup_field(
        [&](const char* name, char unit, auto& value) { value = scalar(setup_key(name, unit).c_str()); },
        metadata.setup);
    metadata.white_level = scalar("white_level");
    if (const auto numbers = number_attribute(dataset, "volume"); !numbers.empty())
      metadata.volume = grid_from(numbers);
    metadata.column_shifts = read_numbers(file, "/exchange/column_shifts");
    metadata.row_shifts = read_numbers(file, "/exchange/row_shifts");
    metadata.poses = read_poses(file);
    if (const std::string values = first_text(dataset, "values"); !values.empty())
      metadata.values = values_codec().parse(values);
    const std::vector<std::string> settings = text_attribute(dataset, "settings");
    for (std::size_t i = 0; i + 1 < settings.size(); i += 2)
      metadata.settings.emplace_back(settings[i], settings[i + 1]);
  }
  drop_placeholders(metadata);
  return metadata;
}

/// The value of a field that an instrument has filled in. They write 0 where they have not.
std::optional<double> filled_in(Id file, const char* field) {
  const std::vector<double> values = read_numbers(file, field);
  return !values.empty() && values[0] > 0 && values[0] < codec::unbounded ? std::optional(values[0])
                                                                          : std::nullopt;
}

void read_geometry(Id file, Header& header, Contents& contents) {
  Metadata& metadata = header.info.metadata;
  for (const char* field : pixel_size_fields) {
    const auto size = metadata.pixel_size ? std::nullopt : filled_in(file, field);
    if (!size) continue;
    const std::string unit = first_text(open_dataset(file, field), "units");
    const auto millimetres = millimetres_per(unit.empty() ? "m" : unit);
    // The default unit is the metre, but files that hold micrometres without saying so are common.
    constexpr double largest_pixel = 5;
    if (millimetres && *size * *millimetres <= largest_pixel) {
      metadata.pixel_size = *size * *millimetres;
      contents.sources["pixel size"] = field;
    } else {
      header.notes.push_back(fmt::format("{} is {} {}, which is no pixel size; give --pixel-size", field,
                                         *size, unit.empty() ? "without a unit" : unit));
    }
  }
  if (const auto center = metadata.center ? std::nullopt : filled_in(file, center_field)) {
    metadata.center = center;
    contents.sources["center"] = center_field;
  }
}

std::function<SharedReader()> reference_frames(const Handle& file, const std::string& name) {
  if (!has_link(file, name)) return nullptr;
  return [file, name]() -> SharedReader {
    const Lock lock;
    const Handle dataset = open_dataset(file, name);
    return is_unwritten(dataset) ? nullptr : in_view_order(dataset, name, describe_dataset(dataset, name));
  };
}

void note_image_keys(Id file, Header& header) {
  for (const std::string& name : all_links(file)) {
    if (!name.ends_with("/image_key")) continue;
    const std::vector<double> keys = read_numbers(file, name);
    const Index others = std::ssize(keys) - std::ranges::count(keys, 0.0);
    if (std::ssize(keys) != header.info.shape.z || others == 0) continue;
    header.notes.push_back(fmt::format(
        "{} marks {} frames as flats, darks or invalid, but they count as views; leave them out with --views",
        name, others));
    return;
  }
}

}  // namespace

Contents open_exchange(const Path& path, const std::string& dataset) {
  const Lock lock;
  const Handle file = open_for_reading(path);
  const std::string name = choose_dataset(file, path, dataset);
  const Handle data = open_dataset(file, name);
  Header header = describe_dataset(data, name);
  header.info.metadata = read_attributes(file, data, path);
  Contents contents;
  read_geometry(file, header, contents);
  note_image_keys(file, header);
  if (name.ends_with("/data")) {
    contents.flats = reference_frames(file, name + "_white");
    contents.darks = reference_frames(file, name + "_dark");
    const std::string theta = Path(name).replace_filename("theta");
    if (std::vector<double> values = read_numbers(file, theta); !values.empty()) {
      contents.angles = {std::move(values), first_text(open_dataset(file, theta), "units"), theta};
      if (contents.angles->doubt().empty()) {
        header.info.metadata.angles = contents.angles->radians();
      } else {
        header.notes.push_back(fmt::format("{} is left out: {}", theta, contents.angles->doubt()));
      }
    }
  }
  contents.stack = in_view_order(data, name, std::move(header));
  return contents;
}

}  // namespace tomolith::io::hdf5
