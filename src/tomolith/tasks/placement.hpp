#pragma once

#include "tomolith/tasks/resources.hpp"
#include "tomolith/tasks/solver.hpp"
#include "tomolith/tomo/split.hpp"

namespace tomolith {

/// The device memory for solving `geometry` with a projector, with all vectors on the device.
Index solver_memory(const Device& device, const Geometry& geometry, VectorCounts counts);

/// Where this rank's part of a solver's vectors goes: on the device if it fits the budget. Otherwise in the
/// host's memory, for a GPU and if there is room, or else in nameless files in the scratch folder, which
/// vanish with the process.
Placement choose_placement(const Device& device, const ResourceOptions& resources, const Geometry& geometry,
                           VectorCounts counts, Monitor& monitor);

/// Room for an intermediate stack, chosen in the same way.
std::shared_ptr<Store> make_scratch(const Device& device, const ResourceOptions& resources, Index bytes);

/// With the shares of rays that suit `method`.
Projector projector_for(Method method, const Device& device, const Geometry& geometry, Precision precision);

}  // namespace tomolith
