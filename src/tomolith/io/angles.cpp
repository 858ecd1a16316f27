#include "tomolith/io/angles.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numbers>
#include <optional>

#include "tomolith/core/error.hpp"
#include "tomolith/io/npy.hpp"

namespace tomolith::io {
namespace {

using std::numbers::pi;
constexpr auto nowhere = std::string::npos;

struct Line {
  Index number = 0;
  std::string text;
};

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.find(from, done)) != nowhere; done = at + from.size()) {
    result.append(text, done, at - done).append(to);
  }
  text = result.append(text, done);
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> words;
  for (std::size_t begin = 0, end = 0; (begin = text.find_first_not_of(separators, end)) != nowhere;) {
    end = text.find_first_of(separators, begin);
    words.emplace_back(text.substr(begin, end - begin));
  }
  return words;
}

std::optional<double> to_number(std::string word) {
  std::ranges::replace(word, ',', '.');
  double value = 0;
  const char* end = word.data() + word.size();
  const auto [rest, failure] = std::from_chars(word.data() + (word.starts_with('+') ? 1 : 0), end, value);
  return failure == std::errc{} && rest == end ? std::optional(value) : std::nullopt;
}

/// The file in lower case, with plain line ends and signs.
std::string plain_text(const File& file) {
  constexpr Index longest = Index{1} << 26;
  std::string text = file.text(0, std::min(file.size(), longest));
  // All that matters here is ASCII, which UTF-16 only pads with zeros.
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) std::erase(text.erase(0, 2), '\0');
  if (file.size() > longest || text.find('\0') != nowhere) {
    throw InputError(fmt::format(
        "{} is no list of angles; give text with one angle per line, or an .npy file", file.name().string()));
  }
  for (const auto& [from, to] : std::initializer_list<std::pair<const char*, const char*>>{{"\ufeff", ""},
                                                                                           {"\r\n", "\n"},
                                                                                           {"\r", "\n"},
                                                                                           {"\u2212", "-"},
                                                                                           {"\u00a0", " "},
                                                                                           {"°", " deg"},
                                                                                           {"\xb0", " deg"},
                                                                                           {"\x1a", ""}}) {
    replace_all(text, from, to);
  }
  return lower_case(text);
}

std::string unit_named(std::string_view word) {
  if (word == "rad" || word == "radian" || word == "radians") return "radians";
  return word == "deg" || word == "degree" || word == "degrees" ? "degrees" : "";
}

/// The one unit that the words of `text` name, if any.
std::string unit_in(std::string text) {
  std::ranges::replace_if(text, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  std::string unit;
  for (const std::string& word : split(text, " ")) {
    const std::string named = unit_named(word);
    if (!unit.empty() && !named.empty() && named != unit) return "";
    if (!named.empty()) unit = named;
  }
  return unit;
}

/// The words of a line other than units. A comma between two digits stays in its word.
std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words = split(line, " \t;|\"'[]()");
  for (std::string& word : words)
    word.erase(word.find_last_not_of(',') + 1).erase(0, word.find_first_not_of(','));
  std::erase_if(words, [](const std::string& word) { return word.empty() || !unit_named(word).empty(); });
  return words;
}

/// The lines that hold the list. Comments and the titles before it are left out.
std::vector<Line> list_lines(const std::string& text) {
  std::vector<Line> lines;
  Index number = 0;
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find('\n', begin), text.size());
    Line line{++number, text.substr(begin, end - begin)};
    line.text.erase(std::min({line.text.find_first_of("#%"), line.text.find("//"), line.text.size()}));
    std::string spaced = line.text;
    std::ranges::replace(spaced, ',', ' ');
    const std::vector<std::string> words = words_of(spaced);
    if (!words.empty() && (!lines.empty() || to_number(words.front()))) lines.push_back(std::move(line));
  }
  return lines;
}

/// Whether lines such as "0,0", "1,2" and "2,4" could as well be a running number and a whole angle.
bool could_be_two_columns(const std::vector<Line>& lines) {
  std::optional<double> start;
  std::optional<double> first_angle;
  bool varies = false;
  for (Index i = 0; i < std::ssize(lines); ++i) {
    const std::vector<std::string> halves = split(lines[i].text, ", \t");
    if (halves.size() != 2 || (halves[1].size() > 1 && halves[1].starts_with('0'))) return false;
    const auto count = to_number(halves[0]);
    const auto angle = to_number(halves[1]);
    if (i == 0) std::tie(start, first_angle) = std::pair(count, angle);
    if (!angle || (start != 0 && start != 1) || count != *start + i) return false;
    varies = varies || angle != first_angle;
  }
  return varies;
}

bool has_decimal_commas(const Path& path, const std::vector<Line>& lines) {
  bool any = false;
  for (const Line& line : lines) {
    for (const std::string& word : words_of(line.text)) {
      const auto commas = std::ranges::count(word, ',');
      if (commas > 1 || word.find('.') != nowhere) return false;
      any = any || commas == 1;
    }
  }
  if (any && could_be_two_columns(lines)) {
    throw InputError(
        fmt::format("line {} of {} is ambiguous: '{:.40}' is two columns or has a decimal comma; keep one "
                    "column, with decimal points",
                    lines[1].number, path.string(), lines[1].text));
  }
  return any;
}

std::vector<double> parse_list(const Path& path, const std::vector<Line>& lines) {
  if (lines.empty())
    throw InputError(fmt::format("{} holds no angles; give one per line, in degrees", path.string()));
  const bool decimal_commas = has_decimal_commas(path, lines);
  std::vector<double> values;
  for (Line line : lines) {
    const std::string written = line.text;
    if (!decimal_commas) std::ranges::replace(line.text, ',', ' ');
    const std::vector<std::string> words = words_of(line.text);
    if (words.size() > 1 && lines.size() > 1) {
      throw InputError(fmt::format(
          "line {} of {} has {} columns, '{:.40}'; keep only the angles, as one column or one line",
          line.number, path.string(), words.size(), written));
    }
    for (const std::string& word : words) {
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
    for (double& angle : angles) angle *= pi / 180;
  }
  return angles;
}

StoredAngles read_angles(const Path& path) {
  if (extension_of(path) == ".npy") return {read_npy_list(path), "", path};
  const std::string text = plain_text(File(path));
  return {parse_list(path, list_lines(text)), unit_in(text), path};
}

}  // namespace tomolith::io
