#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tomolith/core/shape.hpp"

namespace tomolith {

/// A pipeline as it is written, before any name is looked up. It has no cycles.
class Description {
 public:
  static constexpr Index most_nodes = 1000;
  static constexpr Index longest_text = Index{1} << 20;

  using Properties = std::vector<std::pair<std::string, std::string>>;
  struct Node {
    std::string task;
    Properties properties;
    std::vector<Index> inputs;  ///< Earlier nodes.
    std::string place;          ///< For messages: "at character 12".
  };

  /// A launch line, or JSON if it starts with a brace.
  static Description parse(std::string_view text);
  /// The same, or the name of a file that holds either. A name has no '!' and no brace.
  static Description parse_or_read(const std::string& text);
  /// A launch line that a shell has split into words, and whose quotes it has taken away.
  static Description parse_words(const std::vector<std::string>& words);

  /// Returns the new node's number.
  Index add(std::string task, Properties properties = {}, std::vector<Index> inputs = {},
            std::string place = "");

  const std::vector<Node>& nodes() const { return nodes_; }
  std::string json() const;

 private:
  static Description parse_line(std::string_view line);
  static Description parse_json(std::string_view text);

  std::vector<Node> nodes_;
};

}  // namespace tomolith
