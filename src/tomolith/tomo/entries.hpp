#pragma once

#include <vector>

#include "tomolith/tomo/geometry.hpp"

namespace tomolith {

/// The non-zero entries of a matrix, in no order.
struct Entries {
  std::vector<Index> rows;
  std::vector<Index> columns;
  std::vector<float> values;
};

/// The projector's matrix: a row for each pixel of the projections and a column for each voxel, both in C
/// order. Throws `MemoryError` if it would not fit the host.
Entries projector_entries(const Geometry& geometry);

}  // namespace tomolith
