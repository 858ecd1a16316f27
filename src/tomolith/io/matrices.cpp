#include "tomolith/io/matrices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "tomolith/core/error.hpp"
#include "tomolith/io/npy.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/io/stack.hpp"
#include "tomolith/io/text_list.hpp"
#include "tomolith/io/variable.hpp"

namespace tomolith::io {
namespace {

constexpr Index longest_text = Index{1} << 32;

/// By the file's signature or else its extension. Nothing for any other file, which may be text.
std::optional<Variable> read_variable(const Path& path, const Wanted& wanted) {
  const std::string start = File(path).text(0, 32);
  std::string kind = extension_of(path);
  if (start.starts_with("\x93NUMPY")) kind = ".npy";
  if (start.starts_with("PK\3\4")) kind = ".npz";
  if (start.starts_with("MATLAB 5") || start.starts_with("MATLAB 7")) kind = ".mat";
  if (lower_case(start).find("%matrixmarket") != std::string::npos) kind = ".mtx";
  if (start.starts_with("\x1f\x8b"))
    throw FileError(fmt::format("{} is compressed; unpack it with gunzip", path.string()));
  if (kind == ".npz") return read_npz(path, wanted);
  if (kind == ".mat") return read_matlab(path, wanted);
  if (!wanted.dataset.empty()) {
    throw InputError(fmt::format("{} has no dataset '{}'; only .mat and .npz files name their arrays",
                                 path.string(), wanted.dataset));
  }
  if (kind == ".npy") return read_npy_variable(path, wanted);
  if (kind == ".mtx") return read_matrix_market(path);
  return std::nullopt;
}

[[noreturn]] void fail_format(const Path& path) {
  throw FileError(
      fmt::format("{} is in no known format; give Matrix Market, .npz, .mat or .npy", path.string()));
}

[[noreturn]] void fail_shape(const Path& path, const Variable& variable, std::string_view needed) {
  throw InputError(
      fmt::format("{} holds the array {}, but {}", path.string(), variable.description(), needed));
}

/// The values of a dense variable, with the last axis running fastest.
Numbers in_c_order(const Path& path, const Variable& variable) {
  const Numbers& values = variable.matrix.values;
  if (!variable.matrix.is_dense())
    fail_shape(path, variable, "it must be dense; save it after full() or .toarray()");
  if (values.size == 0) fail_shape(path, variable, "it must not be empty");
  if (variable.matrix.storage == Storage::dense_rows || variable.long_axes() < 2) return values;
  const auto [ordered, out] = allocate_numbers(path, values.type, values.size, values.is_complex);
  const Index bytes = size_of(values.type) * values.parts();
  for (Index from = 0; from < values.size; ++from) {
    Index to = 0;
    Index rest = from;
    for (const Index extent : variable.extents) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(out + to * bytes, static_cast<const std::byte*>(values.data) + from * bytes, bytes);
  }
  return ordered;
}

/// The position of the first part that is NaN or infinite.
std::optional<Index> first_not_finite(const std::vector<double>& parts) {
  const auto bad = std::ranges::find_if_not(parts, [](double part) { return std::isfinite(part); });
  return bad == parts.end() ? std::nullopt : std::optional(bad - parts.begin());
}

[[noreturn]] void fail_word(const Path& path, const TextList::Line& line, std::string_view word) {
  throw InputError(fmt::format("line {} of {}: '{:.40}' is not a finite number; correct it", line.number,
                               path.string(), word));
}

Numbers parse_vector(const Path& path) {
  const TextList list(path, longest_text, "list of numbers; give text, .npy, .npz, .mat or .mtx");
  if (list.lines().empty())
    throw InputError(fmt::format("{} holds no numbers; give one per line", path.string()));
  // Untitled, two columns could as well be a running number and a value.
  const bool in_pairs =
      list.titles().find("imag") != std::string::npos && list.words(list.lines().front()).size() == 2;
  bool is_complex = false;
  std::vector<double> parts;
  for (const TextList::Line& line : list.lines()) {
    const std::vector<std::string_view> words = list.words(line);
    if (list.lines().size() > 1 && words.size() != (in_pairs ? 2 : 1)) {
      throw InputError(
          fmt::format("line {} of {} has {} columns, '{:.40}'; give one column or one line, and write "
                      "complex numbers as 1+2j or under the titles 'real imag'",
                      line.number, path.string(), words.size(), line.text));
    }
    for (const std::string_view word : words) {
      const auto value = in_pairs ? to_number(word) : to_complex(word);
      if (!value || !std::isfinite(value->real()) || !std::isfinite(value->imag()))
        fail_word(path, line, word);
      is_complex = is_complex || word.back() == 'i' || word.back() == 'j';
      parts.push_back(value->real());
      if (!in_pairs) parts.push_back(value->imag());
    }
  }
  if (in_pairs || is_complex) return Numbers::own(std::move(parts), true);
  for (std::size_t i = 0; i < parts.size() / 2; ++i) parts[i] = parts[2 * i];
  parts.resize(parts.size() / 2);
  return Numbers::own(std::move(parts));
}

constexpr std::string_view path_columns =
    "a path is 7 numbers (emitter x y z, receiver x y z, value), or 5 in a plane";

bool is_path_table(const Variable& variable) {
  return variable.extents.size() == 2 && (variable.extents[1] == 5 || variable.extents[1] == 7);
}

/// The axis in a title such as "emitter_x", "y1" or "z_rx", or a space.
char axis_named(std::string_view title) {
  char axis = ' ';
  for (std::size_t i = 0; i < title.size(); ++i) {
    const bool role = i > 0 && title[i] == 'x' && (title[i - 1] == 't' || title[i - 1] == 'r');
    if (title[i] >= 'x' && title[i] <= 'z' && (axis == ' ' || !role)) axis = title[i];
  }
  return axis;
}

/// The column of each of a path's numbers, if the titles name both ends and leave one column for the value.
std::vector<Index> titled_columns(const TextList& list) {
  const std::vector<std::string_view> words = list.words(list.lines().front());
  const std::vector<std::string_view> titles = list.column_titles(words.size());
  const auto is_one_of = [](std::string_view word, std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, word) > 0;
  };
  std::map<std::pair<int, char>, Index> ends;
  std::vector<Index> others;
  std::vector<Index> named;
  for (Index column = 0; column < std::ssize(titles); ++column) {
    std::string name;
    for (const std::string_view part :
         split(titles[column].substr(0, titles[column].find_first_of("([")), " _-."))
      name += part;
    const char axis = axis_named(name);
    const std::string role = axis == ' '            ? "?"
                             : name.front() == axis ? name.substr(1)
                                                    : name.substr(0, name.size() - 1);
    const bool is_emitter =
        is_one_of(role, {"e", "emitter", "t", "tx", "transmitter", "s", "source", "sender", "1"});
    if (is_emitter || is_one_of(role, {"r", "rx", "receiver", "2"})) {
      if (!ends.emplace(std::pair(is_emitter ? 0 : 1, axis), column).second) return {};
    } else if (to_number(words[column])) {
      others.push_back(column);
      if (is_one_of(name, {"t", "time", "tof", "delay", "value", "attenuation"})) named.push_back(column);
    }
  }
  std::string axes;
  std::vector<Index> columns;
  for (const auto& [end, column] : ends) {
    axes += end.second;
    columns.push_back(column);
  }
  const std::vector<Index>& values = others.size() == 1 ? others : named;
  if ((axes != "xyxy" && axes != "xyzxyz") || values.size() != 1) return {};
  columns.push_back(values.front());
  return columns;
}

/// Other columns are taken by position, so titles that name the axes in another order would be misread.
void require_usual_order(const Path& path, std::string_view titles, Index columns) {
  for (const std::string_view line : split(titles, "\n")) {
    std::string axes;
    const bool spaced = line.find_first_of(",;\t") == std::string_view::npos;
    for (const std::string_view title : split(line, spaced ? " #%" : ",;\t")) axes += axis_named(title);
    if (std::ssize(axes) == columns && std::ranges::count(axes, 'x') >= 2 &&
        std::ranges::count(axes, 'y') >= 2 && !axes.starts_with(columns == 5 ? "xyxy" : "xyzxyz")) {
      throw InputError(fmt::format("the titles of {}, '{}', are in another order than expected; {}",
                                   path.string(), line, path_columns));
    }
  }
}

Variable parse_paths(const Path& path) {
  const TextList list(path, longest_text, "table of paths; give text such as CSV, or .npy, .npz or .mat");
  list.require_true_titles(path_columns);
  if (list.lines().empty())
    throw InputError(fmt::format("{} holds no paths; {}", path.string(), path_columns));
  const std::vector<Index> titled = titled_columns(list);
  const Index width = std::ssize(list.words(list.lines().front()));
  const Index columns = titled.empty() ? width : std::ssize(titled);
  std::vector<double> cells;
  for (const TextList::Line& line : list.lines()) {
    const std::vector<std::string_view> words = list.words(line);
    for (const std::string_view word :
         titled.empty() || std::ssize(words) != width ? words : taken_at(words, titled)) {
      const auto value = to_number(word);
      if (!value || !std::isfinite(*value)) fail_word(path, line, word);
      cells.push_back(*value);
    }
    if (std::ssize(words) != width || (columns != 5 && columns != 7)) {
      throw InputError(fmt::format(
          "line {} of {} has {} numbers, but {}", line.number, path.string(), words.size(),
          std::ssize(words) == width ? std::string(path_columns) : fmt::format("the first has {}", width)));
    }
  }
  if (titled.empty()) require_usual_order(path, list.titles(), columns);
  return {"",
          {std::ssize(list.lines()), columns},
          {.storage = Storage::dense_rows, .values = Numbers::own(std::move(cells))}};
}

}  // namespace

Matrix read_matrix(const Path& path, const std::string& dataset,
                   const std::function<Range(Index, Index)>& rows) {
  const auto fits = [](const Variable& listed) {
    return listed.extents.size() == 2 && listed.long_axes() == 2;
  };
  std::optional<Variable> variable = read_variable(path, {"matrix", fits, dataset, rows});
  if (!variable) fail_format(path);
  if (variable->extents.size() != 2) fail_shape(path, *variable, "a matrix has two axes");
  Matrix& matrix = variable->matrix;
  matrix.rows = variable->extents[0];
  matrix.columns = variable->extents[1];
  const Range wanted = rows ? rows(matrix.rows, matrix.columns) : Range{0, matrix.rows};
  if (variable->is_cut) matrix.rows = wanted.size();
  if (wanted.size() == matrix.rows) return matrix;
  validate(matrix);
  return take_rows(matrix, wanted);
}

DenseArray read_array(const Path& path, const std::string& dataset) {
  const auto fits = [](const Variable& listed) { return listed.matrix.is_dense() && listed.long_axes() > 0; };
  const std::optional<Variable> variable = read_variable(path, {"array", fits, dataset});
  if (!variable) fail_format(path);
  return {variable->extents, in_c_order(path, *variable)};
}

Numbers read_vector(const Path& path, const std::string& dataset) {
  const auto fits = [](const Variable& listed) { return listed.long_axes() == 1; };
  const std::optional<Variable> variable = read_variable(path, {"data", fits, dataset});
  if (!variable) return parse_vector(path);
  if (variable->long_axes() > 1)
    fail_shape(path, *variable, "the data must be one row or column, in the order of the matrix's rows");
  Numbers values = in_c_order(path, *variable);
  if (const auto bad = first_not_finite(values.to_vector<double>())) {
    throw InputError(fmt::format("value {} of {} (counting from 0) is NaN or infinite", *bad / values.parts(),
                                 path.string()));
  }
  return values;
}

void write_complex_npy(const Path& path, Shape shape, const Numbers& values, bool overwrite) {
  if (!values.is_complex || values.size != shape.size() ||
      (values.type != DataType::float32 && values.type != DataType::float64))
    throw InputError(
        fmt::format("{} needs {} complex numbers in float32 or float64", path.string(), to_string(shape)));
  const std::string header = npy_header(values.type == DataType::float32 ? "<c8" : "<c16", shape);
  const Index bytes = 2 * values.size * size_of(values.type);
  Output output(path, std::ssize(header) + bytes, overwrite);
  output.file().write(0, std::ssize(header), header.data());
  output.file().write(std::ssize(header), bytes, values.data);
  output.commit();
}

PathTable read_paths(const Path& path, const std::string& dataset) {
  std::optional<Variable> variable = read_variable(path, {"table of paths", is_path_table, dataset});
  if (!variable) variable = parse_paths(path);
  if (!is_path_table(*variable)) fail_shape(path, *variable, path_columns);
  if (variable->matrix.values.is_complex) fail_shape(path, *variable, "it must be real");
  const std::vector<double> cells = in_c_order(path, *variable).to_vector<double>();
  const Index columns = variable->extents[1];
  if (const auto bad = first_not_finite(cells)) {
    throw InputError(fmt::format("row {}, column {} of {} (counting from 0) is NaN or infinite",
                                 *bad / columns, *bad % columns, path.string()));
  }
  PathTable table{.dimensions = columns / 2};
  for (auto row = cells.begin(); row != cells.end(); row += columns) {
    std::copy_n(row, table.dimensions, table.emitters.emplace_back().begin());
    std::copy_n(row + table.dimensions, table.dimensions, table.receivers.emplace_back().begin());
    table.values.push_back(row[columns - 1]);
  }
  return table;
}

}  // namespace tomolith::io
