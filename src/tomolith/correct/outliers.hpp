#pragma once

#include "tomolith/compute/array.hpp"

namespace tomolith {

struct Zingers {
  double threshold = 0.05;  ///< The least difference from the neighbours' median.
  Index size = 1;           ///< The width of the largest spot, and how far away the neighbours are.

  /// The rows and columns round a pixel that its result depends on, on a detector of `rows`.
  Shape reach(Index rows) const {
    return rows < 2 * size ? Shape{0, 0, 8 * size} : Shape{0, 2 * size - 1, 2 * size - 1};
  }
};

/// Gives a pixel the median of eight neighbours if it differs from that by the threshold, and by more than
/// they differ among themselves: edges stay. `out` is the part of the finite frames `in` from `corner`. They
/// hold all that it reaches of a detector with `rows`. Returns the pixels replaced.
Index remove_zingers(const View<const float>& in, const Zingers& zingers, Index rows, Shape corner,
                     const View<float>& out);

/// Gives a pixel the median of the odd `size` x `size` square round it if it lies over `threshold` above that
/// or, for a negative `sign`, below. Pixels whose square leaves the frame stay.
void remove_outliers(const View<const float>& in, Index size, double threshold, int sign,
                     const View<float>& out);

}  // namespace tomolith
