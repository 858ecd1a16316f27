#include "tomolith/core/nearest.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace tomolith {
namespace {

/// Levenshtein's distance.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

Nearest::Nearest(std::string_view wanted, std::span<const std::string> names) {
  static constexpr std::size_t longest = 100;
  const auto sorted = [](std::string_view text) {
    std::string letters(text.substr(0, longest));
    std::ranges::sort(letters);
    return letters;
  };
  // Among equals, the one with the same letters in another order wins.
  const auto distance = [&](std::string_view other) {
    return std::pair(edit_distance(wanted.substr(0, longest), other.substr(0, longest)),
                     edit_distance(sorted(wanted), sorted(other)));
  };
  if (names.empty()) return;
  name = *std::ranges::min_element(names, {}, distance);
  is_close = distance(name).first <= 1 + wanted.size() / 4;
}

}  // namespace tomolith
