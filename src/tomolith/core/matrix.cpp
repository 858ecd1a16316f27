#include "tomolith/core/matrix.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

/// The first of `numbers` with a part that is not `good`.
template <class Good>
std::optional<Index> first_bad(const Numbers& numbers, const Loop& loop, const Good& good) {
  constexpr Index share = Index{1} << 18;
  const Index count = numbers.size * numbers.parts();
  std::vector<Index> found(divide_up(count, share), count);
  const auto search = [&](Index part) {
    visit(numbers.type, [&]<class T>(T) {
      const T* all = static_cast<const T*>(numbers.data);
      const T* end = all + std::min(count, (part + 1) * share);
      const T* bad = std::find_if_not(all + part * share, end, good);
      if (bad != end) found[part] = bad - all;
    });
  };
  if (loop) {
    loop(std::ssize(found), search);
  } else {
    for (Index part = 0; part < std::ssize(found); ++part) search(part);
  }
  const auto first = std::ranges::min_element(found);
  if (first == found.end() || *first == count) return std::nullopt;
  return *first / numbers.parts();
}

Index index_at(const Numbers& numbers, Index position) {
  Index index = 0;
  numbers.read(position, std::span(&index, 1));
  return index;
}

void require_integers(const char* what, const Numbers& numbers, Index count) {
  if (numbers.is_complex || numbers.type == DataType::float32 || numbers.type == DataType::float64)
    throw InputError(fmt::format("the matrix's {} must be integers, not {}", what, to_string(numbers.type)));
  if (numbers.size != count)
    throw InputError(fmt::format("the matrix has {} {}, but needs {}", numbers.size, what, count));
}

void require_offsets(const char* line, const Numbers& offsets, Index lines, Index entries) {
  require_integers(fmt::format("{} offsets", line).c_str(), offsets, lines + 1);
  const std::vector<Index> all = offsets.to_vector<Index>();
  if (all.front() != 0)
    throw InputError(fmt::format("the matrix's {} offsets start at {}, not at 0", line, all.front()));
  if (const auto drop = std::ranges::is_sorted_until(all); drop != all.end()) {
    throw InputError(fmt::format("the matrix's {} offset {} is {}, less than the {} before it", line,
                                 drop - all.begin(), *drop, drop[-1]));
  }
  if (all.back() != entries) {
    throw InputError(
        fmt::format("the matrix's {} offsets end at {}, but it has {} values", line, all.back(), entries));
  }
}

/// "entry 7 of the matrix (row 2, column 5, counting from 0)"
std::string describe(const Matrix& matrix, Index entry) {
  const auto line = [&] {
    const std::vector<Index> offsets = matrix.offsets.to_vector<Index>();
    return std::ranges::upper_bound(offsets, entry) - offsets.begin() - 1;
  };
  Index row = entry / matrix.columns;
  Index column = entry % matrix.columns;
  if (matrix.storage == Storage::dense_columns) {
    row = entry % matrix.rows;
    column = entry / matrix.rows;
  } else if (!matrix.is_dense()) {
    row = matrix.storage == Storage::csr ? line() : index_at(matrix.row_indices, entry);
    column = matrix.storage == Storage::csc ? line() : index_at(matrix.column_indices, entry);
  }
  return fmt::format("entry {} of the matrix (row {}, column {}, counting from 0)", entry, row, column);
}

void require_arrays(const Matrix& matrix) {
  if (std::min(matrix.rows, matrix.columns) < 1 ||
      std::max(matrix.rows, matrix.columns) > Matrix::longest_side) {
    throw InputError(fmt::format("the matrix is {} x {}, but each side must be from 1 to {}", matrix.rows,
                                 matrix.columns, Matrix::longest_side));
  }
  const Index entries = matrix.values.size;
  if (matrix.is_dense()) {
    if (entries == matrix.rows * matrix.columns) return;
    throw InputError(
        fmt::format("the dense matrix is {} x {}, but has {} values", matrix.rows, matrix.columns, entries));
  }
  if (matrix.storage != Storage::csr) require_integers("row indices", matrix.row_indices, entries);
  if (matrix.storage != Storage::csc) require_integers("column indices", matrix.column_indices, entries);
  if (matrix.storage == Storage::csr) require_offsets("row", matrix.offsets, matrix.rows, entries);
  if (matrix.storage == Storage::csc) require_offsets("column", matrix.offsets, matrix.columns, entries);
}

}  // namespace

Matrix take_rows(const Matrix& matrix, Range rows) {
  const Index parts = matrix.values.parts();
  std::vector<double> values;
  std::vector<Index> row_indices;
  std::vector<Index> column_indices;
  const auto take = [&](Index entry) {
    values.resize(values.size() + parts);
    matrix.values.read(entry, std::span(values).last(parts));
  };
  if (matrix.is_dense()) {
    const bool by_rows = matrix.storage == Storage::dense_rows;
    for (Index row = rows.begin; row < rows.end; ++row) {
      for (Index column = 0; column < matrix.columns; ++column)
        take(by_rows ? row * matrix.columns + column : column * matrix.rows + row);
    }
  }
  const std::vector<Index> offsets = matrix.offsets.to_vector<Index>();
  for (Index entry = 0, line = 0; !matrix.is_dense() && entry < matrix.values.size; ++entry) {
    while (matrix.storage != Storage::coo && entry >= offsets[line + 1]) ++line;
    const Index row = matrix.storage == Storage::csr ? line : index_at(matrix.row_indices, entry);
    if (!rows.contains(row)) continue;
    row_indices.push_back(row - rows.begin);
    column_indices.push_back(matrix.storage == Storage::csc ? line : index_at(matrix.column_indices, entry));
    take(entry);
  }
  return {matrix.is_dense() ? Storage::dense_rows : Storage::coo,
          rows.size(),
          matrix.columns,
          {},
          Numbers::own(std::move(row_indices)),
          Numbers::own(std::move(column_indices)),
          Numbers::own(std::move(values), matrix.values.is_complex)};
}

void validate(const Matrix& matrix, DataType precision, const Loop& loop) {
  require_arrays(matrix);
  const auto require_inside = [&](const Numbers& indices, Index count) {
    const auto inside = [count](auto index) {
      return static_cast<Index>(index) >= 0 && static_cast<Index>(index) < count;
    };
    if (const auto entry = first_bad(indices, loop, inside)) {
      throw InputError(fmt::format("{} lies outside its {} rows and {} columns", describe(matrix, *entry),
                                   matrix.rows, matrix.columns));
    }
  };
  if (!matrix.is_dense() && matrix.storage != Storage::csr) require_inside(matrix.row_indices, matrix.rows);
  if (!matrix.is_dense() && matrix.storage != Storage::csc)
    require_inside(matrix.column_indices, matrix.columns);

  const double largest =
      precision == DataType::float32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  const auto finite = [largest](auto value) { return std::abs(static_cast<double>(value)) <= largest; };
  if (const auto entry = first_bad(matrix.values, loop, finite)) {
    throw InputError(
        fmt::format("{} is NaN or infinite in {}", describe(matrix, *entry), to_string(precision)));
  }
}

}  // namespace tomolith
