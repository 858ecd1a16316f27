#pragma once

// What the axis's search reads of a scan that is no level parallel beam.

#include "tomolith/align/center_cone.hpp"
#include "tomolith/tasks/sinograms.hpp"

namespace tomolith {

/// The center, the direction of rotation and, from a full turn of a scan that does not give it, the roll.
Center search_cone(const Sinograms& sinograms, const SelectionOptions& selection, const Device& cpu,
                   Monitor& monitor);

/// `Center::is_reversed` for a center that is known.
std::optional<bool> fitting_direction(const Sinograms& sinograms, const SelectionOptions& selection,
                                      double center, const Device& cpu, Monitor& monitor);

}  // namespace tomolith
