#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tomolith/compute/array.hpp"
#include "tomolith/core/monitor.hpp"

namespace tomolith {

struct Center {
  /// A search with less confidence than this has failed.
  static constexpr double trusted = 0.5;

  double column = 0;      ///< Of the rotation axis, at pixel centres.
  double confidence = 0;  ///< From 0 to 1.
  // Only where the beam is no level parallel one, and the views bear them out.
  std::optional<double> roll;       ///< The detector's, in radians.
  std::optional<bool> is_reversed;  ///< Whether the sample turned against the angles.
  /// The search's evidence for each place of the axis. It is empty where the mean view gave the axis.
  std::vector<double> tried_columns;
  std::vector<double> scores;

  /// The same on a detector whose column `c` is this one's `place(c)`.
  template <class Place>
  Center on_columns(const Place& place) const {
    Center moved = *this;
    moved.column = place(column);
    for (double& tried : moved.tried_columns) tried = place(tried);
    return moved;
  }
};

/// Finds the rotation axis of a parallel-beam scan that covers at least 170 degrees.
/// `projections` are line integrals `(view, row, column)` of a few rows, in host memory, on whose device the
/// search runs. `angles` are radians, in any order and with any spacing.
Center find_center(View<const float> projections, std::span<const double> angles,
                   Monitor& monitor = Monitor::silent());

}  // namespace tomolith
