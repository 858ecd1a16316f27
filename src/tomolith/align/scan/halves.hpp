#pragma once

#include "tomolith/align/alignment.hpp"

namespace tomolith::scan {

/// Finds the axis's turn over a short arc, where a turn and a shear of the object explain nearly all of a
/// turn of the views. What is left shows in how the halves of each view move against each other.
class AxisFromHalves {
 public:
  AxisFromHalves(std::span<const double> angles, bool is_slab)
      : angles_(angles), is_slab_(is_slab), across_(angles.size()), along_(angles.size()) {}

  void add(Range views, const View<const float>& predicted, const View<const float>& measured,
           const View<const float>& covered);
  /// Once all views are added.
  double turn(const Alignment& alignment) const;

 private:
  std::span<const double> angles_;
  bool is_slab_;
  // For each view, the turn that its shifts across the axis suggest, and that of those along it.
  std::vector<double> across_;
  std::vector<double> along_;
};

}  // namespace tomolith::scan
