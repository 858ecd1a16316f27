#pragma once

#include <memory>

#include "tomolith/align/match.hpp"

namespace tomolith {

struct ShiftOptions {
  /// The largest shift either way, in pixels. The default is just under a quarter of that side, and 0 fixes
  /// the axis.
  std::optional<double> max_x;
  std::optional<double> max_y;
  bool refine = false;            ///< Follows the parabola with `refine_motions`.
  Index memory = Index{1} << 30;  ///< For workspace, in bytes. Two frames are taken at once in any case.
};

/// Finds where Pearson's coefficient over the overlap peaks, to a fraction of a pixel by a parabola. Of
/// several peaks, the one that chance explains least wins.
///
/// The uncertainty is infinite for a peak beyond the largest shift, which is then returned, and for a match
/// that noise would give too, which gets no shift. A frame that is not finite counts as constant.
class ShiftSearch {
 public:
  /// Plans for `images.z` frames at a time, though `find` takes any count.
  ShiftSearch(const Device& device, Shape images, const ShiftOptions& options = {});

  /// There is one reference for each image, or one for all. `mask` is empty, or one frame of weights from 0
  /// to 1 on the reference.
  std::vector<Match> find(const View<const float>& references, const View<const float>& images,
                          const View<const float>& mask = {}) const;

 private:
  std::shared_ptr<const class OverlapSearch> search_;
  bool refine_;
};

/// Plans and searches once.
std::vector<Match> find_shifts(const View<const float>& references, const View<const float>& images,
                               const ShiftOptions& options = {}, const View<const float>& mask = {});

}  // namespace tomolith
