#pragma once

#include "tomolith/align/arap/batch.hpp"
#include "tomolith/align/arap/stiff_pins.kernel.hpp"

namespace tomolith::arap {

/// The multigrid lumps a pin onto the corners of its cell, and so holds all four, where the pin holds only
/// one blend of them. For stiff pins that would cost hundreds of iterations. This gives the other motions
/// back: on each cluster of such cells, it is the inverse of the true matrix less that of the lumped one.
class StiffPins {
 public:
  explicit StiffPins(const Batch& batch);

  /// Adds the correction for `b` to `x`.
  void correct(const View<const float>& b, const View<float>& x) const;

 private:
  Index plane_;
  Array<int> nodes_, starts_, columns_;
  Array<dialect::BlockRow> rows_;
  Array<float> values_;
};

}  // namespace tomolith::arap
