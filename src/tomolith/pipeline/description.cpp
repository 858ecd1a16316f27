#include "tomolith/pipeline/description.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/core/error.hpp"
#include "tomolith/io/text_list.hpp"

namespace tomolith {

Description Description::parse(std::string_view text) {
  if (std::ssize(text) > longest_text)
    throw InputError(fmt::format("a pipeline has at most {} characters, not {}", longest_text, text.size()));
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) throw InputError("the pipeline is empty");
  return text[first] == '{' ? parse_json(text) : parse_line(text);
}

Description Description::parse_or_read(const std::string& text) {
  const bool is_name =
      text.find_first_of("!{") == std::string::npos &&
      (io::extension_of(text) == ".json" || (text.size() < 256 && std::filesystem::exists(text)));
  return parse(is_name ? io::plain_text(io::File(text), longest_text, "pipeline of up to 1 MiB") : text);
}

Index Description::add(std::string task, Properties properties, std::vector<Index> inputs,
                       std::string place) {
  const Index number = std::ssize(nodes_);
  if (number == most_nodes) throw InputError(fmt::format("a pipeline has at most {} tasks", most_nodes));
  if (place.empty()) place = fmt::format("as task {}", number);
  if (std::ranges::any_of(inputs, [&](Index input) { return input < 0 || input >= number; }))
    throw InputError(fmt::format("{} {}: an input is no earlier task", task, place));
  nodes_.push_back({std::move(task), std::move(properties), std::move(inputs), std::move(place)});
  return number;
}

}  // namespace tomolith
