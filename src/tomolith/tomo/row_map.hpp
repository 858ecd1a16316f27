#pragma once

#include "tomolith/compute/array.hpp"
#include "tomolith/tomo/geometry.hpp"

namespace tomolith {

/// Whether row `i` of the detector sees slice `i` of the volume and nothing else.
bool rows_are_slices(const Geometry& geometry);

/// The detector rows that see any of the volume, and at least one.
Range rows_seeing_volume(const Geometry& geometry);

struct RowWeight {
  Index row;
  Index slice;
  float weight;
};

/// How rows and slices are joined: as the projection has it, or so that interpolating rows keeps their
/// values.
enum class RowModel { projection, interpolation };

std::vector<RowWeight> row_weights(const Geometry& geometry, RowModel model);

/// The part of a projection along the axis, where slices and detector rows differ in place or size.
class RowMap {
 public:
  enum class To { rows, slices };

  RowMap(const Device& device, const Geometry& geometry, RowModel model, To to);

  /// Both are `(view, row or slice, column)`.
  void run(const View<const float>& in, const View<float>& out) const;

 private:
  int taps_ = 0;
  Array<int> firsts_;
  Array<float> weights_;
};

}  // namespace tomolith
