#pragma once

#include "tomolith/core/matrix.hpp"
#include "tomolith/io/file.hpp"

// What the readers behind matrices.hpp share.

namespace tomolith::io {

/// An array of numbers in a file. One that is only listed has no arrays in its `matrix`.
struct Variable {
  std::string name;
  std::vector<Index> extents;
  /// Its `rows` and `columns` are unset. `dense_columns` means that the first of any number of axes runs
  /// fastest.
  Matrix matrix;

  bool is_cut = false;  ///< Its `matrix` has only the wanted rows.

  /// The number of axes that are longer than 1.
  Index long_axes() const;
  /// "A (300 x 400, sparse)"
  std::string description() const;
};

/// Which of a file's variables the caller wants.
struct Wanted {
  const char* what;
  bool (*fits)(const Variable&);
  std::string dataset;
  /// Of a matrix. A reader may leave out the others.
  std::function<Range(Index rows, Index columns)> rows;
};

/// The variable that is named, or else the only one, or the only one that fits. Throws with the choices.
const Variable& choose(const Path& path, const std::vector<Variable>& listed, const Wanted& wanted);

/// The most bytes that one byte can inflate to.
inline constexpr Index most_inflation = 1032;

/// The product of `extents`. Throws, without overflowing, if a file that has room for `most` promises more.
Index checked_count(const Path& path, const std::vector<Index>& extents, Index most);

/// Uninitialised numbers, and their bytes for the reader to fill.
std::pair<Numbers, std::byte*> allocate_numbers(const Path& path, DataType type, Index size, bool is_complex);

Variable read_matrix_market(const Path& path);
Variable read_npy_variable(const Path& path, const Wanted& wanted);
Variable read_npz(const Path& path, const Wanted& wanted);
Variable read_matlab(const Path& path, const Wanted& wanted);

}  // namespace tomolith::io
