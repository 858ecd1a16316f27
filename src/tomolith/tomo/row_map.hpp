#pragma once

#include "tomolith/compute/array.hpp"
#include "tomolith/tomo/geometry.hpp"

namespace tomolith {

/// Whether row `i` of the detector sees slice `i` of the volume and nothing else.
bool rows_are_slices(const Geometry& geometry);

/// The detector rows that see any of the volume, and at least one.
Range rows_seeing_volume(const Geometry& geometry);

/// The part of a projection along the axis, where slices and detector rows differ in place or size.
class RowMap {
 public:
  enum class Kind {
    slices_to_rows,  ///< As the projection does.
    adjoint,
    interpolation,  ///< From rows to slices, keeping values.
  };

  RowMap(const Device& device, const Geometry& geometry, Kind kind);

  /// Both are `(view, row or slice, column)`.
  void run(const View<const float>& in, const View<float>& out) const;

 private:
  int taps_ = 0;
  Array<int> firsts_;
  Array<float> weights_;
};

}  // namespace tomolith
