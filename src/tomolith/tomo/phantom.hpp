#pragma once

#include <cstdint>
#include <vector>

#include "tomolith/compute/array.hpp"
#include "tomolith/tomo/geometry.hpp"

namespace tomolith {

struct Ellipsoid {
  Vec3 center;
  Vec3 radii;
  double value = 1;
  double angle = 0;  ///< From x towards y, in radians.
};

/// Where ellipsoids overlap, their values add.
using Phantom = std::vector<Ellipsoid>;

enum class PhantomKind { inserts, shepp_logan, spheres, cylinder };

Codec<PhantomKind> phantom_codec();

/// A phantom within `radius` of the axis, whose line integrals are about 1 at most. `seed` places the
/// spheres.
Phantom make_phantom(PhantomKind kind, double radius, std::uint64_t seed = 0);

/// The exact line integrals through the pixels' centres.
void project_phantom(const Phantom& phantom, const Geometry& geometry, const View<float>& projections);

/// The values at the voxels' centres. They fade linearly over one voxel at each surface.
void sample_phantom(const Phantom& phantom, const Grid& grid, const View<float>& volume);

}  // namespace tomolith
