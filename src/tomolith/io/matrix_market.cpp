// NIST's Matrix Market format. Memory follows the entries that are there, never the count that is promised.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <future>
#include <thread>

#include "tomolith/core/error.hpp"
#include "tomolith/io/text_list.hpp"
#include "tomolith/io/variable.hpp"

namespace tomolith::io {
namespace {

constexpr Index block_bytes = Index{4} << 20;
constexpr Index longest_line = 4096;
constexpr std::string_view blanks = " \t\r";

struct Header {
  bool is_sparse = false;
  Index parts = 1;  ///< The numbers in a value. A pattern has none.
  /// The factors for the real and the imaginary part of the entry across the diagonal, if that is implied.
  std::optional<std::array<double, 2>> mirror;
  Index rows = 0;
  Index columns = 0;
  Index entries = 0;  ///< That are written.
  Index start = 0;    ///< The byte at which they begin.

  Index kept_parts() const { return std::max<Index>(parts, 1); }
  /// A skew-symmetric array leaves out its diagonal.
  Index first_diagonal() const { return mirror && (*mirror)[0] < 0 ? 1 : 0; }
};

struct Entries {
  std::vector<std::int32_t> rows;
  std::vector<std::int32_t> columns;
  std::vector<double> values;
};

[[noreturn]] void fail_at(const File& file, Index byte, std::string_view problem) {
  Index line = 1;
  for (Index at = 0; at < byte; at += block_bytes)
    line += std::ranges::count(file.text(at, std::min(block_bytes, byte - at)), '\n');
  throw FileError(fmt::format("line {} of {}: {}; correct it", line, file.name().string(), problem));
}

std::optional<Index> whole_number(std::string_view word, Index least, Index most) {
  const auto number = to_number(word);
  if (!number || *number != std::floor(*number) || *number < least || *number > most) return std::nullopt;
  return static_cast<Index>(*number);
}

Header parse_banner(const File& file, const std::string& line) {
  const std::vector<std::string_view> words = split(line, blanks);
  const auto choice = [&](std::size_t k, std::initializer_list<std::string_view> choices) {
    const auto* found = k < words.size() ? std::ranges::find(choices, words[k]) : choices.end();
    if (found == choices.end())
      fail_at(
          file, 0,
          fmt::format("'{:.70}' is no banner like '%%MatrixMarket matrix coordinate real general'", line));
    return found - choices.begin();
  };
  choice(1, {"matrix"});
  Header header{.is_sparse = choice(2, {"array", "coordinate"}) == 1};
  header.parts = std::array{
      1, 1, 1, 2,
      0}[choice(3, {"real", "double", "integer", "complex", header.is_sparse ? "pattern" : "real"})];
  if (const auto symmetry = choice(4, {"general", "symmetric", "skew-symmetric", "hermitian"}); symmetry > 0)
    header.mirror = {symmetry == 2 ? -1.0 : 1.0, symmetry == 1 ? 1.0 : -1.0};
  return header;
}

Header read_header(const File& file) {
  const std::string text = file.text(0, block_bytes);
  Header header = parse_banner(file, lower_case(text.substr(0, text.find('\n'))));
  std::vector<std::string_view> words;
  std::size_t begin = 0;
  for (std::size_t end = text.find('\n'); words.empty() || words.front().starts_with('%');) {
    if (end >= text.size()) fail_damaged(file.name(), "it has no line with its size");
    begin = end + 1;
    end = std::min(text.find('\n', begin), text.size());
    words = split(std::string_view(text).substr(begin, end - begin), blanks);
    header.start = static_cast<Index>(end) + 1;
  }
  const auto size = [&](std::size_t k, Index least, Index most) {
    const auto number =
        words.size() == (header.is_sparse ? 3 : 2) ? whole_number(words[k], least, most) : std::nullopt;
    if (!number) {
      fail_at(file, static_cast<Index>(begin),
              fmt::format("it must give the rows and columns, from 1 to {}{}", Matrix::longest_side,
                          header.is_sparse ? ", and the entries" : ""));
    }
    return *number;
  };
  header.rows = size(0, 1, Matrix::longest_side);
  header.columns = size(1, 1, Matrix::longest_side);
  if (header.mirror && header.rows != header.columns)
    fail_at(file, static_cast<Index>(begin), "a symmetric matrix must be square");
  const Index side = header.rows - header.first_diagonal();
  header.entries = header.is_sparse ? size(2, 0, Index{1} << 53)
                   : header.mirror  ? side * (side + 1) / 2
                                    : header.rows * header.columns;
  return header;
}

/// Returns what is wrong with the entry, if anything.
std::string add_entry(const Header& header, const std::vector<std::string_view>& words, Entries& entries) {
  const Index indices = header.is_sparse ? 2 : 0;
  if (std::ssize(words) != indices + header.parts)
    return fmt::format("it has {} numbers instead of {}", words.size(), indices + header.parts);
  for (Index k = 0; k < indices; ++k) {
    const Index count = k == 0 ? header.rows : header.columns;
    const auto index = whole_number(words[k], 1, count);
    if (!index)
      return fmt::format("'{:.20}' is no {} from 1 to {}", words[k], k == 0 ? "row" : "column", count);
    (k == 0 ? entries.rows : entries.columns).push_back(static_cast<std::int32_t>(*index - 1));
  }
  if (header.parts == 0) entries.values.push_back(1);
  for (Index k = indices; k < std::ssize(words); ++k) {
    const auto value = to_number(words[k]);
    if (!value || !std::isfinite(*value)) return fmt::format("'{:.40}' is no finite number", words[k]);
    entries.values.push_back(*value);
  }
  return "";
}

/// The lines that start in the block from `first`.
Entries read_block(const File& file, const Header& header, Index first) {
  const std::string text = file.text(first - 1, 1 + block_bytes + longest_line);
  Entries entries;
  for (std::size_t end = text.find('\n'); end < std::min<std::size_t>(block_bytes, text.size());) {
    const std::size_t begin = end + 1;
    const Index byte = first - 1 + static_cast<Index>(begin);
    end = std::min(text.find('\n', begin), text.size());
    const std::vector<std::string_view> words =
        split(std::string_view(text).substr(begin, end - begin), blanks);
    if (!words.empty() && words.front().starts_with('%')) continue;
    if (end - begin >= longest_line) fail_at(file, byte, "it is too long");
    if (words.empty()) continue;
    if (const std::string problem = add_entry(header, words, entries); !problem.empty())
      fail_at(file, byte, problem);
  }
  return entries;
}

Entries read_entries(const File& file, const Header& header) {
  const Index count = divide_up(std::max<Index>(file.size() - header.start, 0), block_bytes);
  const Index threads = std::clamp<Index>(std::thread::hardware_concurrency(), 1, 16);
  std::vector<std::future<Entries>> blocks;
  Entries all;
  for (Index done = 0; done < count; ++done) {
    for (Index next = std::ssize(blocks); next < std::min(count, done + threads); ++next)
      blocks.push_back(std::async(std::launch::async, read_block, std::cref(file), header,
                                  header.start + next * block_bytes));
    const Entries block = blocks[done].get();
    all.rows.insert(all.rows.end(), block.rows.begin(), block.rows.end());
    all.columns.insert(all.columns.end(), block.columns.begin(), block.columns.end());
    all.values.insert(all.values.end(), block.values.begin(), block.values.end());
  }
  if (const Index found = std::ssize(all.values) / header.kept_parts(); found != header.entries)
    fail_damaged(file.name(), fmt::format("it promises {} entries, but has {}", header.entries, found));
  return all;
}

void mirror_entries(const Header& header, Entries& entries) {
  for (Index i = 0; i < header.entries; ++i) {
    if (entries.rows[i] == entries.columns[i]) continue;
    entries.rows.push_back(entries.columns[i]);
    entries.columns.push_back(entries.rows[i]);
    for (Index k = 0; k < header.kept_parts(); ++k)
      entries.values.push_back((*header.mirror)[k] * entries.values[i * header.kept_parts() + k]);
  }
}

/// The whole array from the columns of its lower triangle.
std::vector<double> mirror_triangle(const Header& header, const std::vector<double>& triangle) {
  const Index n = header.rows;
  std::vector<double> values(n * n * header.parts);
  auto next = triangle.begin();
  for (Index column = 0; column < n; ++column) {
    for (Index row = column + header.first_diagonal(); row < n; ++row) {
      for (Index k = 0; k < header.parts; ++k, ++next) {
        values[(row * n + column) * header.parts + k] = (*header.mirror)[k] * *next;
        values[(column * n + row) * header.parts + k] = *next;
      }
    }
  }
  return values;
}

}  // namespace

Variable read_matrix_market(const Path& path) {
  const File file(path);
  const Header header = read_header(file);
  Entries entries = read_entries(file, header);
  if (header.mirror && header.is_sparse) mirror_entries(header, entries);
  if (header.mirror && !header.is_sparse) entries.values = mirror_triangle(header, entries.values);
  return {"",
          {header.rows, header.columns},
          {.storage = header.is_sparse ? Storage::coo : Storage::dense_columns,
           .row_indices = Numbers::own(std::move(entries.rows)),
           .column_indices = Numbers::own(std::move(entries.columns)),
           .values = Numbers::own(std::move(entries.values), header.parts == 2)}};
}

}  // namespace tomolith::io
