// chain = ["[" chain {"," chain} "]" "!"] task {"!" task}
// task  = name {name "=" value}

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/core/error.hpp"
#include "tomolith/pipeline/description.hpp"

namespace tomolith {
namespace {

constexpr int deepest = 64;
constexpr std::string_view spaces = " \t\r\n";

bool is_space(char letter) { return spaces.find(letter) != std::string_view::npos; }
bool is_in_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '-' || letter == '_';
}

class Parser {
 public:
  explicit Parser(std::string_view line) : line_(line) {}

  Description run() {
    chain(0);
    if (!at_end()) fail(fmt::format("'{}' is out of place", line_[at_]));
    return std::move(description_);
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw InputError(fmt::format("in the pipeline at character {}: {}", at_ + 1, cause));
  }

  /// Skips space, and a backslash that continues a line.
  bool at_end() {
    while (at_ < line_.size() && (is_space(line_[at_]) || (line_[at_] == '\\' && is_space(peek(1))))) ++at_;
    return at_ == line_.size();
  }
  char peek(std::size_t ahead = 0) const { return at_ + ahead < line_.size() ? line_[at_ + ahead] : ' '; }

  bool take(char letter) {
    const bool is_there = !at_end() && peek() == letter;
    at_ += is_there ? 1 : 0;
    return is_there;
  }

  std::string name() {
    const std::size_t first = at_;
    while (is_in_name(peek())) ++at_;
    return std::string(line_.substr(first, at_ - first));
  }

  // Within a branch, a bracket ends the value unless it closes one of the value's own, as in "a[0-9].tif". So
  // does a comma, unless a number follows.
  std::string value(bool is_in_branch) {
    std::string text;
    for (int brackets = 0; !is_space(peek()) && peek() != '!'; ++at_) {
      const char letter = peek();
      if (letter == '"' || letter == '\'') {
        const std::size_t end = line_.find(letter, at_ + 1);
        if (end == std::string_view::npos) fail("this quote is not closed");
        text += line_.substr(at_ + 1, end - at_ - 1);
        at_ = end;
        continue;
      }
      brackets += (letter == '[' ? 1 : 0) - (letter == ']' ? 1 : 0);
      const bool separates =
          letter == ',' && std::string_view("0123456789.-:").find(peek(1)) == std::string_view::npos;
      if (is_in_branch && (brackets < 0 || (brackets == 0 && separates))) break;
      text += letter;
    }
    return text;
  }

  Index task(std::vector<Index> inputs, bool is_in_branch) {
    if (at_end() || !is_in_name(peek())) fail("a task's name is missing");
    const std::string place = fmt::format("at character {}", at_ + 1);
    std::string type = name();
    Description::Properties properties;
    while (!at_end() && is_in_name(peek())) {
      const std::size_t first = at_;
      std::string key = name();
      if (!take('=')) {
        at_ = first;
        fail(fmt::format("'{}' needs a value, as in {}=true, or a '!' before it", key, key));
      }
      properties.emplace_back(std::move(key), value(is_in_branch));
    }
    return description_.add(std::move(type), std::move(properties), std::move(inputs), place);
  }

  // NOLINTNEXTLINE(misc-no-recursion): branches nest, up to a limit.
  Index chain(int depth) {
    std::vector<Index> inputs;
    if (take('[')) {
      if (depth == deepest) fail(fmt::format("branches nest at most {} deep", deepest));
      inputs.push_back(chain(depth + 1));
      while (take(',')) inputs.push_back(chain(depth + 1));
      if (!take(']')) fail("a ',' or ']' is missing");
      if (!take('!')) fail("a '!' and a task must follow the branches");
    }
    Index last = task(std::move(inputs), depth > 0);
    while (take('!')) last = task({last}, depth > 0);
    return last;
  }

  std::string_view line_;
  std::size_t at_ = 0;
  Description description_;
};

}  // namespace

Description Description::parse_line(std::string_view line) { return Parser(line).run(); }

Description Description::parse_words(const std::vector<std::string>& words) {
  if (words.size() == 1) return parse(words[0]);
  std::string line;
  for (const std::string& word : words) {
    // A property that was one word stays one. What ends a branch stays outside the quotes.
    const std::size_t equals = word.find('=');
    const bool is_property = equals != std::string::npos && word.find_first_of(spaces) > equals;
    for (std::size_t k = 0; k < word.size(); ++k) {
      const bool is_special = is_space(word[k]) || word[k] == '!' || word[k] == '"' || word[k] == '\'';
      const char quote = word[k] == '"' ? '\'' : '"';
      line +=
          is_property && k > equals && is_special ? std::string{quote, word[k], quote} : std::string{word[k]};
    }
    line += ' ';
  }
  return parse(line);
}

}  // namespace tomolith
