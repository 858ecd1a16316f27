// Which dataset of an HDF5 file is the stack.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hdf5.h>

#include <algorithm>
#include <set>

#include "tomolith/core/error.hpp"
#include "tomolith/io/hdf5.hpp"

namespace tomolith::io::hdf5 {
namespace {

constexpr const char* usual_dataset = "/exchange/data";

/// The datasets that could be the one to read.
struct Survey {
  Survey(Id file, const std::vector<std::string>& names) {
    std::vector<Handle> kept_open;  // A file keeps its number only while it is open.
    std::set<Identity> seen;
    for (const std::string& name : names) {
      const Handle object(H5Oopen(file, name.c_str(), H5P_DEFAULT));
      if (!object.valid()) dangling.push_back(name);
      if (!object.valid() || H5Iget_type(object) != H5I_DATASET || !is_stack(object)) continue;
      const std::vector<Index> extents = extents_of(object);
      if (extents.size() < 2) continue;
      if (!seen.insert(identity_of(object)).second) continue;
      kept_open.push_back(object);
      (extents.size() > 2 ? stacks : images)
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

std::string entry_of(const std::string& name) { return name.substr(0, name.find('/', 1)); }

bool is_nxtomo(const std::string& name) { return name.ends_with("/instrument/detector/data"); }

/// The frames of the one NeXus detector under `group` that has an `image_key`. Empty if none has.
std::string keyed_data(Id file, const std::vector<std::string>& links, const std::string& group,
                       std::vector<std::string>& notes) {
  std::vector<std::string> names;
  for (const std::string& link : links) {
    const std::string data = Path(link).replace_filename("data");
    if (link.starts_with(group + "/") && link.ends_with("/image_key") && has_link(file, data))
      names.push_back(data);
  }
  // Of two names for the same frames, that of the standard is kept.
  std::ranges::stable_partition(names, is_nxtomo);
  Survey survey(file, names);
  if (survey.stacks.empty()) return survey.dangling.empty() ? "" : survey.dangling.front();
  std::string chosen = survey.stacks.front().first;
  for (const std::string& name : survey.dangling) {
    // What is missing from another entry, or from the standard's place, may be the scan that is meant.
    if (entry_of(name) != entry_of(chosen) || is_nxtomo(name)) {
      survey.stacks.emplace_back(name, name + " (a link that dangles)");
    } else {
      notes.push_back(name + " is a link that dangles, and is left out");
    }
  }
  if (survey.stacks.size() == 1) return chosen;
  throw InputError(fmt::format("{} holds several scans; {}", file_of(file).string(), survey.choices()));
}

std::string named_dataset(Id file, std::string name, std::vector<std::string>& notes) {
  if (name.size() > 1 && name.ends_with('/')) name.pop_back();
  const Handle object(H5Oopen(file, name.c_str(), H5P_DEFAULT));
  if (object.valid() && H5Iget_type(object) == H5I_DATASET) return name;
  const std::vector<std::string> links = all_links(file);
  const Survey survey(file, links);
  // Opening it says where a link on the way leads.
  const auto is_on_the_way = [&](const std::string& link) { return (name + "/").starts_with(link + "/"); };
  if (has_link(file, name) ? !object.valid() : std::ranges::any_of(survey.dangling, is_on_the_way))
    return name;
  if (std::string data = keyed_data(file, links, name, notes); !data.empty()) return data;
  if (has_link(file, name + "/data")) return name + "/data";
  throw InputError(fmt::format("{} has no dataset {}; {}", file_of(file).string(), name, survey.choices()));
}

}  // namespace

std::string choose_dataset(Id file, const std::string& asked, std::vector<std::string>& notes) {
  if (!asked.empty()) return named_dataset(file, ("/" / Path(asked)).lexically_normal(), notes);
  if (has_link(file, usual_dataset)) return usual_dataset;
  const std::vector<std::string> links = all_links(file);
  if (std::string data = keyed_data(file, links, "", notes); !data.empty()) return data;
  const Survey survey(file, links);
  // What a dangling link led to may be the scan, and what is left only a table beside it. Opening it says so.
  for (const std::string& name : survey.dangling) {
    if (name.ends_with("/data")) return name;
  }
  if (survey.stacks.empty() && !survey.dangling.empty()) return survey.dangling.front();
  const auto& plausible = survey.stacks.empty() ? survey.images : survey.stacks;
  if (plausible.size() == 1) return plausible.front().first;
  throw InputError(fmt::format("{} has no {}; {}", file_of(file).string(), usual_dataset, survey.choices()));
}

}  // namespace tomolith::io::hdf5
