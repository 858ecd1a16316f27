#pragma once

#include "tomolith/linalg/operator.hpp"
#include "tomolith/tomo/geometry.hpp"

namespace tomolith {

/// How much each ray counts in SART and its relatives. In a half acquisition the detector ends within the
/// object, and corrections that end as suddenly leave a ring. So they fade out there, as the opposite rays
/// take over. The shares change the way to a solution, not the equations.
class RayShares {
 public:
  /// All rays count alike.
  RayShares() = default;
  /// Likewise, unless the scan is a full turn with the axis on the detector and over a tenth of it off the
  /// middle.
  explicit RayShares(const Geometry& geometry);

  /// The columns from the axis to the nearer edge, signed towards the farther. 0 if all rays count alike.
  double overlap() const { return overlap_; }

  /// `A 1 / shares` and `A^T shares`, for any operator with the same columns of the detector.
  Vector<float> row_sums(const Operator& a) const;
  Vector<float> column_sums(const Operator& a) const;

 private:
  void scale(const Vector<float>& rays, bool divides) const;

  double overlap_ = 0;
};

}  // namespace tomolith
