#pragma once

// Corrections of line integrals for a beam that is not steady, or not of one energy.

#include <span>

#include "tomolith/compute/array.hpp"

namespace tomolith {

/// For each frame of an open region, the line integral of its mean transmission, which is 0 in a steady beam.
/// `region` is overwritten.
std::vector<double> beam_drift(const View<float>& region);

inline constexpr Index most_hardening_terms = 8;

/// `out = terms[0] * in + terms[1] * in^2 + ...`. The two may be the same.
void correct_hardening(const View<const float>& in, std::span<const double> terms, const View<float>& out);

}  // namespace tomolith
