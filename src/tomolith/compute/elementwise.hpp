#pragma once

#include "tomolith/compute/array.hpp"

namespace tomolith {

void fill(const View<float>& x, float value);

/// Copies `box` elements from one corner of `from` to one of `to`.
void copy_box(const View<const float>& from, Shape from_corner, const View<float>& to, Shape to_corner,
              Shape box);

// Reductions add in double, in a fixed order.
double sum(const View<const float>& x);
double dot(const View<const float>& x, const View<const float>& y);

}  // namespace tomolith
