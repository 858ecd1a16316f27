#pragma once

#include "tomolith/align/motion.kernel.hpp"

namespace tomolith {

/// What `resample_affine` computes, several times as fast as its gathers allow on a CPU.
void resample_on_cpu(const View<const float>& in, dialect::Canvas canvas, const dialect::PixelMap* maps,
                     const View<float>& out);

}  // namespace tomolith
