#pragma once

#include <cuda_runtime_api.h>

#include "tomolith/compute/dialect.hpp"

namespace tomolith::dialect {
#include "tomolith/tomo/rays/rays.kernel"
}

namespace tomolith::rays {

/// Of one launch.
constexpr int most_terms = 64;

/// A block interpolates `window_side` squared columns of `window_depth` voxels, from a window of each view.
constexpr int window_side = 16;
constexpr int window_depth = 32;
constexpr int window_columns = 44;
constexpr int window_rows = 72;

void queue_interpolation(const dialect::RayPass& pass, bool is_upright, const dialect::Term* terms,
                         const float* data, float* volume, cudaStream_t stream);

/// A block scatters into a cube of voxels with this side.
constexpr int cube_side = 32;

int scatter_shared_bytes();
void queue_scatter(const dialect::RayPass& pass, const dialect::Term* terms, const float* packed,
                   float* volume, cudaStream_t stream);

}  // namespace tomolith::rays
