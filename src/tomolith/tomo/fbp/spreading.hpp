#pragma once

#include <vector>

#include "tomolith/tomo/fbp/gridding.kernel.hpp"
#include "tomolith/tomo/precision.hpp"

namespace tomolith::analytic {

/// Evenly spaced samples on a line from the origin.
struct Spoke {
  Index first;
  Index count;
  double start;  ///< Of the first, in steps from the origin.
  double u;      ///< The cells of a step.
  double v;
};

/// Where samples fall on the grid of gridding.kernel.
struct Star {
  std::vector<Spoke> spokes;  ///< Neighbours in the list should be so in angle.
  Index samples;              ///< Of one slice.
  dialect::Gridding grid;     ///< Only its sizes and window.
};

/// The side of a tile. A grid is an even count of them wide and high.
int tile_side(const Device& device);

/// Spreads the samples of a few slices on their grids. Each cell has one owner and a fixed order of terms.
class Spreader {
 public:
  Spreader(const Device& device, const Star& star, Index slices, Precision precision);

  /// An upper bound on the device memory that it holds.
  static Index memory(const Star& star, Index slices);

  /// The input, which `layout` describes.
  const View<dialect::Float2>& samples() const { return samples_; }
  const dialect::Gridding& layout() const { return gridding_; }

  void run(Index slices) const;
  /// The result for one slice, as `(1, half the width, height)`. It may be changed.
  View<dialect::Float2> grid(Index slice) const;

 private:
  dialect::Gridding gridding_;
  bool is_tuned_;
  Array<dialect::Chord> chords_;
  Array<dialect::TileJob> jobs_;
  Array<dialect::Crowd> crowds_;
  Array<dialect::Float2> samples_;
  Array<dialect::Float2> grids_;
};

}  // namespace tomolith::analytic
