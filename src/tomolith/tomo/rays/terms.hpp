#pragma once

// From a geometry to the terms of rays.kernel.

#include <span>
#include <vector>

#include "tomolith/tomo/geometry.hpp"
#include "tomolith/tomo/rays/rays.kernel.hpp"

namespace tomolith::rays {

enum class Axis { x, y, z };

/// Terms whose planes lie across one axis.
struct Sweep {
  dialect::TurnedVolume volume{};
  std::vector<dialect::Term> terms;
};

/// A term for each view. Throws if the volume comes too near a source, or a size is beyond the limits.
Sweep sweep_across(const Geometry& geometry, Axis axis);

/// For each axis, the terms of those of `views` in whose rays it has a share. No sweep is empty.
std::vector<Sweep> joseph_sweeps(const Geometry& geometry, std::span<const Index> views);

/// A bound on the reach of any term, in voxels.
double widest_reach(const Geometry& geometry);

/// Whether neither the column nor the depth of a voxel depends on b.
bool is_upright(const Sweep& sweep);

/// Whether most terms show the volume within a few pixels of where the one before does.
bool neighbours_are_alike(const Sweep& sweep);

}  // namespace tomolith::rays
