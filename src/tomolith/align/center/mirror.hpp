#pragma once

#include <optional>

#include "tomolith/align/center/octave.hpp"

namespace tomolith::align {

/// Details of one octave, seen from opposite sides: `front[i]` is the mirror image of `back[i]` in the axis.
struct Mirror {
  const Octave* octave = nullptr;
  Profiles front;
  Profiles back;
  /// The mean squared difference that how they were made may leave. Unlike noise, it can look like a shift.
  double model_error = 0;
  /// The pairs come in this many groups, each of all rows at one angle.
  Index sectors = 1;
};

/// Sums over the columns that both sides see, for an axis at column 0, 0.5, 1 and so on.
struct Evidence {
  Profile cross;       ///< Of the product of the two sides.
  Profile energy;      ///< Of their mean square.
  Profile likelihood;  ///< The log-likelihood ratio of that correlation against chance.
};

Evidence evidence(const Mirror& mirror);

struct Estimate {
  double column = 0;
  double variance = 0;
};

/// One Gauss-Newton step from `center` towards the best match. Nothing if the two sides differ there.
std::optional<Estimate> improve(const Mirror& mirror, double center);

}  // namespace tomolith::align
