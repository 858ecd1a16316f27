#pragma once

// Which of the estimates the views really bear out.

#include "tomolith/align/scan/rigid.hpp"

namespace tomolith::scan {

/// The used views that fit their prediction far worse than their neighbours do.
std::vector<Index> hopeless_views(const std::vector<Match>& matches, std::span<const double> angles,
                                  const Alignment& alignment);

/// The median score of the used views, or 0.
double quality_of(const std::vector<Match>& matches, const Alignment& alignment);

/// Sets the scores and the quality.
void rescore(const std::vector<Match>& matches, Alignment& alignment);

/// Frees the shifts along each axis on which the views fix them to half a pixel of their level. Others would
/// only fit the noise.
void free_what_is_fixed(const std::vector<Match>& matches, const Alignment& alignment, Point scale,
                        Freedom& freedom);

/// Rescores, and puts back to `start` what was never free or is no larger than its error.
void judge(const std::vector<Match>& matches, std::span<const double> angles, Freedom freedom,
           const Alignment& start, Alignment& alignment, Monitor& monitor);

}  // namespace tomolith::scan
