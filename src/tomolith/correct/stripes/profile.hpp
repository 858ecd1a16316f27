#pragma once

// Robust filters along one row of the detector.

#include <vector>

#include "tomolith/core/shape.hpp"

namespace tomolith::stripes {

/// One number for each column.
using Profile = std::vector<double>;
using Marks = std::vector<bool>;

/// Element by element.
Profile operator-(Profile a, const Profile& b);
/// From each column to the next, so one fewer.
Profile differences(const Profile& profile);
double spread(const Profile& profile, Index begin, Index end);

/// Over `window` columns, or one more if that is even. The ends are mirrored.
Profile running_median(const Profile& profile, Index window);

/// The deviation of the part that differs at random from column to column. It is never 0.
double noise_of(const Profile& profile);

/// A marked column and the nearest others, which beyond the last of those are the same.
struct Gap {
  Index column;
  Index left;
  Index right;
};
/// None if all are marked.
std::vector<Gap> gaps_of(const Marks& marks);
Profile bridged(Profile profile, const std::vector<Gap>& gaps);

/// A curve through the columns outside `gaps` that is smooth over `size` columns, except where the profile
/// turns by more than its `noise` explains.
Profile smoothed(const Profile& profile, const std::vector<Gap>& gaps, double noise, Index size);

}  // namespace tomolith::stripes
