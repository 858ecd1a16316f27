#pragma once

#include "tomolith/compute/device.hpp"
#include "tomolith/io/picture.hpp"
#include "tomolith/io/stack.hpp"

namespace tomolith {

/// A labelled plane of a volume across `axis`, which is 0 for z, 1 for y and 2 for x. Integers that stand for
/// a range of values become those values.
Panel cut_at(const Reader& volume, int axis, Index place, const Device& cpu);
Panel middle_cut(const Reader& volume, int axis, const Device& cpu);

}  // namespace tomolith
