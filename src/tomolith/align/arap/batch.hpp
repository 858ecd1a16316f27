#pragma once

#include "tomolith/align/arap/grid.hpp"
#include "tomolith/align/arap/mesh.kernel.hpp"
#include "tomolith/align/arap/pieces.hpp"

namespace tomolith::arap {

/// Single precision cannot resolve the miss of a pin that is stiffer than this many edges.
inline constexpr double most_stiffness = 1e6;

/// Some of the meshes on the device, cut to the box round their masks, in the terms of `mesh.kernel`.
/// Pieces with fewer than two pins need no solver and are left out.
class Batch {
 public:
  /// Takes `count` meshes from `first`, and gives all their nodes a position in `result`. Without a start,
  /// each piece begins at rest or, with `fit_rigidly`, where a rigid motion best meets its pins.
  Batch(const Device& where, const ArapMeshes& meshes, Index first, Index count, double stiffness,
        bool fit_rigidly, ArapResult& result);

  dialect::MeshSteps steps() const { return {grid.pitch, grid.plane}; }
  bool is_active(Index node) const { return node >= 0 && host_planes_.data()[node] != 0; }
  /// Copies the moves and angles into the result.
  void deliver();

 private:
  struct Box {
    Index top, left, rows, columns;
  };
  static Box box_round_masks(const ArapMeshes& meshes, Index first, Index count);
  /// Returns the sum of the squared moves.
  double place_row(Index number, Index row, const Pieces& pieces, bool fit_rigidly);
  std::vector<dialect::PinnedNode> place_pins(Index number, const Pieces& pieces, Index first_pin,
                                              double stiffness);

  const ArapMeshes& meshes_;
  ArapResult& result_;
  Index first_;
  Box box_;
  Array<float> host_planes_;
  Array<float> storage_;

 public:
  Device device;
  Grid grid;
  std::vector<dialect::MeshPin> host_pins;
  Array<dialect::MeshPin> pins;
  Array<dialect::PinnedNode> pinned_nodes;
  View<float> mesh;
  View<float> unknowns;  ///< A storage of three planes: the moves and the angles.
  View<float> moves, angles, rotations;
  /// For each mesh, about the energy that rounding alone gives it.
  std::vector<double> noise;
};

/// How a solver ended.
struct Outcome {
  std::vector<double> energies;
  Index iterations = 0;
  StopReason stop_reason = StopReason::converged;
};

}  // namespace tomolith::arap
