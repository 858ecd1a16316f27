#include "tomolith/core/json_limits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

constexpr std::size_t deepest = 16;
constexpr int most_members = 1000;

/// The last character of the string or comment that starts at `at`, or else `at`.
std::size_t skip(std::string_view text, std::size_t at) {
  const std::string_view start = text.substr(at, 2);
  if (start == "//") return std::min(text.find_first_of("\r\n", at), text.size());
  if (start == "/*") return std::min(text.find("*/", at + 2), text.size()) + 1;
  if (text[at] != '"') return at;
  for (++at; at < text.size() && text[at] != '"';) at += text[at] == '\\' ? 2 : 1;
  return at;
}

}  // namespace

// nlohmann's own hook for this takes a time that grows with the square of a list's length.
std::string_view within_json_limits(std::string_view text) {
  std::vector<int> members;
  for (std::size_t at = 0; at < text.size(); at = skip(text, at) + 1) {
    const char letter = text[at];
    if (letter == '[' || letter == '{') members.push_back(0);
    if (members.size() > deepest) throw InputError(fmt::format("values nest at most {} deep", deepest));
    if (members.empty()) continue;
    if (letter == ':' && ++members.back() > most_members)
      throw InputError(fmt::format("an object has at most {} members", most_members));
    if (letter == ']' || letter == '}') members.pop_back();
  }
  return text;
}

}  // namespace tomolith
