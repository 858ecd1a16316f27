#pragma once

#include "tomolith/tomo/geometry.hpp"

namespace tomolith {

/// The lowest and the highest z of the rays through the pixels' centres, within `radius` of the axis. Rays
/// along the axis make them infinite.
std::array<double, 2> heights_crossed(const Geometry& geometry, double radius);

}  // namespace tomolith
