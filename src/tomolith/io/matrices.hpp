#pragma once

#include <array>

#include "tomolith/core/matrix.hpp"
#include "tomolith/io/file.hpp"

namespace tomolith::io {

// `dataset` names a variable of a .mat file or an array of an .npz file. It may be empty where only one fits.

/// Reads Matrix Market (.mtx), SciPy's .npz, MATLAB's .mat or a dense .npy. The result owns its arrays.
/// `validate`, which `matrix_operator` calls, checks its entries. `rows` may choose some rows from the
/// matrix's size: of CSR in .npz and of dense rows in .npy or .npz, the others are then never in memory.
Matrix read_matrix(const Path& path, const std::string& dataset = "",
                   const std::function<Range(Index rows, Index columns)>& rows = nullptr);

/// Real or complex numbers with any number of axes, the last of which runs fastest.
struct DenseArray {
  std::vector<Index> extents;
  Numbers values;
};

/// Reads a dense array from .npy, .npz or .mat, such as a starting image. It keeps its extents and indices,
/// so MATLAB's `u(i, j, k)` is at `(i - 1, j - 1, k - 1)`.
DenseArray read_array(const Path& path, const std::string& dataset = "");

/// Reads a row or column of finite real or complex numbers from .npy, .npz, .mat, .mtx or text.
Numbers read_vector(const Path& path, const std::string& dataset = "");

/// Writes complex64 or complex128. `shape` counts complex numbers; `values` are float32 or float64 parts.
void write_complex_npy(const Path& path, Shape shape, const Numbers& values, bool overwrite);

/// Straight paths and what was measured along each, in the file's own units.
struct PathTable {
  Index dimensions = 3;                         ///< With 2, every `z` is 0.
  std::vector<std::array<double, 3>> emitters;  ///< `x`, `y`, `z`
  std::vector<std::array<double, 3>> receivers;
  std::vector<double> values;
};

/// Reads rows of `emitter x y z, receiver x y z, value`, or the same without `z`, from text, .npy, .npz or
/// .mat.
PathTable read_paths(const Path& path, const std::string& dataset = "");

}  // namespace tomolith::io
