#pragma once

#include "tomolith/align/correlate/pixels.hpp"
#include "tomolith/align/match.hpp"

namespace tomolith {

/// A reference that is made ready for Gauss-Newton steps: standardised, and without false slopes at the edge
/// of its mask.
class Refiner {
 public:
  Refiner(const View<const float>& reference, const View<const float>& mask);

  Refiner halved() const;

  View<const float> frame() const { return frame_; }
  /// Empty, or weights from 0 to 1.
  View<const float> mask() const { return mask_; }
  /// The pixels that count, at the full size.
  Index count() const { return count_; }

  /// Like `refine_motions`. If the reference is noisy, the steps are taken on blurred frames.
  std::vector<Match> refine(const View<const float>& images, std::span<const Motion> starts,
                            const RefineOptions& options) const;
  /// The matches at `motions`, which stay as they are.
  std::vector<Match> judge(const View<const float>& images, std::span<const Motion> motions) const;

 private:
  Refiner() = default;

  Array<float> frame_;
  Array<float> mask_;
  Index count_ = 0;
  double blur_ = 0;
  Array<float> blurred_;
};

}  // namespace tomolith
