#pragma once

#include <functional>
#include <vector>

#include "tomolith/align/arap/grid.hpp"

namespace tomolith::arap {

/// A symmetric V-cycle for the Laplacian of masked meshes plus a diagonal, the sinks.
class Multigrid {
 public:
  /// `active` is a plane of 0 and 1. `add_sinks` gets a plane of zeros.
  Multigrid(const Grid& grid, const View<const float>& active,
            const std::function<void(const View<float>&)>& add_sinks);

  /// `x` becomes about the solution for `b`. Both are vectors on the grid.
  void apply(const View<const float>& b, const View<float>& x) const { cycle(0, b, x); }

 private:
  struct Level {
    Level(const Device& device, const Grid& layout, bool is_finest);

    Grid grid;
    Array<float> storage;
    View<float> stencil, scratch, b, x;
  };

  void invert_coarsest();
  void cycle(std::size_t depth, const View<const float>& b, const View<float>& x) const;

  Device device_;
  std::vector<Level> levels_;
  Array<float> inverses_;
};

}  // namespace tomolith::arap
