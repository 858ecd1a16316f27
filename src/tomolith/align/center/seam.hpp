#pragma once

#include <optional>

#include "tomolith/align/center/mirror.hpp"
#include "tomolith/align/center/sinograms.hpp"

namespace tomolith::align {

/// Compares the two ends of a half turn. Nothing if there are too few views.
///
/// Mirrored in the true axis, the last views continue smoothly into the first (Vo, Drakopoulos, Atwood and
/// Reinhard, Optics Express 22, 2014). Their test needs even angles without a gap. Here the smoothness is
/// learnt from the views beside the seam, at whatever angles they lie.
std::optional<Mirror> compare_across_seam(const Sinograms& sinograms, const Octave& octave);

}  // namespace tomolith::align
