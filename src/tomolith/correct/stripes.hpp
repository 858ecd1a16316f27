#pragma once

#include "tomolith/compute/array.hpp"

namespace tomolith {

enum class Rings { none, fast, full };

struct Stripes {
  Rings mode = Rings::none;
  /// The columns over which the object is taken to be smooth. Stripes of 1.5 times as many can be found.
  Index size = 21;
  /// The column of the axis. What lies alike on both sides of it belongs to the object.
  double center = 0;
};

/// Removes the stripes of each row's sinogram from finite line integrals `(view, row, column)`, in place.
/// `fast` gives each column one offset. `full` sorts each column, after Vo, Atwood and Drakopoulos (2018), so
/// that the offset follows the value. It also finds wide stripes, and interpolates dead columns.
void remove_stripes(const View<float>& integrals, const Stripes& stripes);

/// The floats that this needs for each pixel of a view.
inline constexpr Index stripe_floats = 24;

}  // namespace tomolith
