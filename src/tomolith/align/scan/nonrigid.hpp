#pragma once

#include "tomolith/align/scan/predictor.hpp"

namespace tomolith::scan {

/// Gives `alignment` a mesh of `spacing` pixels of the level, and warps each view towards its prediction: its
/// corners are matched there patch by patch, and pin an as-rigid-as-possible mesh.
void match_warps(Predictor& predictor, Index spacing, Alignment& alignment, Monitor& monitor);

}  // namespace tomolith::scan
