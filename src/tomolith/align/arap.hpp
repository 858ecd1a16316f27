#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tomolith/align/motion.hpp"
#include "tomolith/core/monitor.hpp"
#include "tomolith/solve/summary.hpp"

namespace tomolith {

/// Pulls the point `source` of the grid, which may lie between nodes, to `target`. Both are in pixels.
struct Pin {
  Point source;
  Point target;
  double weight = 1;  ///< Multiplies the squared distance.
};

/// Why `pin` cannot hold a grid whose points are `spacing` apart, or nothing if it can. `mask` is empty, or
/// one frame of `grid`.
std::string objection_to(const Pin& pin, Shape grid, std::span<const std::uint8_t> mask, Index spacing = 1);

/// Meshes of one size. The node in `row` and `column` belongs to the point `spacing * (column, row)`.
/// Each span is empty, or holds one mesh for all, or every mesh.
struct ArapMeshes {
  Index rows = 0;
  Index columns = 0;
  Index spacing = 1;
  std::vector<std::vector<Pin>> pins;  ///< One list for each mesh.
  std::span<const std::uint8_t> mask;  ///< Non-zero for the nodes that exist.
  std::span<const float> rest;         ///< `(x, y)` of each node in the shape to keep. Default: its point.
  std::span<const float> start;        ///< `(x, y)` of each node to start from, such as an earlier result.
};

enum class ArapMethod { lbfgs, gauss_newton };

struct ArapOptions {
  double fit_weight = 100;
  double rigidity_weight = 0.01;
  std::optional<ArapMethod> method;    ///< Default: L-BFGS, unless `cg_iterations` is set.
  std::optional<Index> iterations;     ///< Default: 2000 of L-BFGS, or 152 of Gauss-Newton.
  std::optional<Index> cg_iterations;  ///< Default: 400.
  double tolerance = 1e-6;

  void declare(Options& options);
};

struct ArapResult {
  Shape shape;                   ///< `(mesh, row, column)`
  std::vector<float> positions;  ///< `(x, y)` of each node. One outside the mask is at rest.
  std::vector<float> angles;     ///< Radians, from x towards y.
  std::vector<double> energies;  ///< Of each mesh.
  Index iterations = 0;          ///< Of the mesh that took the most.
  StopReason stop_reason = StopReason::converged;

  Point position(Index mesh, Index row, Index column) const {
    const Index node = (mesh * shape.y + row) * shape.x + column;
    return {positions[2 * node], positions[2 * node + 1]};
  }
};

/// Deforms each mesh as rigidly as its pins allow. With `u` the rest shape and `j`
/// the four neighbours of node `i`, the positions `p` and angles `t` minimise
///
///     rigidity_weight / 2 * sum |(p_i - p_j) - Rot(t_i) (u_i - u_j)|^2
///         + fit_weight / 2 * sum weight |p(source) - target|^2
///
/// where `p` is bilinear between nodes. A connected piece without pins stays at rest, and one with a single
/// pin is only shifted. A source must lie within half a spacing of a node, along both axes.
ArapResult solve_arap(const Device& device, const ArapMeshes& meshes, const ArapOptions& options = {},
                      Monitor& monitor = Monitor::silent());

}  // namespace tomolith
