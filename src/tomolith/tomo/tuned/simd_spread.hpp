#pragma once

#include "tomolith/tomo/fbp/gridding.kernel.hpp"

namespace tomolith {

/// What the kernel `spread_samples` does, on the CPU.
void spread_in_lanes(const View<dialect::Float2>& grid, const View<const dialect::Float2>& samples,
                     const View<const dialect::TileJob>& jobs, const View<const dialect::Chord>& chords,
                     const dialect::Gridding& gridding);

}  // namespace tomolith
