#pragma once

// The axis of a scan that is no level parallel beam.

#include "tomolith/align/center.hpp"
#include "tomolith/tomo/geometry.hpp"

namespace tomolith {

/// A scanner whose center and roll are in question.
struct Scanner {
  Detector detector;
  Setup setup;

  /// Its view at angle 0, level with z = 0.
  Pose pose(double center, std::optional<double> roll = {}) const;
};

/// Whether the views cover the arc, a little under a half turn, that `find_fan_center` takes.
bool shows_fan_center(std::span<const double> angles);

/// `fans` are `(view, line, column)` in host memory, along lines near the plane of the source. They are
/// sorted into parallel rays for `find_center`, about `start` and then about each result.
Center find_fan_center(const View<const float>& fans, std::span<const double> angles, const Scanner& scanner,
                       double start, Monitor& monitor = Monitor::silent());

/// Whether opposite rays agree better if the angles change their sign. Nothing if neither sign is clearly
/// better.
std::optional<bool> fits_reversed(const View<const float>& fans, std::span<const double> angles,
                                  const Scanner& scanner, double center);

/// The `mean` of the views over a full turn is its own mirror image in the axis, in any cone and in
/// laminography. It is one frame in host memory. Finds the center and, unless the scanner gives it or it is
/// too small to tell, the roll.
Center find_mirror_axis(const View<const float>& mean, const Scanner& scanner,
                        Monitor& monitor = Monitor::silent());

}  // namespace tomolith
