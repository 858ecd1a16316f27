#pragma once

// The kernels of rays/ on the CPU.

#include "tomolith/tomo/rays/tiles.kernel.hpp"

namespace tomolith::rays {

/// The zeros that whole vectors need at each end of a packed line, beyond the usual border.
constexpr Index simd_border = 32;

void simd_strips(const Device& device, int mode, const dialect::RayPass& pass, const dialect::Term* terms,
                 const float* packed, float* out);

void simd_project_tiles(const Device& device, Shape tiles, const dialect::RayPass& pass,
                        dialect::TileShape tile, const dialect::Term* terms, const float* packed,
                        float* data);
void simd_adjoint_tiles(const Device& device, const dialect::RayPass& pass, const dialect::Term* terms,
                        const float* packed, float* volume);

}  // namespace tomolith::rays
