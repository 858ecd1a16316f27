#pragma once

#include <complex>
#include <optional>
#include <vector>

#include "tomolith/io/file.hpp"

namespace tomolith::io {

/// A text file with plain line ends and signs. One that is binary or over `longest` bytes "is no
/// `complaint`".
std::string plain_text(const File& file, Index longest, std::string_view complaint);

/// The non-empty runs of `text` between `separators`.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// A comma counts as a decimal point.
std::optional<double> to_number(std::string_view word);
/// Also takes "1-2j" and "3i".
std::optional<std::complex<double>> to_complex(std::string_view word);

/// Numbers in lines and columns, as people type them and spreadsheets save them: any line ends, UTF-8 or
/// UTF-16, titles, comments, quotes, brackets and decimal commas.
class TextList {
 public:
  struct Line {
    Index number = 0;
    std::string_view text;
  };
  using WordTest = bool (*)(std::string_view);

  /// A file that is binary or over `longest` bytes "is no `complaint`". Words that pass `is_unit` are
  /// skipped.
  TextList(const Path& path, Index longest, std::string_view complaint, WordTest is_unit = nullptr);
  TextList(const TextList&) = delete;
  TextList& operator=(const TextList&) = delete;

  /// The whole file, in lower case.
  const std::string& text() const { return text_; }
  /// All that comes before the first number.
  std::string_view titles() const;
  /// The cells of the last line of titles that has `count` of them, without quotes. Empty if none has.
  std::vector<std::string_view> column_titles(std::size_t count) const;
  /// Throws for a title that looks like a first row with a slip in its first number. `layout` describes a
  /// row.
  void require_true_titles(std::string_view layout) const;
  /// Without the titles, comments and blank lines.
  const std::vector<Line>& lines() const { return lines_; }
  bool has_decimal_commas() const { return has_decimal_commas_; }
  std::vector<std::string_view> words(const Line& line) const {
    return words(line.text, has_decimal_commas_);
  }

 private:
  std::vector<std::string_view> words(std::string_view line, bool keep_commas) const;
  bool could_have_decimal_commas() const;

  Path path_;
  std::string text_;
  WordTest is_unit_;
  std::vector<Line> lines_;
  bool has_decimal_commas_ = false;
};

}  // namespace tomolith::io
