#pragma once

#include <array>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tomolith/core/range.hpp"

namespace tomolith {

/// How a value is written as text. `parse` throws `InputError` for text that is malformed or out of range.
template <class T>
struct Codec {
  std::string hint;  ///< What help shows in place of the value, such as "A:B". Empty for a flag.
  std::function<T(std::string_view)> parse;
  std::function<std::string(const T&)> format;
};

/// "1.5 GiB"
std::string format_bytes(Index count);
/// The shortest of "0.69um", "410mm" and so on for a length in millimetres, to `digits` significant digits.
std::string format_length(double millimetres, int digits = 6);

namespace codec {

inline constexpr double unbounded = std::numeric_limits<double>::max();

Codec<bool> flag();
Codec<Index> integer(Index low, Index high = std::numeric_limits<Index>::max());
Codec<double> real(double low = -unbounded, double high = unbounded);
/// A number above 0 and up to `high`.
Codec<double> positive(double high = unbounded);
/// Millimetres, written with a unit.
Codec<double> length();
/// Radians, written as degrees.
Codec<double> degrees();
/// Bytes, written as "512MiB" or "2GB".
Codec<Index> bytes();
Codec<std::string> text(std::string hint);
/// "A:B" or one index.
Codec<Range> range();
/// "A:B:STEP", "A:B" or one index.
Codec<Range> stepped_range();
/// Stepped ranges separated by commas.
Codec<std::vector<Range>> ranges();
/// "X0:X1,Y0:Y1,Z0:Z1", in that order. The last range may be left out.
Codec<std::array<Range, 3>> box();
/// "Z,Y,X", "Y,X" or "X".
Codec<Shape> shape();
/// "LOW:HIGH"
Codec<std::array<double, 2>> interval();

/// One of `names`, in any letter case. Where a value has several names, the later ones are aliases.
Codec<int> choice_of(std::vector<std::pair<std::string, int>> names);

template <class Enum>
Codec<Enum> choice(std::initializer_list<std::pair<const char*, Enum>> names) {
  std::vector<std::pair<std::string, int>> numbered;
  for (const auto& [name, value] : names) numbered.emplace_back(name, static_cast<int>(value));
  const Codec<int> inner = choice_of(std::move(numbered));
  return {inner.hint, [inner](std::string_view text) { return static_cast<Enum>(inner.parse(text)); },
          [inner](Enum value) { return inner.format(static_cast<int>(value)); }};
}

}  // namespace codec
}  // namespace tomolith
