#pragma once

#include <vector>

#include "tomolith/align/center/mirror.hpp"
#include "tomolith/align/center/sinograms.hpp"

namespace tomolith::align {

/// Compares views with those half a turn later. Empty where the scan has too few of them.
std::vector<Mirror> compare_opposite_views(const Sinograms& sinograms, std::span<const Octave> octaves);

}  // namespace tomolith::align
