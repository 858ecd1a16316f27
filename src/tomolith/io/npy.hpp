#pragma once

#include <vector>

#include "tomolith/core/data_type.hpp"
#include "tomolith/io/file.hpp"

namespace tomolith::io {

/// What the header of an .npy file says.
struct NpyLayout {
  std::vector<Index> extents;
  DataType type = DataType::uint8;  ///< Of each part, for complex numbers.
  bool is_complex = false;
  bool big_endian = false;
  bool fortran_order = false;
  Index start = 0;
};

inline constexpr Index longest_npy_header = Index{1} << 16;

/// `start` is the first `longest_npy_header` bytes of the file `name`, or all of a shorter one.
NpyLayout parse_npy_header(const Path& name, std::string_view start);
/// For an array in C order, of the type that NumPy calls `code`.
std::string npy_header(std::string_view code, Shape shape);

/// The numbers in an .npy file of one row or one column.
std::vector<double> read_npy_list(const Path& path);

}  // namespace tomolith::io
