#include "tomolith/io/angles.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "tomolith/core/error.hpp"
#include "tomolith/io/npy.hpp"
#include "tomolith/io/text_list.hpp"

namespace tomolith::io {
namespace {

using std::numbers::pi;

std::string unit_named(std::string_view word) {
  if (word == "rad" || word == "radian" || word == "radians") return "radians";
  return word == "deg" || word == "degree" || word == "degrees" ? "degrees" : "";
}

/// The one unit that the words of `text` name, if any.
std::string unit_in(std::string text) {
  std::ranges::replace_if(text, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  std::string unit;
  for (const std::string_view word : split(text, " ")) {
    const std::string named = unit_named(word);
    if (!unit.empty() && !named.empty() && named != unit) return "";
    if (!named.empty()) unit = named;
  }
  return unit;
}

/// Whether lines such as "0,0", "1,2" and "2,4" could as well be a running number and a whole angle.
bool could_be_two_columns(const std::vector<TextList::Line>& lines) {
  std::optional<double> start;
  std::optional<double> first_angle;
  bool varies = false;
  for (Index i = 0; i < std::ssize(lines); ++i) {
    const std::vector<std::string_view> halves = split(lines[i].text, ", \t");
    if (halves.size() != 2 || (halves[1].size() > 1 && halves[1].starts_with('0'))) return false;
    const auto count = to_number(halves[0]);
    const auto angle = to_number(halves[1]);
    if (i == 0) std::tie(start, first_angle) = std::pair(count, angle);
    if (!angle || (start != 0 && start != 1) || count != *start + i) return false;
    varies = varies || angle != first_angle;
  }
  return varies;
}

/// Whether a word of `title` is one of `names`.
bool has_word(std::string_view title, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(split(title, " _-.()[]/#"),
                             [&](std::string_view word) { return std::ranges::count(names, word) > 0; });
}

/// Among `count` columns, the only one whose title names angles.
std::optional<std::size_t> titled_column(const TextList& list, std::size_t count) {
  std::vector<std::size_t> columns;
  const std::vector<std::string_view> titles = list.column_titles(count);
  for (std::size_t i = 0; i < titles.size(); ++i) {
    if (has_word(titles[i], {"angle", "angles", "theta", "tilt", "rotation", "omega", "phi", "deg", "degrees",
                             "rad", "radians"}))
      columns.push_back(i);
  }
  return columns.size() == 1 ? std::optional(columns.front()) : std::nullopt;
}

/// Whether titles such as "view,angle" show that the comma of "1,45" is no decimal one.
bool has_counter_column(const TextList& list) {
  if (titled_column(list, 2) != 1 ||
      list.lines().front().text.find_first_of(";\t|\"") != std::string_view::npos)
    return false;
  const std::string_view first = list.column_titles(2).front();
  return first.empty() || has_word(first, {"i", "n", "no", "nr", "id", "index", "number", "view", "frame",
                                           "image", "projection", "step"});
}

std::vector<double> parse_list(const Path& path, const TextList& list) {
  const std::vector<TextList::Line>& lines = list.lines();
  if (lines.empty())
    throw InputError(fmt::format("{} holds no angles; give one per line, in degrees", path.string()));
  const bool is_counted = list.has_decimal_commas() && has_counter_column(list);
  if (list.has_decimal_commas() && !is_counted && could_be_two_columns(lines)) {
    throw InputError(
        fmt::format("line {} of {} is ambiguous: '{:.40}' is two columns or has a decimal comma; keep one "
                    "column, with decimal points",
                    lines[1].number, path.string(), lines[1].text));
  }
  const auto words_of = [&](const TextList::Line& line) {
    return is_counted ? split(line.text, ", ") : list.words(line);
  };
  const std::size_t columns = words_of(lines.front()).size();
  const std::optional<std::size_t> column = columns > 1 ? titled_column(list, columns) : std::nullopt;
  std::vector<double> values;
  for (const TextList::Line& line : lines) {
    std::vector<std::string_view> words = words_of(line);
    if (lines.size() > 1 && words.size() != (column ? columns : 1)) {
      throw InputError(
          fmt::format("line {} of {} has {} columns, '{:.40}'; keep only the angles, as one column or one "
                      "line, or give each column a "
                      "title and theirs 'angle'",
                      line.number, path.string(), words.size(), line.text));
    }
    if (column && lines.size() > 1) words = {words[*column]};
    for (const std::string_view word : words) {
      const auto value = to_number(word);
      if (!value || !std::isfinite(*value)) {
        throw InputError(fmt::format("line {} of {}: '{:.40}' is not an angle; correct it", line.number,
                                     path.string(), word));
      }
      values.push_back(*value);
    }
  }
  return values;
}

}  // namespace

std::string StoredAngles::doubt() const {
  if (trusted) return "";
  if (!unit.empty() && !in_radians() && !lower_case(unit).starts_with("deg") && unit != "°") {
    return fmt::format("its unit '{}' is neither degrees nor radians", unit);
  }
  if (values.empty() || !std::ranges::all_of(values, [](double value) { return std::isfinite(value); }))
    return "";
  const auto [low, high] = std::ranges::minmax(values);
  const bool whole = std::ranges::all_of(values, [](double value) { return value == std::round(value); });
  // Few scans take over four turns, or under 13 degrees. Radians are never all whole numbers.
  if (in_radians() && high - low > (whole ? 2 * pi : 8 * pi + 0.1)) {
    return fmt::format("it runs from {:g} to {:g} and is labelled radians, but looks like degrees", low,
                       high);
  }
  if (unit.empty() && !whole && low < high && high - low < 13 && std::max(-low, high) < 20) {
    return fmt::format("it runs only from {:g} to {:g} and names no unit, so it looks like radians", low,
                       high);
  }
  return "";
}

std::vector<double> StoredAngles::radians() const {
  std::vector<double> angles = values;
  if (!in_radians()) {
    for (double& angle : angles) angle *= one_degree;
  }
  return angles;
}

StoredAngles read_angles(const Path& path) {
  if (extension_of(path) == ".npy") return {read_npy_list(path), "", path};
  const TextList list(path, Index{1} << 26,
                      "list of angles; give text with one angle per line, or an .npy file",
                      [](std::string_view word) { return !unit_named(word).empty(); });
  const std::string unit = unit_in(list.text());
  return {parse_list(path, list), unit.empty() && is_tilt_list(path) ? "degrees" : unit, path};
}

}  // namespace tomolith::io
