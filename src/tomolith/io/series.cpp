// Folders and patterns. Files whose names differ only in their numbers form a family, and one family is the
// stack.
#include "tomolith/io/series.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <glob.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "tomolith/core/error.hpp"
#include "tomolith/io/confinement.hpp"
#include "tomolith/io/zarr/zarr.hpp"

namespace tomolith::io {
namespace {

namespace fs = std::filesystem;

constexpr const char* digits = "0123456789";

/// "a, b, c and 7 more"
std::string some_of(const std::vector<std::string>& items, std::size_t most = 4) {
  const std::size_t shown = std::min(items.size(), most);
  return fmt::format("{}{}", fmt::join(items.begin(), items.begin() + shown, ", "),
                     items.size() > shown ? fmt::format(" and {} more", items.size() - shown) : "");
}

/// `text` with `mark` in place of each number, and those numbers.
std::pair<std::string, std::vector<double>> split_numbers(const std::string& text, std::string_view mark) {
  std::pair<std::string, std::vector<double>> parts;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t begin = std::min(text.find_first_of(digits, at), text.size());
    parts.first += text.substr(at, begin - at);
    at = std::min(text.find_first_not_of(digits, begin), text.size());
    if (at == begin) break;
    parts.first += mark;
    parts.second.push_back(std::stod(text.substr(begin, at - begin)));
  }
  return parts;
}

struct Family {
  std::vector<Path> files;

  /// "flat_*.tif (20 files)"
  std::string title() const {
    const Path name = files.front().filename();
    if (files.size() == 1) return name;
    return fmt::format("{}{} ({} files)", split_numbers(name.stem(), "*").first, name.extension().string(),
                       files.size());
  }

  /// What the name suggests.
  Role role() const {
    const std::string name = " " + lower_case(files.front().stem());
    const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
    if (has("dark")) return Role::darks;
    return std::ranges::any_of(std::array{"flat", "white", "bright", " ref", "_ref", "-ref", "beam"}, has)
               ? Role::flats
               : Role::projections;
  }
};

std::vector<Path> list_matches(Path pattern) {
  if (format_named(pattern) != nullptr) {
    std::string any_case;
    for (const char letter : extension_of(pattern)) {
      any_case +=
          letter >= 'a' ? fmt::format("[{}{:c}]", letter, letter - 'a' + 'A') : std::string(1, letter);
    }
    pattern.replace_extension(any_case);
  }
  glob_t found{};
  glob(pattern.c_str(), GLOB_MARK | GLOB_TILDE, nullptr, &found);
  std::vector<Path> files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::erase_if(files, [](const Path& file) { return !file.has_filename() || !is_allowed(file); });
  return files;
}

/// Keeps the files of the first format that has any, so that a picture or a list beside TIFFs does no harm.
void keep_one_format(Selection& selection) {
  for (const Format& format : formats()) {
    const auto in_format = [&](const Path& file) { return format_named(file) == &format; };
    if (std::ranges::none_of(selection.files, in_format)) continue;
    std::vector<std::string> strays;
    for (const Path& file : selection.files) {
      if (!in_format(file)) strays.push_back(file.filename());
    }
    if (!strays.empty()) {
      selection.notes.push_back(fmt::format("not {}, and left out: {}", format.name, some_of(strays)));
    }
    std::erase_if(selection.files, std::not_fn(in_format));
    return;
  }
  throw FileError(fmt::format(
      "found no images in {}; name a folder of TIFF files, or a pattern such as 'scan/proj_*.tif'",
      selection.name.string()));
}

/// The largest first.
std::vector<Family> group_by_name(const std::vector<Path>& files) {
  std::map<std::string, Family> named;
  for (const Path& file : files) {
    std::string key = lower_case(file.stem());
    const bool numbered = key.find_first_of(digits) != std::string::npos;
    std::erase_if(key, [](char letter) {
      return std::string_view("0123456789+-._ ").find(letter) != std::string_view::npos;
    });
    // "scan.tif" beside "scan_1.tif" is no member of that series.
    named[key + (numbered ? "#" : "")].files.push_back(file);
  }
  std::vector<Family> families;
  families.reserve(named.size());
  for (auto& [key, family] : named) families.push_back(std::move(family));
  std::ranges::sort(families, {}, [](const Family& family) {
    return std::pair(-std::ssize(family.files), family.files.front());
  });
  return families;
}

/// Keeps the families that play `role`, and throws where their names leave that open.
void keep_role(std::vector<Family>& families, Role role, Selection& selection) {
  if (families.size() == 1) return;
  const auto titles = [](const auto& some) {
    std::vector<std::string> list;
    list.reserve(some.size());
    for (const Family& family : some) list.push_back(family.title());
    return some_of(list);
  };
  const auto plays_role = [&](const Family& family) { return family.role() == role; };
  const auto is_rival = [&](const Family& family) { return plays_role(family) && family.files.size() > 1; };
  const bool plain = role == Role::projections
                         ? is_rival(families.front()) && std::ranges::count_if(families, is_rival) == 1
                         : std::ranges::any_of(families, plays_role);
  if (!plain) {
    throw InputError(fmt::format("{} holds several kinds of images: {}; choose one with a pattern in quotes",
                                 selection.name.string(), titles(families)));
  }
  const auto is_other = [&](const Family& family) {
    return role == Role::projections ? !is_rival(family) : !plays_role(family);
  };
  std::vector<Family> others;
  std::ranges::copy_if(families, std::back_inserter(others), is_other);
  std::erase_if(families, is_other);
  // Beside flats, the projections are expected.
  if (role == Role::projections) {
    const bool references = !std::ranges::all_of(others, plays_role);
    selection.notes.push_back(fmt::format("left out {}{}", titles(others),
                                          references ? "; --flats and --darks take a pattern" : ""));
  }
  if (families.size() > 1) selection.notes.push_back("joined " + titles(families));
}

void note_gaps(const std::vector<double>& numbers, Selection& selection) {
  double step = codec::unbounded;
  for (std::size_t i = 1; i < numbers.size(); ++i) step = std::min(step, numbers[i] - numbers[i - 1]);
  std::vector<std::string> gaps;
  for (std::size_t i = 1; step > 0 && i < numbers.size(); ++i) {
    const double first = numbers[i - 1] + step;
    const double last = numbers[i] - step;
    if (first <= last)
      gaps.push_back(first == last ? fmt::format("{}", first) : fmt::format("{} to {}", first, last));
  }
  if (!gaps.empty())
    selection.notes.push_back(
        fmt::format("{} has gaps: no file numbered {}", selection.name.string(), some_of(gaps)));
}

/// Numbers compare by value: strverscmp would take those with leading zeros as fractions, and put 010 before
/// 09.
void append_in_order(const Family& family, Selection& selection) {
  std::map<std::vector<double>, Path> ordered;
  for (const Path& file : family.files) {
    const auto [place, is_new] =
        ordered.emplace(split_numbers(Path(file).replace_extension(), "").second, file);
    if (is_new) continue;
    throw InputError(fmt::format("{} and {} have the same number; move one away, or choose with a pattern",
                                 place->second.string(), file.string()));
  }
  // The first number that varies is the one that counts the files.
  const std::vector<double>& first = ordered.begin()->first;
  const std::size_t counter = std::ranges::mismatch(first, ordered.rbegin()->first).in1 - first.begin();
  std::vector<double> counts;
  for (const auto& [numbers, file] : ordered) {
    selection.files.push_back(file);
    if (counter < numbers.size()) counts.push_back(numbers[counter]);
  }
  note_gaps(counts, selection);
}

void remove_taken(Selection& selection, std::span<const Path> taken) {
  if (taken.empty() || selection.files.empty()) return;
  const auto real = [](const Path& file) {
    std::error_code ignored;
    return fs::canonical(file, ignored);
  };
  std::set<Path> real_taken;
  for (const Path& file : taken) real_taken.insert(real(file));
  std::erase_if(selection.files, [&](const Path& file) { return real_taken.contains(real(file)); });
  if (std::ranges::any_of(selection.files, format_named)) return;
  throw InputError(fmt::format("--flats and --darks leave no images in {}; give them narrower patterns",
                               selection.name.string()));
}

/// Adds the frames and per-view lists of `part`, and drops the metadata on which the files disagree.
void extend(Header& whole, const Reader& part) {
  Metadata& all = whole.info.metadata;
  const Metadata& own = part.info().metadata;
  whole.info.shape.z += part.info().shape.z;
  each_view_list([](auto& list, const auto& more) { list.insert(list.end(), more.begin(), more.end()); }, all,
                 own);
  const auto note = [&](const std::string& text) {
    if (std::ranges::count(whole.notes, text) == 0) whole.notes.push_back(text);
  };
  const auto agree = [&](auto& kept, const auto& other, const char* what) {
    if (!kept || kept == other) return;
    kept.reset();
    note(fmt::format("the files disagree on their {}, so none is used", what));
  };
  agree(all.voxel_size, own.voxel_size, "voxel size");
  agree(all.pixel_size, own.pixel_size, "pixel size");
  agree(all.center, own.center, "center");
  agree(all.axis_angle, own.axis_angle, "axis angle");
  each_setup_field([&](const char* name, char, auto& kept, const auto& other) { agree(kept, other, name); },
                   all.setup, own.setup);
  agree(all.volume, own.volume, "volume");
  agree(all.white_level, own.white_level, "white level");
  agree(all.energy, own.energy, "energy");
  agree(all.propagation_distance, own.propagation_distance, "propagation distance");
  agree(all.sample_range, own.sample_range, "range");
  agree(all.values, own.values, "kind of values");
  if (all.settings != own.settings) {
    std::erase_if(all.settings,
                  [&](const auto& setting) { return std::ranges::count(own.settings, setting) == 0; });
  }
  for (const std::string& text : part.notes()) note(text);
}

}  // namespace

std::vector<Path> list_folder(const Path& folder) {
  std::vector<Path> files;
  std::error_code failure;
  for (fs::directory_iterator entry(folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    std::error_code ignored;
    if (!entry->path().filename().string().starts_with('.') && !entry->is_directory(ignored))
      files.push_back(entry->path());
  }
  if (failure) fail_reading(folder, failure.value());
  std::ranges::sort(files);
  return files;
}

Selection select_files(const Path& name, Role role, std::span<const Path> taken) {
  require_allowed(name);
  std::error_code ignored;
  const fs::file_status status = fs::status(name, ignored);
  const bool pattern = !fs::exists(status) && name.string().find_first_of("*?[") != std::string::npos;
  if (!pattern && (!fs::is_directory(status) || zarr::is_store(name))) return {name, {name}};
  Selection selection{name, pattern ? list_matches(name) : list_folder(name)};
  if (pattern && selection.files.empty())
    throw FileError(fmt::format("no file matches {}; check the pattern", name.string()));
  remove_taken(selection, taken);
  keep_one_format(selection);
  std::vector<Family> families = group_by_name(std::exchange(selection.files, {}));
  keep_role(families, role, selection);
  for (const Family& family : families) append_in_order(family, selection);
  return selection;
}

Contents open_selection(const Selection& selection, const std::string& dataset, const RawOptions& raw) {
  const std::vector<Path>& files = selection.files;
  Contents contents = open_file(files.front(), dataset, raw);
  if (files.front() == selection.name) return contents;
  std::vector<SharedReader> parts{contents.stack};
  const StackInfo& first = contents.stack->info();
  Header header{first, contents.stack->description() + ", ", selection.notes};
  header.description +=
      files.size() == 1 ? files.front().filename().string()
                        : fmt::format("{} files from {} to {}", files.size(),
                                      files.front().filename().string(), files.back().filename().string());
  header.info.shape.z = 0;
  each_view_list([](auto& list) { list.clear(); }, header.info.metadata);
  extend(header, *contents.stack);
  for (const Path& file : std::span(files).subspan(1)) {
    const StackInfo& info = parts.emplace_back(open_file(file, dataset, raw).stack)->info();
    if (info.shape.y != first.shape.y || info.shape.x != first.shape.x || info.type != first.type) {
      throw FileError(fmt::format(
          "{} is {} x {} {}, but {} is {} x {} {}; move the odd one away, or choose with a pattern",
          file.string(), info.shape.y, info.shape.x, to_string(info.type), files.front().string(),
          first.shape.y, first.shape.x, to_string(first.type)));
    }
    extend(header, *parts.back());
  }
  // The flats and angles of one file need not be those of the next.
  if (files.size() > 1) {
    contents = {};
    header.info.metadata.flat_places.clear();
  }
  contents.stack = concatenate(std::move(parts), std::move(header));
  return contents;
}

}  // namespace tomolith::io
