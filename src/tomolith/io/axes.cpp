#include "tomolith/io/axes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "tomolith/core/error.hpp"
#include "tomolith/io/text_list.hpp"

namespace tomolith::io {

AxisChoice::AxisChoice(Path file, std::string_view text) : file_(std::move(file)) {
  for (const std::string_view part : split(text, ", ")) {
    const std::size_t sign = part.find('=');
    Index place = -1;
    if (sign == std::string_view::npos ||
        std::from_chars(part.begin() + sign + 1, part.end(), place).ptr != part.end() || place < 0 ||
        !places_.emplace(lower_case(std::string(part.substr(0, sign))), place).second) {
      throw InputError(
          fmt::format("{} has no datasets by name; --dataset takes one place from 0 on each axis of a "
                      "hyperstack, as in c=1,t=0",
                      file_.string()));
    }
  }
}

std::optional<Index> AxisChoice::take(const Axis& axis) {
  const auto given = places_.extract(lower_case(axis.name));
  if (!given) return {};
  if (given.mapped() < axis.extent) return given.mapped();
  throw InputError(fmt::format("{0} has no {1}={2}; choose from {1}=0 to {1}={3}", file_.string(), axis.name,
                               given.mapped(), axis.extent - 1));
}

std::vector<std::optional<Index>> AxisChoice::fix(const std::vector<Axis>& axes) {
  std::vector<std::optional<Index>> places;
  std::vector<std::string> sizes;
  std::vector<Axis> long_axes;
  for (const Axis& axis : axes) {
    places.emplace_back(take(axis));
    if (axis.extent == 1) {
      places.back() = 0;
    } else {
      sizes.push_back(fmt::format("{} ({})", axis.name, axis.extent));
      long_axes.push_back(axis);
    }
  }
  if (places_.empty() && std::ranges::count(places, std::optional<Index>()) <= 1) return places;
  if (!places_.empty()) {
    throw InputError(fmt::format(
        "{} has no axis {}; {}", file_.string(), places_.begin()->first,
        sizes.empty() ? "leave out --dataset" : fmt::format("it has {}", fmt::join(sizes, ", "))));
  }
  long_axes.erase(std::ranges::max_element(
      long_axes, {}, [](const Axis& axis) { return std::pair(axis.name == "z", axis.extent); }));
  std::string example;
  for (const Axis& axis : long_axes) example += fmt::format("{}{}=0", example.empty() ? "" : ",", axis.name);
  throw InputError(
      fmt::format("{} is a hyperstack with the axes {}; fix all but one of them, as in --dataset {}",
                  file_.string(), fmt::join(sizes, ", "), example));
}

std::vector<Index> AxisChoice::frames(const std::vector<Axis>& axes) {
  const std::vector<std::optional<Index>> places = fix(axes);
  std::vector<Index> numbers{0};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    for (Index& number : numbers) number = number * axes[i].extent + places[i].value_or(0);
    while (!places[i] && std::ssize(numbers) < axes[i].extent) numbers.push_back(numbers.back() + 1);
  }
  return numbers;
}

}  // namespace tomolith::io
