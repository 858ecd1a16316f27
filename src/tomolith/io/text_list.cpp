#include "tomolith/io/text_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "tomolith/core/error.hpp"

namespace tomolith::io {
namespace {

constexpr auto nowhere = std::string::npos;

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.find(from, done)) != nowhere; done = at + from.size()) {
    result.append(text, done, at - done).append(to);
  }
  if (done > 0) text = std::move(result.append(text, done));
}

std::optional<double> parse(std::string_view word) {
  if (word.starts_with('+')) word.remove_prefix(1);
  double value = 0;
  const auto [rest, failure] = std::from_chars(word.begin(), word.end(), value);
  return failure == std::errc{} && rest == word.end() ? std::optional(value) : std::nullopt;
}

/// The first number that stands alone in round brackets, as a spreadsheet may write a negative one.
std::string_view lone_in_brackets(std::string_view line) {
  for (std::size_t open = line.find('('); open != nowhere;) {
    const std::size_t next = line.find_first_of("()", open + 1);
    const std::string_view word = line.substr(open + 1, next - open - 1);
    if (next != nowhere && line[next] == ')' && parse(word)) return word;
    open = line.find('(', next);
  }
  return {};
}

std::string_view without_comment(std::string_view line) {
  return line.substr(0, std::min({line.find('#'), line.find('%'), line.find("//")}));
}

}  // namespace

std::string plain_text(const File& file, Index longest, std::string_view complaint) {
  std::string text = file.text(0, file.size() > longest ? 0 : longest);
  // All that matters here is ASCII, which UTF-16 only pads with zeros.
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) std::erase(text.erase(0, 2), '\0');
  if (file.size() > longest || text.find('\0') != nowhere)
    throw InputError(fmt::format("{} is no {}", file.name().string(), complaint));
  for (const auto& [from, to] : std::initializer_list<std::pair<const char*, const char*>>{{"\ufeff", ""},
                                                                                           {"\r\n", "\n"},
                                                                                           {"\r", "\n"},
                                                                                           {"\u2212", "-"},
                                                                                           {"\u00a0", " "},
                                                                                           {"°", " deg"},
                                                                                           {"\xb0", " deg"},
                                                                                           {"\x1a", ""}}) {
    replace_all(text, from, to);
  }
  return text;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::array<bool, 256> table{};
  for (const unsigned char letter : separators) table[letter] = true;
  const auto separates = [&](unsigned char letter) { return table[letter]; };
  std::vector<std::string_view> words;
  words.reserve(8);
  for (auto end = text.begin(), begin = end;
       (begin = std::find_if_not(end, text.end(), separates)) != text.end();) {
    end = std::find_if(begin, text.end(), separates);
    words.emplace_back(begin, end);
  }
  return words;
}

std::optional<double> to_number(std::string_view word) {
  if (word.find(',') == nowhere) return parse(word);
  std::string pointed(word);
  std::ranges::replace(pointed, ',', '.');
  return parse(pointed);
}

std::optional<std::complex<double>> to_complex(std::string_view word) {
  if (!word.ends_with('i') && !word.ends_with('j')) return to_number(word);
  word.remove_suffix(1);
  std::size_t sign = word.find_last_of("+-");
  if (sign != nowhere && sign > 0 && word[sign - 1] == 'e') sign = word.find_last_of("+-", sign - 1);
  if (sign == nowhere) sign = 0;
  const auto real = sign == 0 ? 0.0 : to_number(word.substr(0, sign));
  const auto imaginary = to_number(word.substr(sign));
  return real && imaginary ? std::optional(std::complex(*real, *imaginary)) : std::nullopt;
}

TextList::TextList(const Path& path, Index longest, std::string_view complaint, WordTest is_unit)
    : path_(path), text_(lower_case(plain_text(File(path), longest, complaint))), is_unit_(is_unit) {
  Index number = 0;
  for (std::size_t begin = 0, end = 0; begin < text_.size(); begin = end + 1) {
    end = std::min(text_.find('\n', begin), text_.size());
    std::string_view line = std::string_view(text_).substr(begin, end - begin);
    const std::string_view comment = line.substr(without_comment(line).size());
    line.remove_suffix(comment.size());
    ++number;
    // A spreadsheet's errors would pass for comments.
    for (const std::string_view error : {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!"}) {
      if (comment.starts_with(error))
        throw InputError(fmt::format("{}, line {}: '{}' is not a number", path.string(), number, error));
    }
    const std::vector<std::string_view> found = words(line, false);
    if (found.empty() || (lines_.empty() && !to_complex(found.front()))) continue;
    if (const std::string_view word = lone_in_brackets(line); !word.empty()) {
      throw InputError(fmt::format("line {} of {} has ({}), which may mean -{}; write it without brackets",
                                   number, path.string(), word, word));
    }
    lines_.push_back({number, line});
  }
  has_decimal_commas_ = could_have_decimal_commas();
}

std::string_view TextList::titles() const {
  return std::string_view(text_).substr(0,
                                        lines_.empty() ? nowhere : lines_.front().text.data() - text_.data());
}

std::vector<std::string_view> TextList::column_titles(std::size_t count) const {
  std::vector<std::string_view> found;
  for (std::string_view line : split(titles(), "\n")) {
    line.remove_prefix(std::min(line.find_first_not_of("#%/ "), line.size()));
    const bool is_spaced = line.find_first_of(",;\t|") == nowhere;
    std::vector<std::string_view> cells = split(line, is_spaced ? " " : ",;\t|");
    // A table's index has no title.
    if (cells.size() + 1 == count && line.find_first_of(",;\t") == 0) cells.emplace(cells.begin());
    for (std::string_view& cell : cells) {
      cell.remove_prefix(std::min(cell.find_first_not_of(" \"'"), cell.size()));
      cell = cell.substr(0, cell.find_last_not_of(" \"'") + 1);
    }
    if (cells.size() == count) found = std::move(cells);
  }
  return found;
}

void TextList::require_true_titles(std::string_view layout) const {
  for (const std::string_view line : split(titles(), "\n")) {
    const std::vector<std::string_view> found = words(without_comment(line), has_decimal_commas_);
    const Index numbers = std::ranges::count_if(found, [](auto word) { return to_number(word).has_value(); });
    if (numbers >= 3 && std::ssize(found) - numbers <= 2) {
      throw InputError(
          fmt::format("{}, line {}: '{:.40}' is not a number; {}", path_.string(),
                      1 + std::ranges::count(titles().substr(0, line.data() - text_.data()), '\n'),
                      found.front(), layout));
    }
  }
}

std::vector<std::string_view> TextList::words(std::string_view line, bool keep_commas) const {
  constexpr std::string_view separators = ", \t;|\"'[]()";
  // A spreadsheet that separates cells by commas quotes those that hold one.
  const bool quotes_commas = keep_commas && (line.find(",\"") != nowhere || line.find("\",") != nowhere);
  std::vector<std::string_view> found;
  if (!quotes_commas) found = split(line, separators.substr(keep_commas ? 1 : 0));
  for (std::size_t begin = 0, part = 0; quotes_commas && begin < line.size(); ++part) {
    const std::string_view cells = line.substr(begin, line.find('"', begin) - begin);
    std::ranges::copy(split(cells, separators.substr(part % 2)), std::back_inserter(found));
    begin += cells.size() + 1;
  }
  // Only a comma between two digits stays in its word.
  for (std::string_view& word : found) {
    while (word.starts_with(',')) word.remove_prefix(1);
    while (word.ends_with(',')) word.remove_suffix(1);
  }
  std::erase_if(
      found, [&](std::string_view word) { return word.empty() || (is_unit_ != nullptr && is_unit_(word)); });
  return found;
}

bool TextList::could_have_decimal_commas() const {
  bool any = false;
  for (const Line& line : lines_) {
    for (const std::string_view word : words(line.text, true)) {
      const auto commas = std::ranges::count(word, ',');
      if (commas > 1 || word.find('.') != nowhere) return false;
      any = any || commas == 1;
    }
  }
  return any;
}

}  // namespace tomolith::io
