#pragma once

#include <memory>

#include "tomolith/linalg/operator.hpp"
#include "tomolith/tomo/geometry.hpp"
#include "tomolith/tomo/precision.hpp"
#include "tomolith/tomo/ray_shares.hpp"

namespace tomolith {

/// Line integrals of a volume `(z, y, x)` as projections `(view, row, column)`, and the exact adjoint of
/// that.
class Projector final : public Operator {
 public:
  /// `shares` go only into the row and column sums.
  Projector(const Device& device, Geometry geometry, Precision precision = Precision::fast,
            RayShares shares = {});
  Projector(Projector&&) noexcept;
  ~Projector() override;

  const Geometry& geometry() const { return geometry_; }
  Precision precision() const { return precision_; }
  const RayShares& shares() const { return shares_; }

  Vector<float> row_sums() const override;
  Vector<float> column_sums() const override;
  /// Filtered back-projection, a ramp filter, and the roughness of the rows. See hints.cpp.
  Hints<float> hints(const Spill* spill) const override;
  Index most_subsets() const override { return range().z; }

  /// A projector of another geometry that shares this one's workspace.
  std::shared_ptr<Projector> relative(Geometry geometry) const;

  /// An upper bound on the device memory that a projector holds.
  static Index memory(const Device& device, const Geometry& geometry);

 private:
  struct Parts;

  void multiply(const Vector<const float>& x, const Vector<float>& y) const override;
  void multiply_adjoint(const Vector<const float>& y, const Vector<float>& x) const override;
  /// Each subset spreads over all angles, and successive subsets lie far apart.
  std::vector<Subset> deal(Index count) const override;

  /// The projector of the first slices, which is that of any as many where rows are slices.
  const Projector& slab(Index slices) const;

  Geometry geometry_;
  Precision precision_;
  RayShares shares_;
  std::unique_ptr<Parts> parts_;
};

}  // namespace tomolith
