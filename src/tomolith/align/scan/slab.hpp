#pragma once

// What only a tilt series needs.

#include "tomolith/align/scan/predictor.hpp"

namespace tomolith::scan {

/// First shifts: from the flattest view outwards, each is stretched to the tilt of the one before and
/// correlated with it (Guckenberger, 1982).
void chain_neighbours(const Level& level, std::span<const double> angles, Alignment& alignment);

/// Fits a plane to the reconstruction. Its depth goes into the shifts, and each slope that stands out from
/// its error becomes the angle offset or the x tilt.
void level_slab(const Predictor& predictor, std::span<const double> angles, Alignment& alignment);

}  // namespace tomolith::scan
