#pragma once

#include <optional>

#include "tomolith/align/octave.hpp"

namespace tomolith::align {

/// Details of one octave, seen from opposite sides: `front[i]` is the mirror image of `back[i]` in the axis.
struct Mirror {
  const Octave* octave = nullptr;
  Profiles front;
  Profiles back;
  /// The mean squared difference that how they were made may leave. Unlike noise, it can look like a shift.
  double model_error = 0;
  /// How many of the pairs count as independent. Neighbouring rows may be copies, so they count once.
  double independent_pairs = 1;
};

/// For an axis at column 0, 0.5, 1 and so on: the log-likelihood ratio of the correlation over the overlap
/// against chance.
Profile evidence(const Mirror& mirror);

struct Estimate {
  double column = 0;
  double variance = 0;
};

/// One Gauss-Newton step from `center` towards the best match. Nothing if the two sides differ there.
std::optional<Estimate> improve(const Mirror& mirror, double center);

}  // namespace tomolith::align
