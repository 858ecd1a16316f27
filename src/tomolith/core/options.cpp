#include "tomolith/core/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "tomolith/core/error.hpp"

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

Option& Options::bind(Option option) {
  option.parse = [name = option.name, parse = std::move(option.parse)](std::string_view text) {
    try {
      parse(text);
    } catch (const InputError& error) {
      throw InputError(fmt::format("--{}: {}", name, error.what()));
    }
  };
  const auto same = std::ranges::find(options_, option.name, &Option::name);
  if (same == options_.end()) return options_.emplace_back(std::move(option));
  same->parse = [first = std::move(same->parse), second = std::move(option.parse)](std::string_view text) {
    first(text);
    second(text);
  };
  return *same;
}

void Options::set(std::string_view name, std::string_view text) const {
  std::string key(name);
  std::ranges::replace(key, '_', '-');
  for (const Option& option : options_) {
    if (option.name == key || std::ranges::count(option.aliases, key) > 0) {
      option.parse(text);
      return;
    }
  }
  throw InputError(fmt::format("there is no option '{}'{}", name, suggestion(key)));
}

void Options::reparse() const {
  for (const Option& option : options_) {
    if (const std::string text = option.text(); !text.empty()) option.parse(text);
  }
}

std::string Options::suggestion(std::string_view name) const {
  const auto distance = [name](const Option& option) { return edit_distance(name, option.name); };
  const auto nearest = std::ranges::min_element(options_, {}, distance);
  if (nearest == options_.end() || distance(*nearest) > 1 + name.size() / 4) return "";
  return fmt::format(" (did you mean --{}?)", nearest->name);
}

}  // namespace tomolith
