// The stack of an HDF5 file, and what Data Exchange (dxfile.readthedocs.io) keeps beside it.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hdf5.h>

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/io/hdf5.hpp"
#include "tomolith/io/record.hpp"

namespace tomolith::io::hdf5 {
namespace {

constexpr const char* center_field = "/process/tomo_rec/setup/rotation_center";

/// More than any scan has.
constexpr Index most_flats = 1 << 20;

/// Data Exchange allows sinograms in place of projections, and says so in `axes`.
bool holds_sinograms(Id dataset, const std::string& name) {
  const std::string axes = lower_case(fmt::format("{}", fmt::join(text_attribute(dataset, "axes"), ":")));
  const bool stack = extents_of(dataset).size() == 3;
  const bool sinograms = stack && axes.starts_with("y:theta") && axes.ends_with(":x");
  if (!sinograms && axes.find("theta") != std::string::npos &&
      (!axes.starts_with("theta") || axes.ends_with(":x:y"))) {
    throw FileError(fmt::format("{} in {} has the axes {}; store it as theta:y:x or y:theta:x", name,
                                file_of(dataset).string(), axes));
  }
  return sinograms;
}

SharedReader in_view_order(const Handle& dataset, const std::string& name, Header header) {
  const bool sinograms = holds_sinograms(dataset, name);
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
    metadata.energy = scalar("energy_kev");
    metadata.propagation_distance = scalar("propagation_distance_mm");
    if (const auto ends = number_attribute(dataset, "range"); ends.size() == 2)
      metadata.sample_range = {ends[0], ends[1]};
    for (const double place : read_numbers(file, "/exchange/flat_places"))
      metadata.flat_places.push_back(std::llround(place));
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
std::optional<double> filled_in(Id file, const std::string& field) {
  const std::vector<double> values = read_numbers(file, field);
  return !values.empty() && values[0] > 0 && values[0] < codec::unbounded ? std::optional(values[0])
                                                                          : std::nullopt;
}

std::string unit_of(Id file, const std::string& field) {
  const Handle dataset = open_dataset(file, field);
  const std::string unit = first_text(dataset, "units");
  return unit.empty() ? first_text(dataset, "unit") : unit;
}

/// `scale` gives the worth of a unit.
void read_quantity(Found& found, std::optional<double>& value, std::string what,
                   const std::vector<std::string>& fields, double highest,
                   const std::function<std::optional<double>(const std::string&)>& scale) {
  for (const std::string& field : fields) {
    const auto number = value ? std::nullopt : filled_in(found.file, field);
    if (!number) continue;
    const std::string unit = unit_of(found.file, field);
    if (const std::optional<double> worth = scale(unit); worth && *number * *worth <= highest) {
      value = *number * *worth;
      found.contents.sources[what] = field;
      continue;
    }
    std::string option = what;
    std::ranges::replace(option, ' ', '-');
    found.header.notes.push_back(fmt::format("{} is {} {}, which is no {}; give --{}", field, *number,
                                             unit.empty() ? "without a unit" : unit, what, option));
  }
}

void read_instrument(Found& found) {
  Metadata& metadata = found.header.info.metadata;
  const std::string instrument = "/measurement/instrument/";
  // Sizes in the plane of the sample. The detector's `pixel_size` is the camera's pitch, and so not among
  // them.
  found.read_length(
      metadata.pixel_size, "pixel size",
      {instrument + "detector/actual_pixel_size_x", instrument + "detection_system/objective/resolution"},
      largest_pixel, "m");
  found.read_length(
      metadata.propagation_distance, "propagation distance",
      {instrument + "sample/detector_distance", instrument + "sample_motor_stack/detector_distance",
       instrument + "detector_motor_stack/setup/z"},
      codec::unbounded);
  found.read_energy({instrument + "monochromator/energy"});
  if (const auto center = metadata.center ? std::nullopt : filled_in(found.file, center_field)) {
    metadata.center = center;
    found.contents.sources["center"] = center_field;
  }
}

/// `name`, or else the two that some beamlines take before and after the scan.
std::vector<std::string> reference_names(Id file, const std::string& name) {
  if (has_link(file, name)) return {name};
  std::vector<std::string> names{name + "_pre", name + "_post"};
  std::erase_if(names, [&](const std::string& part) { return !has_link(file, part); });
  return names;
}

std::function<SharedReader()> reference_frames(const Handle& file, const std::vector<std::string>& names) {
  if (names.empty()) return nullptr;
  return [file, names]() -> SharedReader {
    const Lock lock;
    std::vector<SharedReader> parts;
    for (const std::string& name : names) {
      if (const Handle dataset = open_dataset(file, name); !is_unwritten(dataset))
        parts.push_back(in_view_order(dataset, name, describe_dataset(dataset, name)));
    }
    if (parts.size() < 2) return parts.empty() ? nullptr : parts.front();
    Header header{parts[0]->info(), parts[0]->description() + " and " + names[1], parts[0]->notes()};
    const StackInfo& later = parts[1]->info();
    if (later.type != header.info.type ||
        later.shape != Shape{later.shape.z, header.info.shape.y, header.info.shape.x}) {
      throw FileError(fmt::format("{} and {} differ in size or type; choose one with --flats or --darks",
                                  names[0], place_of(file, names[1])));
    }
    header.info.shape.z += later.shape.z;
    std::ranges::copy(parts[1]->notes(), std::back_inserter(header.notes));
    return concatenate(std::move(parts), std::move(header));
  };
}

/// From the datasets' names, the order in which areaDetector filed the frames, or the flats' own angles.
void place_flats(Found& found, const std::vector<std::string>& names, Index views) {
  std::vector<Index>& places = found.header.info.metadata.flat_places;
  if (names.empty() || !places.empty()) return;
  std::string source;
  const auto add = [&](const std::string& field, Index place, Index count = 1) {
    source = field;
    places.insert(places.end(), count, place);
  };
  for (const std::string& name : names) {
    const std::vector<Index> extents = extents_of(Handle(H5Dopen2(found.file, name.c_str(), H5P_DEFAULT)));
    const Index count = extents.size() == 3 ? extents[0] : 1;
    if (!name.ends_with("_white") && count <= most_flats)
      add("the flats' names", name.ends_with("_pre") ? 0 : views, count);
  }
  if (const char* field = "/defaults/HDF5FrameLocation"; places.empty()) {
    Index seen = 0;
    for (const std::string& location : read_texts(found.file, field)) {
      if (location == found.name) ++seen;
      if (location == names.front()) add(field, seen);
    }
  }
  const std::vector<double>& theta =
      found.contents.angles ? found.contents.angles->values : std::vector<double>();
  if (const std::string field = Path(found.name).replace_filename("theta_white");
      places.empty() && !theta.empty() && std::ranges::is_sorted(theta)) {
    const std::vector<double> angles = read_numbers(found.file, field);
    // One angle for all is that of the stage's rest, and says nothing of their time.
    const bool varies = std::ranges::adjacent_find(angles, std::not_equal_to()) != angles.end();
    for (const double angle : varies ? angles : std::vector<double>())
      add(field, angle >= theta.back() ? views : std::ranges::lower_bound(theta, angle) - theta.begin());
  }
  if (!places.empty()) found.contents.sources["flat places"] = source;
}

void read_exchange(Found& found) {
  const std::string& name = found.name;
  const std::vector<std::string> flats = reference_names(found.file, name + "_white");
  found.contents.flats = reference_frames(found.file, flats);
  found.contents.darks = reference_frames(found.file, reference_names(found.file, name + "_dark"));
  const std::string theta = Path(name).replace_filename("theta");
  found.use_angles(found.read_list(theta), theta);
  const Shape shape = found.header.info.shape;
  place_flats(found, flats, holds_sinograms(found.data, name) ? shape.y : shape.z);
}

}  // namespace

void Found::read_length(std::optional<double>& value, const char* what,
                        const std::vector<std::string>& fields, double longest, const char* default_unit) {
  read_quantity(*this, value, what, fields, longest,
                [&](const std::string& unit) { return millimetres_per(unit.empty() ? default_unit : unit); });
}

void Found::read_energy(const std::vector<std::string>& fields) {
  const std::map<std::string, double> in_kev{{"ev", 1e-3}, {"kev", 1}, {"j", 1 / 1.602176634e-16}};
  read_quantity(*this, header.info.metadata.energy, "energy", fields, 1e5, [&](const std::string& unit) {
    const auto worth = in_kev.find(lower_case(unit));
    return worth == in_kev.end() ? std::nullopt : std::optional(worth->second);
  });
}

std::vector<double> Found::read_list(const std::string& field) try {
  if (has_link(file, field)) open_dataset(file, field);
  return read_numbers(file, field);
} catch (const FileError& error) {
  header.notes.emplace_back(error.what());
  return {};
}

void Found::use_angles(std::vector<double> values, const std::string& field) {
  if (values.empty()) return;
  contents.angles = {std::move(values), unit_of(file, field), field};
  if (const std::string doubt = contents.angles->doubt(); doubt.empty()) {
    header.info.metadata.angles = contents.angles->radians();
  } else {
    header.notes.push_back(fmt::format("{} is left out: {}", field, doubt));
  }
}

Contents open_exchange(const Path& path, const std::string& dataset) {
  const Lock lock;
  const Handle file = open_for_reading(path);
  std::vector<std::string> notes;
  const std::string name = choose_dataset(file, dataset, notes);
  const Handle data = open_dataset(file, name);
  Found found{file, data, name, describe_dataset(data, name)};
  Header& header = found.header;
  const Header bare = header;
  header.notes.insert(header.notes.end(), notes.begin(), notes.end());
  header.info.metadata = read_attributes(file, data, path);
  read_instrument(found);
  if (name.ends_with("/data")) read_exchange(found);
  Contents& contents = found.contents;
  const std::vector<Index> keys = read_nexus(found, name == ("/" / Path(dataset)).lexically_normal());
  if (keys.empty()) {
    contents.stack = in_view_order(data, name, std::move(header));
  } else {
    sort_frames(read_dataset(data, bare), keys, found);
  }
  return std::move(contents);
}

}  // namespace tomolith::io::hdf5
