#pragma once

#include <vector>

#include "tomolith/io/file.hpp"

namespace tomolith::io {

/// The numbers in an .npy file of one row or one column.
std::vector<double> read_npy_list(const Path& path);

}  // namespace tomolith::io
