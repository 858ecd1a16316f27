// NeXus: NXtomo (manual.nexusformat.org), with the fields that the ESRF adds, and Diamond's files, which have
// its `image_key` but not its layout.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hdf5.h>

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/io/hdf5.hpp"

namespace tomolith::io::hdf5 {
namespace {

enum Key : Index { view = 0, flat = 1, dark = 2, invalid = 3 };

/// Empty for the root.
std::string group_of(const std::string& link) { return link.substr(0, link.rfind('/')); }

/// Where the fields that belong to a stack may be, the likeliest first.
struct Surroundings {
  explicit Surroundings(const Found& found) : file(found.file), links(all_links(file)) {
    const Identity own = identity_of(found.data);
    groups.push_back(group_of(found.name));
    for (const std::string& link : links) {
      if (!link.ends_with("/data") || link == found.name) continue;
      if (const Handle other(H5Dopen2(file, link.c_str(), H5P_DEFAULT));
          other.valid() && identity_of(other) == own)
        groups.push_back(group_of(link));
    }
    // Another entry that shares the frames may have other keys.
    const std::string top = groups.front().substr(0, groups.front().find('/', 1));
    std::erase_if(links, [&](const std::string& link) { return !link.starts_with(top + "/"); });
    std::erase_if(groups, [&](const std::string& group) { return !(group + "/").starts_with(top + "/"); });
    for (const std::string& group : groups) {
      if (const std::size_t end = group.rfind("/instrument/"); end != std::string::npos)
        entries.push_back(group.substr(0, end));
    }
    entries.push_back(top);
  }

  /// Those of `names` that are in the entry, and then those of `beside` that are in the frames' own groups.
  std::vector<std::string> fields(const std::vector<const char*>& names,
                                  const std::vector<const char*>& beside = {}) const {
    std::vector<std::string> found;
    for (const auto& [places, leaves] : {std::tie(entries, names), std::tie(groups, beside)}) {
      for (const char* leaf : leaves) {
        for (const std::string& place : places) {
          const std::string field = place + "/" + leaf;
          if (has_link(file, field) && std::ranges::count(found, field) == 0) found.push_back(field);
        }
      }
    }
    return found;
  }

  Id file;
  std::vector<std::string> links;    ///< Of the entry at the top.
  std::vector<std::string> groups;   ///< That hold the frames, under any name.
  std::vector<std::string> entries;  ///< The NXsubentry or NXentry.
};

std::string find_keys(const Found& found, const Surroundings& around) {
  // The ESRF's second list also marks the views that were only taken to check the alignment.
  const std::vector<std::string> beside = around.fields({}, {"image_key_control", "image_key"});
  if (!beside.empty()) return beside.front();
  for (const std::string& link : around.links) {
    if (link.ends_with("/image_key") &&
        std::ssize(read_numbers(found.file, link)) == found.header.info.shape.z)
      return link;
  }
  return "";
}

std::vector<Index> read_keys(Found& found, const std::string& field, bool was_named) {
  open_dataset(found.file, field);
  const std::vector<double> numbers = read_numbers(found.file, field);
  if (const Index frames = found.header.info.shape.z; std::ssize(numbers) != frames) {
    const std::string fault = fmt::format("{} has {} keys, but {} has {} frames", place_of(found.file, field),
                                          numbers.size(), found.name, frames);
    if (!was_named)
      throw FileError(
          fmt::format("{}; correct it, or take them all as views with --dataset {}", fault, found.name));
    found.header.notes.push_back(fault + ", so all count as views");
    return {};
  }
  std::vector<Index> keys;
  for (const double key : numbers) {
    if (key != std::round(key) || key < -1 || key > 3) {
      throw FileError(
          fmt::format("{} marks frame {} as {}, which is no view (0), flat (1), dark (2) or invalid frame "
                      "(3); correct it",
                      place_of(found.file, field), keys.size(), key));
    }
    keys.push_back(key < 0 ? invalid : static_cast<Index>(key));
  }
  found.contents.sources["flat places"] = field;
  return keys;
}

std::vector<Index> frames_with(const std::vector<Index>& keys, Key key) {
  std::vector<Index> frames;
  for (Index frame = 0; frame < std::ssize(keys); ++frame) {
    if (keys[frame] == key) frames.push_back(frame);
  }
  return frames;
}

/// The views' entries of a list that has one for each frame. Any other list is left as it is.
std::vector<double> of_views(const std::vector<double>& list, const std::vector<Index>& keys) {
  return list.size() == keys.size() ? taken_at(list, frames_with(keys, view)) : list;
}

/// Diamond names the angles after the motor, and keeps them beside the frames.
std::string find_motor(Found& found, const Surroundings& around) {
  std::vector<std::string> fields;
  std::vector<std::vector<double>> lists;
  for (const std::string& link : around.links) {
    const std::string group = group_of(link);
    const std::string leaf = Path(link).filename();
    const auto has = [&](const char* word) { return lower_case("_" + leaf).find(word) != std::string::npos; };
    if (std::ranges::count(around.groups, group) == 0 || !(has("theta") || has("_rot") || has("angle")))
      continue;
    std::vector<double> list = read_numbers(found.file, link);
    if (std::ssize(list) != found.header.info.shape.z ||
        std::ranges::count(list, list[0]) == std::ssize(list))
      continue;
    if (first_text(Handle(H5Gopen2(found.file, group.c_str(), H5P_DEFAULT)), "axes") == leaf) return link;
    if (std::ranges::count(lists, list) > 0) continue;
    fields.push_back(link);
    lists.push_back(std::move(list));
  }
  if (fields.size() > 1) {
    found.header.notes.push_back(
        fmt::format("the angles could be any of {}; give --angles or --arc", fmt::join(fields, ", ")));
  }
  return fields.size() == 1 ? fields.front() : "";
}

void read_angles(Found& found, const Surroundings& around, const std::vector<Index>& keys) {
  if (const std::optional<StoredAngles> theta = found.contents.angles) {
    if (theta->values.size() == keys.size()) found.use_angles(of_views(theta->values, keys), theta->source);
    return;
  }
  std::vector<std::string> fields =
      around.fields({"sample/rotation_angle", "data/rotation_angle"}, {"rotation_angle"});
  if (fields.empty() && !keys.empty()) fields = {find_motor(found, around)};
  for (const std::string& field : fields) {
    if (!field.empty() && !found.contents.angles)
      found.use_angles(of_views(found.read_list(field), keys), field);
  }
}

void read_beamline(Found& found, const Surroundings& around) {
  Metadata& metadata = found.header.info.metadata;
  found.read_length(metadata.pixel_size, "pixel size",
                    around.fields({"sample/x_pixel_size"}, {"x_pixel_size"}), largest_pixel);
  if (std::string field = metadata.pixel_size ? found.contents.sources["pixel size"] : "";
      field.ends_with("/x_pixel_size")) {
    field[field.rfind('/') + 1] = 'y';
    std::optional<double> height;
    found.read_length(height, "pixel-height", {field}, largest_pixel);
    if (height && std::abs(*height / *metadata.pixel_size - 1) > 1e-6) metadata.setup.pixel_height = height;
  }
  found.read_length(metadata.propagation_distance, "propagation distance",
                    around.fields({"sample/propagation_distance"}, {"distance"}), codec::unbounded);
  // The source's `energy` is that of the ring's electrons.
  found.read_energy(around.fields({"instrument/beam/incident_energy", "beam/incident_energy",
                                   "sample/beam/incident_energy", "instrument/monochromator/energy"}));
}

/// What would change the volume, but has no one meaning among the programs that write it.
void note_unapplied(Found& found, const Surroundings& around, const std::vector<Index>& keys) {
  std::vector<std::string>& notes = found.header.notes;
  for (const std::string& field :
       around.fields({}, {"transformations/rx", "transformations/ry", "transformations/rz"})) {
    if (const std::vector<double> turn = found.read_list(field); !turn.empty() && turn[0] != 0)
      notes.push_back(fmt::format("{} turns the detector by {:g}, which is not applied", field, turn[0]));
  }
  for (const std::string& field :
       around.fields({"sample/x_translation", "sample/y_translation", "sample/z_translation"})) {
    const std::vector<double> places = of_views(found.read_list(field), keys);
    if (places.empty()) continue;
    const auto [low, high] = std::ranges::minmax(places);
    if (low < high)
      notes.push_back(
          fmt::format("{} runs from {:g} to {:g} over the views, which is not applied", field, low, high));
  }
}

}  // namespace

std::vector<Index> read_nexus(Found& found, bool was_named) {
  const Surroundings around(found);
  std::vector<Index> keys;
  if (const std::string field = extents_of(found.data).size() > 2 ? find_keys(found, around) : "";
      !field.empty())
    keys = read_keys(found, field, was_named);
  read_angles(found, around, keys);
  read_beamline(found, around);
  note_unapplied(found, around, keys);
  if (std::ranges::count(keys, view) == std::ssize(keys)) keys.clear();
  return keys;
}

void sort_frames(const SharedReader& all, const std::vector<Index>& keys, Found& found) {
  Contents& contents = found.contents;
  contents.all_frames = all;
  for (const auto& [key, frames] : {std::pair{flat, &contents.flats}, {dark, &contents.darks}}) {
    if (std::ranges::count(keys, key) == 0) continue;
    const SharedReader taken = take_frames(
        all, frames_with(keys, key),
        {all->info(), fmt::format("{}, image key {}", all->description(), static_cast<Index>(key))});
    *frames = [taken] { return SharedReader(taken); };
  }
  Header& header = found.header;
  Index views = 0;
  for (const Index key : keys) {
    if (key == view) ++views;
    if (key == flat) header.info.metadata.flat_places.push_back(views);
  }
  if (const Index count = std::ranges::count(keys, invalid); count > 0)
    header.notes.push_back(
        fmt::format("left out {} frames that are marked as invalid or as checks of the alignment", count));
  header.description += ", image key 0";
  // Without views, it can still lend its flats and darks to another scan.
  contents.stack = views > 0 ? take_frames(all, frames_with(keys, view), header) : all;
}

}  // namespace tomolith::io::hdf5
