#include "tomolith/tomo/ray_shares.hpp"

#include <cmath>

#include "tomolith/linalg/map.hpp"
#include "tomolith/tomo/fbp/padded_lines.hpp"
#include "tomolith/tomo/ray_shares.kernel.hpp"

namespace tomolith {

RayShares::RayShares(const Geometry& geometry) {
  const double overlap = offset_overlap(geometry);
  if (std::abs(overlap) >= 0.5 && std::abs(overlap) < 0.4 * geometry.projection_shape().x) overlap_ = overlap;
}

void RayShares::scale(const Vector<float>& rays, bool divides) const {
  if (overlap_ == 0) return;
  const double axis = (overlap_ > 0 ? 0 : rays.shape().x) - 0.5 + overlap_;
  map(kernels::scale_by_shares, rays, dialect::blend_of(static_cast<float>(overlap_)),
      static_cast<float>(axis), divides ? 1 : 0);
}

Vector<float> RayShares::row_sums(const Operator& a) const {
  const Vector<float> sums = a.Operator::row_sums();
  scale(sums, true);
  return sums;
}

Vector<float> RayShares::column_sums(const Operator& a) const {
  const Vector<float> sums = a.new_volume();
  const Vector<float> shares = filled(a.new_data(), 1);
  scale(shares, false);
  a.adjoint(shares, sums);
  return sums;
}

}  // namespace tomolith
