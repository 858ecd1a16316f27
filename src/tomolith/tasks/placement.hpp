#pragma once

#include "tomolith/linalg/spill.hpp"
#include "tomolith/tasks/resources.hpp"
#include "tomolith/tasks/solver.hpp"
#include "tomolith/tomo/geometry.hpp"

namespace tomolith {

/// The device memory for solving `geometry` with a projector, with all vectors on the device.
Index solver_memory(const Device& device, const Geometry& geometry, VectorCounts counts);

/// Where a solver's vectors go. Null if they fit the budget on the device. Otherwise the host's memory, for a
/// GPU and if there is room, or else nameless files in the scratch folder, which vanish with the process.
std::shared_ptr<const Spill> choose_spill(const Device& device, const ResourceOptions& resources,
                                          const Geometry& geometry, VectorCounts counts, Monitor& monitor);

/// Room for an intermediate stack, chosen in the same way.
std::shared_ptr<Store> make_scratch(const Device& device, const ResourceOptions& resources, Index bytes);

}  // namespace tomolith
