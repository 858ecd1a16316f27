#include "tomolith/core/options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/core/error.hpp"
#include "tomolith/core/nearest.hpp"

namespace tomolith {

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
  std::vector<std::string> names(options_.size());
  std::ranges::transform(options_, names.begin(), &Option::name);
  const Nearest nearest(name, names);
  return nearest.is_close ? fmt::format(" (did you mean --{}?)", nearest.name) : "";
}

}  // namespace tomolith
