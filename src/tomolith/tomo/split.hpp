#pragma once

#include "tomolith/tomo/projector.hpp"

namespace tomolith {

/// Whether each slice has a detector row to itself, and the same weights as the others.
bool has_own_rows(const Geometry& geometry);

/// Where the vectors of a problem lie.
struct Placement {
  /// Null if they lie on the device.
  std::shared_ptr<const Spill> spill;
  /// Ranks share the volume by slices and the projections by rows.
  Ranks* ranks = nullptr;
  /// The device memory that a product may use.
  Index working_bytes = 0;
  Index spare_volumes = 0;
};

/// A projector for vectors that are spilled, shared or both. It passes a slab of slices and a run of views at
/// a time through the device, while the next are fetched and the last are put away.
class SplitProjector final : public Operator {
 public:
  /// Collective.
  SplitProjector(std::shared_ptr<const Projector> whole, Placement placement);

  Vector<float> new_volume() const override;
  Vector<float> new_data() const override;
  Index spare_volumes() const override { return placement_.spare_volumes; }
  void use_adjoint(const Vector<const float>& y, const Vector<float>& scratch,
                   const PieceUse& use) const override;
  Vector<float> row_sums() const override;
  Vector<float> column_sums() const override;
  Hints<float> hints(const Spill* spill) const override;
  Index most_subsets() const override { return whole_->most_subsets(); }

  /// The least `working_bytes` that will do.
  static Index least_memory(const Device& device, const Geometry& geometry);

 private:
  /// The block of the matrix between some of this rank's slices and the rows that they reach in some views.
  struct Tile {
    Range slices;
    Range views;
    Index first_row = 0;
    std::shared_ptr<const Projector> block;  ///< Null if they reach none.
  };

  void multiply(const Vector<const float>& x, const Vector<float>& y) const override;
  void multiply_adjoint(const Vector<const float>& y, const Vector<float>& x) const override;
  std::vector<Subset> deal(Index count) const override;
  /// With slabs of at most `voxels`.
  std::vector<Tile> plan_tiles(Index voxels) const;
  /// Whether this rank's slices and rows make a problem of their own, on the device.
  bool is_direct() const { return (rows_are_own_ || !volume_) && !placement_.spill; }

  std::shared_ptr<const Projector> whole_;
  Placement placement_;
  bool rows_are_own_;
  std::shared_ptr<const Share> volume_;
  std::shared_ptr<const Share> data_;
  std::shared_ptr<const Projector> own_rows_;  ///< Null if this rank has none.
  // Where rows travel between ranks, each has as many tiles.
  std::vector<Tile> forward_tiles_;
  std::vector<Tile> adjoint_tiles_;
};

}  // namespace tomolith
