#include "tomolith/tasks/pin_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/io/text_list.hpp"

namespace tomolith {
namespace {

using Words = std::vector<std::string_view>;

constexpr Index longest_file = Index{1} << 28;
constexpr const char* layout = "a pin is source_x source_y target_x target_y, and perhaps a weight";

enum Field { source_x, source_y, target_x, target_y, weight, unused };

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool is_filler(std::string_view word) {
  return is_one_of(word, {"->", "-->", "=>", "→", "to", "px", "pins"});
}

/// What a title such as "source_x", "dstY" or "row" names. One that gives no side counts as the source's.
Field field_named(std::string_view title) {
  std::string name;
  for (const std::string_view part : io::split(title, " _-.()[]\"'0123456789")) {
    if (!is_one_of(part, {"px", "pixel", "pixels"})) name += part;
  }
  if (is_one_of(name, {"w", "weight", "weights"})) return weight;
  for (const auto& [axis, field] : {std::pair<std::string_view, Field>{"x", source_x},
                                    {"y", source_y},
                                    {"column", source_x},
                                    {"col", source_x},
                                    {"row", source_y}}) {
    if (!name.starts_with(axis) && !name.ends_with(axis)) continue;
    const std::string side = name.substr(name.starts_with(axis) ? axis.size() : 0, name.size() - axis.size());
    if (is_one_of(side, {"", "s", "src", "source", "from", "old", "start"})) return field;
    if (is_one_of(side, {"t", "tgt", "target", "dst", "dest", "destination", "to", "new", "end"}))
      return static_cast<Field>(field + target_x);
  }
  return unused;
}

/// The field of each column, if a line of titles names all four coordinates.
std::vector<Field> titled_fields(std::string_view titles) {
  std::vector<Field> found;
  for (std::string_view line : io::split(titles, "\n")) {
    line.remove_prefix(std::min(line.find_first_not_of("#%/ "), line.size()));
    for (const char* separators : {",;\t| ", ",;\t|"}) {
      std::vector<Field> fields;
      // A table's index has no title.
      if (line.find_first_of(",;\t") == 0) fields.push_back(unused);
      for (const std::string_view title : io::split(line, separators)) {
        Field field = field_named(title);
        if (field < target_x && std::ranges::count(fields, field) > 0)
          field = static_cast<Field>(field + target_x);
        fields.push_back(field);
      }
      if (std::ranges::all_of(std::array{source_x, source_y, target_x, target_y},
                              [&](Field field) { return std::ranges::count(fields, field) == 1; }))
        found = fields;
    }
  }
  return found;
}

Words words_of(const io::TextList& list, const io::TextList::Line& line) {
  Words words = list.words(line);
  if (words.size() >= 4) return words;
  // The commas of "(30,132) (59,44)" are no decimal ones.
  Words parts;
  for (const std::string_view word : words)
    std::ranges::copy(io::split(word, ","), std::back_inserter(parts));
  return parts;
}

[[noreturn]] void fail(const io::Path& path, Index line, std::string_view cause) {
  throw InputError(fmt::format("{}, line {}: {}", path.string(), line, cause));
}

/// Whether a cell before the last value is empty.
bool has_gap(std::string_view line) {
  line = line.substr(0, line.find_last_not_of(",; \t"));
  return line.find_first_of(",;\t") == 0 ||
         std::ranges::any_of(std::array{",,", ", ,", ";;", "; ;", "\t\t", "\"\""},
                             [&](const char* gap) { return line.find(gap) != std::string_view::npos; });
}

}  // namespace

PinFile read_pins(const std::filesystem::path& path) {
  const io::TextList list(path, longest_file, "text file of pins", is_filler);
  list.require_true_titles(layout);
  std::span<const io::TextList::Line> lines = list.lines();
  if (lines.empty()) throw InputError(fmt::format("{} holds no pins; {}", path.string(), layout));
  if (const Words first = words_of(list, lines.front()); first.size() == 1) {
    if (io::to_number(first[0]) != static_cast<double>(lines.size() - 1)) {
      fail(path, lines.front().number,
           fmt::format("the count is {}, but {} lines follow", first[0].substr(0, 40), lines.size() - 1));
    }
    lines = lines.subspan(1);
  }

  const std::vector<Field> titled = titled_fields(list.titles());
  std::size_t widest = titled.size();
  for (const io::TextList::Line& line : lines) widest = std::max(widest, words_of(list, line).size());
  PinFile file;
  for (const io::TextList::Line& line : lines) {
    const Words words = words_of(list, line);
    if (words.size() < widest && has_gap(line.text)) fail(path, line.number, "a cell is empty");
    const bool is_titled =
        words.size() == titled.size() || (words.size() == 4 && titled.size() == 5 && titled[4] == weight);
    if (!is_titled && words.size() != 4 && words.size() != 5)
      fail(path, line.number,
           fmt::format("it has {} value{}, but {}", words.size(), words.size() == 1 ? "" : "s", layout));
    std::array<double, unused> values{0, 0, 0, 0, 1};
    for (std::size_t k = 0; k < words.size(); ++k) {
      const std::size_t field = is_titled ? std::size_t{titled[k]} : k;
      if (field == unused) continue;
      const std::optional<double> value = io::to_number(words[k]);
      if (!value || !std::isfinite(*value))
        fail(path, line.number, fmt::format("'{}' is not a finite number", words[k].substr(0, 40)));
      values.at(field) = *value;
    }
    file.pins.push_back(
        {{values[source_x], values[source_y]}, {values[target_x], values[target_y]}, values[weight]});
    file.lines.push_back(line.number);
  }
  return file;
}

}  // namespace tomolith
