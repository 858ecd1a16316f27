#pragma once

#include <vector>

#include "tomolith/align/motion.hpp"

namespace tomolith {

struct Match {
  Motion motion;
  double score = 0;  ///< Pearson's coefficient over the pixels that both images cover.
  /// The standard error of the shift along its worst direction, in pixels. Infinite if nothing fixes it.
  double uncertainty = 0;
  Point errors;  ///< The same along x and along y, each with the other known. Only Gauss-Newton steps give
                 ///< them.
};

struct RefineOptions {
  bool shift = true;
  bool rotation = false;
  Index most_steps = 8;
  double tolerance = 0.005;  ///< The steps end once none moves a pixel further.
};

/// One Gauss-Newton step from rest: the small motions of `images` against `references`, and the scores as
/// they are. `weights` is like `images`. Where nothing fixes the shift, the motion is none.
std::vector<Match> compare_frames(const View<const float>& references, const View<const float>& images,
                                  const View<const float>& weights, const RefineOptions& options = {});

/// Improves the motions of `images` against `references`, of which there is one each or one for all, from
/// within about a pixel. These are Gauss-Newton steps on the overlap (Lucas and Kanade, 1981), blind to
/// gain and offset. `mask` is empty, or one frame of weights on the reference.
std::vector<Match> refine_motions(const View<const float>& references, const View<const float>& images,
                                  std::span<const Motion> starts, const RefineOptions& options = {},
                                  const View<const float>& mask = {});

}  // namespace tomolith
