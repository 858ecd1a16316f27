#pragma once

// How much each view and ray of a circular scan counts.

#include <string>
#include <vector>

#include "tomolith/tomo/geometry.hpp"

namespace tomolith::analytic {

/// The view's rows run along the orbit once each column is slid by so many rows more than the last.
double roll_slope(const Pose& pose);

struct Orbit {
  /// Throws unless the views lie on a circle round the axis and cover enough of it. Nothing here depends on
  /// which rows and slices the geometry has.
  explicit Orbit(const Geometry& geometry);

  std::string phrase;
  /// For each view: the angle that it stands for, times its share if all its rays have the same.
  std::vector<double> intervals;
  std::vector<double> slopes;  ///< Each view's `roll_slope`.
  /// For each view of a short scan: its angle from the start of the arc.
  std::vector<double> angles;
  double arc = 0;      ///< Of a short scan, and otherwise 0.
  double overlap = 0;  ///< Of an offset detector, in columns; see `offset_weight`. Otherwise 0.
  double focal = 0;  ///< The source's distance from the axis, in columns. For a parallel beam it is just far.
};

}  // namespace tomolith::analytic
