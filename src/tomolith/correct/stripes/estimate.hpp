#pragma once

#include "tomolith/correct/stripes/profile.hpp"

namespace tomolith::stripes {

/// Fewer show no pattern.
inline constexpr Index fewest_columns = 8;

/// Means over the views of one sinogram. Without bands, only the first two are needed.
struct Columns {
  Index views = 0;
  Profile level;
  Profile change;              ///< The size of the step to the next view.
  Profile bend;                ///< The square of the distance from the mean of the two neighbours.
  Profile slope;               ///< The square of the slope between those.
  std::vector<Profile> bands;  ///< Equal shares of the sorted values.
};

struct Estimate {
  std::vector<Profile> offsets;  ///< For each band, or one for all.
  std::vector<Gap> dead;
};

/// What the detector has added to each column. `size` and `center` are those of `Stripes`.
Estimate estimate(Columns columns, Index size, double center);

}  // namespace tomolith::stripes
