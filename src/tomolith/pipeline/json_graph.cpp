#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "tomolith/core/error.hpp"
#include "tomolith/core/json_limits.hpp"
#include "tomolith/core/nearest.hpp"
#include "tomolith/pipeline/description.hpp"

namespace tomolith {
namespace {

using Json = nlohmann::ordered_json;

std::string text_of(const Json& value) {
  if (!value.is_array()) return value.is_string() ? value.get<std::string>() : value.dump();
  std::vector<std::string> parts;
  parts.reserve(value.size());
  for (const Json& part : value) parts.push_back(part.is_string() ? part.get<std::string>() : part.dump());
  return fmt::format("{}", fmt::join(parts, ","));
}

/// Puts each node after its inputs.
class Sorter {
 public:
  explicit Sorter(const Json& graph) : nodes_(graph.at("nodes")) {
    if (!nodes_.is_array() || nodes_.empty() || std::ssize(nodes_) > Description::most_nodes)
      throw InputError(fmt::format("\"nodes\" must list from 1 to {} tasks", Description::most_nodes));
    for (const Json& node : nodes_) {
      std::string name = node.value("name", node.at("plugin").get<std::string>());
      if (std::ranges::count(names_, name) > 0)
        throw InputError(fmt::format("two nodes are named '{}'", name));
      names_.push_back(std::move(name));
    }
    inputs_.resize(names_.size());
    numbers_.assign(names_.size(), waiting);
    for (Index count = 0; const Json& edge : graph.value("edges", Json::array())) connect(edge, count++);
  }

  Description sorted() {
    for (std::size_t node = 0; node < names_.size(); ++node) place(node);
    return std::move(description_);
  }

 private:
  static constexpr Index waiting = -1;
  static constexpr Index on_path = -2;

  void connect(const Json& edge, Index number) {
    const auto node_at = [&](const char* end) {
      const std::string name = edge.at(end).at("name");
      const auto found = std::ranges::find(names_, name);
      if (found == names_.end())
        throw InputError(fmt::format("edge {} names no node: '{}' (the nearest is '{}')", number, name,
                                     Nearest(name, names_).name));
      return static_cast<std::size_t>(found - names_.begin());
    };
    const std::size_t to = node_at("to");
    const Index input = edge.at("to").value("input", Index{0});
    if (edge.at("from").value("output", Index{0}) != 0)
      throw InputError(fmt::format("edge {}: a task has only output 0", number));
    if (!inputs_[to].emplace(input, node_at("from")).second)
      throw InputError(
          fmt::format("edge {}: input {} of '{}' has an edge already", number, input, names_[to]));
  }

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than there are nodes.
  Index place(std::size_t node) {
    if (numbers_[node] == on_path)
      throw InputError(fmt::format("the edges form a cycle through '{}'", names_[node]));
    if (numbers_[node] != waiting) return numbers_[node];
    numbers_[node] = on_path;
    std::vector<Index> inputs;
    for (const auto& [input, from] : inputs_[node]) {
      if (input != std::ssize(inputs))
        throw InputError(fmt::format("'{}' has an edge to input {}, but none to input {}", names_[node],
                                     input, inputs.size()));
      inputs.push_back(place(from));
    }
    Description::Properties properties;
    const Json given = nodes_[node].value("properties", Json::object());
    for (const auto& [name, value] : given.items()) {
      if (!value.is_null()) properties.emplace_back(name, text_of(value));
    }
    return numbers_[node] = description_.add(nodes_[node].at("plugin"), std::move(properties),
                                             std::move(inputs), fmt::format("named '{}'", names_[node]));
  }

  const Json& nodes_;
  std::vector<std::string> names_;
  std::vector<std::map<Index, std::size_t>> inputs_;
  std::vector<Index> numbers_;
  Description description_;
};

}  // namespace

Description Description::parse_json(std::string_view text) {
  try {
    return Sorter(Json::parse(within_json_limits(text), nullptr, true, true)).sorted();
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("in the pipeline: {}", error.what()));
  } catch (const InputError& error) {
    throw InputError(fmt::format("in the pipeline: {}", error.what()));
  }
}

std::string Description::json() const {
  Json graph{{"nodes", Json::array()}, {"edges", Json::array()}};
  const auto name_of = [&](Index node) { return fmt::format("{}-{}", nodes_[node].task, node); };
  for (Index node = 0; node < std::ssize(nodes_); ++node) {
    Json properties = Json::object();
    for (const auto& [name, value] : nodes_[node].properties) properties[name] = value;
    graph["nodes"].push_back(
        {{"plugin", nodes_[node].task}, {"name", name_of(node)}, {"properties", properties}});
    for (Index input = 0; const Index from : nodes_[node].inputs)
      graph["edges"].push_back(
          {{"from", {{"name", name_of(from)}}}, {"to", {{"name", name_of(node)}, {"input", input++}}}});
  }
  return graph.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tomolith
