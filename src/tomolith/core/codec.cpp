#include "tomolith/core/codec.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numbers>
#include <span>

#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

struct Unit {
  std::string_view name;
  double size;
};

// The first four are the ones written.
constexpr std::array<Unit, 9> length_units{{{"A", 1e-7},
                                            {"nm", 1e-6},
                                            {"um", 1e-3},
                                            {"mm", 1},
                                            {"cm", 10},
                                            {"m", 1e3},
                                            {"µm", 1e-3},
                                            {"μm", 1e-3},
                                            {"Å", 1e-7}}};
// The first five are the ones written.
constexpr std::array<Unit, 13> byte_units{{{"B", 1},
                                           {"KiB", 0x1p10},
                                           {"MiB", 0x1p20},
                                           {"GiB", 0x1p30},
                                           {"TiB", 0x1p40},
                                           {"K", 0x1p10},
                                           {"M", 0x1p20},
                                           {"G", 0x1p30},
                                           {"T", 0x1p40},
                                           {"kB", 1e3},
                                           {"MB", 1e6},
                                           {"GB", 1e9},
                                           {"TB", 1e12}}};

[[noreturn]] void refuse(std::string_view text, std::string_view expected) {
  throw InputError(fmt::format("'{}' is not {}", text, expected));
}

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

bool same_word(std::string_view a, std::string_view b) {
  return std::ranges::equal(
      a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; end != std::string_view::npos;
       text.remove_prefix(std::min(end + 1, text.size()))) {
    end = text.find(separator);
    parts.push_back(trim(text.substr(0, end)));
  }
  return parts;
}

/// The finite number that `text` starts with, and what follows it.
template <class T>
std::pair<T, std::string_view> leading_number(std::string_view text, std::string_view expected) {
  std::string_view digits = trim(text);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  T value{};
  const auto [rest, failure] = std::from_chars(digits.begin(), digits.end(), value);
  if (failure != std::errc{} || !std::isfinite(value)) refuse(text, expected);
  return {value, trim({rest, digits.end()})};
}

template <class T>
T number(std::string_view text, T low, T high, std::string_view expected) {
  const auto [value, rest] = leading_number<T>(text, expected);
  if (!rest.empty() || value < low || value > high) refuse(text, expected);
  return value;
}

template <class T>
Codec<T> bounded(const char* hint, T low, T high, const std::string& expected) {
  return {hint, [=](std::string_view text) { return number(text, low, high, expected); },
          [](T value) { return fmt::format("{}", value); }};
}

double quantity(std::string_view text, std::span<const Unit> units, std::string_view expected) {
  const auto [value, name] = leading_number<double>(text, expected);
  for (const Unit& unit : units) {
    if (same_word(unit.name, name) && value > 0) return value * unit.size;
  }
  refuse(text, expected);
}

/// The largest of the ascending `units` that `value` holds at least `least` of.
Unit fitting_unit(double value, std::span<const Unit> units, double least) {
  Unit best = units.front();
  for (const Unit& unit : units) best = value >= least * unit.size ? unit : best;
  return best;
}

Range parse_range(std::string_view text, bool stepped) {
  const auto parts = split(text, ':');
  if (parts.size() > (stepped ? 3U : 2U)) refuse(text, stepped ? "a range A:B:STEP" : "a range A:B");
  const auto index = [](std::string_view part) {
    return number<Index>(part, 0, Range::open - 1, "an index from 0");
  };
  if (parts.size() == 1) return {index(parts[0]), index(parts[0]) + 1};
  const auto part = [&](std::size_t i, Index unset) {
    return i < parts.size() && !parts[i].empty() ? index(parts[i]) : unset;
  };
  const Range range{part(0, 0), part(1, Range::open), part(2, 1)};
  if (range.step == 0 || range.end <= range.begin)
    refuse(text, "a range that holds anything; A:B excludes B");
  return range;
}

std::vector<Range> parse_ranges(std::string_view text, bool stepped) {
  std::vector<Range> list;
  for (const std::string_view part : split(text, ',')) list.push_back(parse_range(part, stepped));
  return list;
}

std::string format_ranges(std::span<const Range> list) {
  std::string text;
  for (const Range& range : list) text += (text.empty() ? "" : ",") + to_string(range);
  return text;
}

}  // namespace

std::string format_bytes(Index count) {
  const auto value = static_cast<double>(count);
  const Unit unit = fitting_unit(value, std::span(byte_units).first(5), 1);
  return fmt::format("{:.4g} {}", value / unit.size, unit.name);
}

std::string format_length(double millimetres, int digits) {
  const Unit unit = fitting_unit(millimetres, std::span(length_units).first(4), 0.1);
  return fmt::format("{:.{}g}{}", millimetres / unit.size, digits, unit.name);
}

namespace codec {

Codec<bool> flag() {
  const Codec<int> words = choice_of({{"false", 0}, {"true", 1}, {"no", 0}, {"yes", 1}, {"0", 0}, {"1", 1}});
  return {"", [words](std::string_view text) { return words.parse(text) == 1; },
          [words](bool value) { return words.format(value ? 1 : 0); }};
}

Codec<Index> integer(Index low, Index high) {
  const bool open = high == std::numeric_limits<Index>::max();
  return bounded("N", low, high,
                 fmt::format("a whole number from {}{}", low, open ? "" : fmt::format(" to {}", high)));
}

Codec<double> real(double low, double high) {
  return bounded("X", low, high,
                 fmt::format("a number{}{}", low > -unbounded ? fmt::format(" from {}", low) : "",
                             high < unbounded ? fmt::format(" up to {}", high) : ""));
}

Codec<double> positive(double high) {
  return bounded(
      "X", std::numeric_limits<double>::min(), high,
      fmt::format("a number above 0{}", high < unbounded ? fmt::format(" and up to {}", high) : ""));
}

Codec<double> length() {
  return {"LENGTH",
          [](std::string_view text) {
            return quantity(text, length_units,
                            "a positive length with its unit, such as 0.69um, 5.4A or 410mm");
          },
          [](double value) { return format_length(value, 15); }};
}

Codec<double> degrees() {
  constexpr double degree = std::numbers::pi / 180;
  return {"DEGREES",
          [](std::string_view text) {
            return number(text, -unbounded, unbounded, "an angle in degrees") * degree;
          },
          [](double value) { return fmt::format("{:.15g}", value / degree); }};
}

Codec<Index> bytes() {
  return {"SIZE",
          [](std::string_view text) {
            return static_cast<Index>(
                std::min(quantity(text, byte_units, "a size with its unit, such as 512MiB or 8GB"), 0x1p60));
          },
          [](Index value) {
            return value % (1 << 20) == 0 ? fmt::format("{}MiB", value >> 20) : fmt::format("{}B", value);
          }};
}

Codec<std::string> text(std::string hint) {
  return {std::move(hint), [](std::string_view text) { return std::string(text); },
          [](const std::string& value) { return value; }};
}

Codec<Range> range() {
  return {"A:B", [](std::string_view text) { return parse_range(text, false); },
          [](Range value) { return to_string(value); }};
}

Codec<Range> stepped_range() {
  return {"A:B[:STEP]", [](std::string_view text) { return parse_range(text, true); }, range().format};
}

Codec<std::vector<Range>> ranges() {
  return {"I,A:B,...", [](std::string_view text) { return parse_ranges(text, true); }, format_ranges};
}

Codec<std::array<Range, 3>> box() {
  return {"X0:X1,Y0:Y1,Z0:Z1",
          [](std::string_view text) {
            std::vector<Range> list = parse_ranges(text, false);
            if (list.size() != 2 && list.size() != 3) refuse(text, "a box X0:X1,Y0:Y1,Z0:Z1");
            list.resize(3);
            return std::array{list[0], list[1], list[2]};
          },
          format_ranges};
}

Codec<Shape> shape() {
  return {"Z,Y,X",
          [](std::string_view text) {
            std::vector<Index> sizes{1, 1};
            for (const std::string_view part :
                 split(text, text.find('x') != std::string_view::npos ? 'x' : ',')) {
              sizes.push_back(number<Index>(part, 1, std::numeric_limits<int>::max(), "a size from 1"));
            }
            const Shape parsed{sizes.end()[-3], sizes.end()[-2], sizes.back()};
            if (sizes.size() > 5 || 1.0 * parsed.z * parsed.y * parsed.x > 0x1p56)
              refuse(text, "a shape Z,Y,X that a memory could hold");
            return parsed;
          },
          [](Shape value) { return fmt::format("{},{},{}", value.z, value.y, value.x); }};
}

Codec<std::array<double, 2>> interval() {
  return {"LOW:HIGH",
          [](std::string_view text) {
            const auto parts = split(text, ':');
            if (parts.size() != 2) refuse(text, "an interval LOW:HIGH");
            const std::array ends{real().parse(parts[0]), real().parse(parts[1])};
            if (ends[0] >= ends[1]) refuse(text, "an interval with LOW below HIGH");
            return ends;
          },
          [](const std::array<double, 2>& ends) { return fmt::format("{}:{}", ends[0], ends[1]); }};
}

Codec<int> choice_of(std::vector<std::pair<std::string, int>> names) {
  const auto name_of = [names](int value) {
    const auto found = std::ranges::find(names, value, &std::pair<std::string, int>::second);
    return found == names.end() ? std::to_string(value) : found->first;
  };
  std::string hint;
  for (const auto& [name, value] : names) {
    if (name == name_of(value)) hint += (hint.empty() ? "" : "|") + name;
  }
  return {hint,
          [names = std::move(names), hint](std::string_view text) {
            for (const auto& [name, value] : names) {
              if (same_word(name, trim(text))) return value;
            }
            refuse(text, "one of " + hint);
          },
          name_of};
}

}  // namespace codec
}  // namespace tomolith
