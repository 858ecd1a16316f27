#pragma once

#include <cmath>
#include <optional>

namespace tomolith {

struct Vec3 {
  double x = 0;
  double y = 0;
  double z = 0;

  friend Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
  friend Vec3 operator-(Vec3 a, Vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
  friend Vec3 operator-(Vec3 a) { return {-a.x, -a.y, -a.z}; }
  friend Vec3 operator*(double factor, Vec3 a) { return {factor * a.x, factor * a.y, factor * a.z}; }
  bool operator==(const Vec3&) const = default;
};

inline double dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
inline Vec3 cross(Vec3 a, Vec3 b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
inline double length(Vec3 a) { return std::sqrt(dot(a, a)); }
inline Vec3 normalized(Vec3 a) { return (1 / length(a)) * a; }

/// On the detector, in pixels. Whole numbers are the pixels' centres.
struct PixelPlace {
  double column = 0;
  double row = 0;
};

/// One view. Lengths are millimetres, or pixels where no size is known. The rotation axis is the z axis.
/// A ray does not end at the detector, which may therefore lie inside the volume.
struct Pose {
  Vec3 ray;                    ///< The direction of the beam or, in cone beam, of its central ray.
  Vec3 detector;               ///< The centre of the pixel in row 0 and column 0.
  Vec3 column;                 ///< From one column to the next.
  Vec3 row;                    ///< From one row to the next.
  std::optional<Vec3> source;  ///< Empty in parallel beam.

  /// The rotation, in radians, of the standard view with this source or, without one, this ray.
  double angle() const;
  Vec3 point_at(PixelPlace place) const { return detector + place.column * column + place.row * row; }
  /// The direction of the ray through `point`, of any length.
  Vec3 ray_through(Vec3 point) const { return source ? point - *source : ray; }
  /// Where `point` falls.
  PixelPlace place_of(Vec3 point) const;
  double column_of(Vec3 point) const { return place_of(point).column; }
  /// How much larger things at `point` appear: 1 in parallel beam, and negative behind the source.
  double magnification(Vec3 point) const;
  /// The point of the axis that the central ray passes nearest. In parallel beam it is the origin.
  Vec3 pivot() const;
  /// The distance between the rays of neighbouring columns, at the pivot.
  double pitch() const;
  /// The same for rows.
  double row_pitch() const;

  bool operator==(const Pose&) const = default;
};

/// How a scanner differs from a level parallel beam on an upright detector, in millimetres and radians.
/// The detector turns about the place `(center, center_row)`: by yaw, then pitch, then roll.
struct Setup {
  /// With both, the beam is a cone. They run along the central ray, which meets the axis and that place.
  std::optional<double> source_axis_distance;
  std::optional<double> source_detector_distance;
  std::optional<double> center_row;    ///< Where z = 0 on the axis falls. The default is the middle.
  std::optional<double> pixel_height;  ///< From row to row. The default is the pixel size.
  /// About the detector's normal. The axis's image moves to larger columns in later rows.
  std::optional<double> detector_roll;
  std::optional<double> detector_pitch;  ///< Later rows lean away from the source.
  std::optional<double> detector_yaw;    ///< Later columns lean away from the source.
  /// Source and detector tilt together about z = 0 on the axis, so that the beam runs towards smaller z.
  std::optional<double> lamino_angle;
  /// How far source and detector move towards larger z while the angle grows by a turn. They pass z = 0
  /// midway between the smallest and the largest angle.
  std::optional<double> helical_pitch;

  bool operator==(const Setup&) const = default;
};

/// Calls `function(name, unit, field...)` for each field of `setups`. The name is that of its option, and the
/// unit is 'l' for a length, 'a' for an angle and 'p' for pixels.
template <class Function, class... All>
void each_setup_field(const Function& function, All&... setups) {
  function("source-axis-distance", 'l', setups.source_axis_distance...);
  function("source-detector-distance", 'l', setups.source_detector_distance...);
  function("center-row", 'p', setups.center_row...);
  function("pixel-height", 'l', setups.pixel_height...);
  function("detector-roll", 'a', setups.detector_roll...);
  function("detector-pitch", 'a', setups.detector_pitch...);
  function("detector-yaw", 'a', setups.detector_yaw...);
  function("lamino-angle", 'a', setups.lamino_angle...);
  function("helical-pitch", 'l', setups.helical_pitch...);
}

}  // namespace tomolith
