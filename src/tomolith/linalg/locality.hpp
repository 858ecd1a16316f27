#pragma once

#include "tomolith/linalg/sparse_rows.hpp"

// Orders in which neighbours in a sparse product read neighbouring memory. They change no result beyond
// rounding.

namespace tomolith {

/// The voxels along a Z curve, on which any run is a compact brick.
Order brick_order(Shape shape);

/// The rows, so that any run is a narrow bundle: a row counts as the line between its two farthest voxels.
template <class T>
Order bundle_order(const SparseRows<T>& rows, Shape shape);

/// Where each position stands in `order`.
Order places_in(const Order& order);

}  // namespace tomolith
