#pragma once

#include "tomolith/align/scan/pyramid.hpp"

namespace tomolith::scan {

/// What small copies of the views show before any is aligned.
struct Survey {
  std::vector<Index> odd_views;  ///< Blank, or far from their neighbours in level or contrast.
  bool is_truncated = false;     ///< The object passes the first or last column.
  std::vector<double> offsets;   ///< Each view's level beside the object, or else its mean.
  double contrast = 0;           ///< The usual deviation within a view.
};

Survey survey(const Level& level, const Alignment& alignment, std::span<const double> angles);

/// The centre search's best guess, in pixels of the views.
double guess_center(const Level& level, const Alignment& alignment, std::span<const double> angles);

}  // namespace tomolith::scan
