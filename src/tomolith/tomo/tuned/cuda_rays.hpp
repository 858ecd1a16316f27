#pragma once

// The kernels of rays/ that gain most from a large shared memory. Each returns false, having done nothing, if
// it does not suit the launch or the GPU.

#include <span>

#include "tomolith/tomo/rays/rays.kernel.hpp"

namespace tomolith::rays {

/// Joseph's adjoint of packed views, to the bound of `Precision::fast`.
bool cuda_adjoint(const dialect::RayPass& pass, const View<const dialect::Term>& terms,
                  const View<const float>& packed, const View<float>& volume);

/// Whether the shadows of `cuda_interpolate`'s tiles fit its windows.
bool fits_windows(const dialect::RayPass& pass, std::span<const dialect::Term> terms);
/// Interpolates views that are not packed.
bool cuda_interpolate(const dialect::RayPass& pass, bool is_upright, const View<const dialect::Term>& terms,
                      const View<const float>& data, const View<float>& volume);

}  // namespace tomolith::rays
