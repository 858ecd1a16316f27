#pragma once

#include "tomolith/align/arap/batch.hpp"
#include "tomolith/solve/gauss_newton.hpp"

namespace tomolith::arap {

// Both leave their result in the batch's moves and angles.

/// Minimises over the moves alone, with each angle at its best. The meshes step together, but each by its own
/// history. Multigrid on the Laplacian preconditions it.
Outcome solve_by_lbfgs(const Batch& batch, Index iterations, double tolerance, Monitor& monitor);

/// Minimises over the moves and angles of a batch of one mesh, with the diagonal as the preconditioner.
Outcome solve_by_gauss_newton(const Batch& batch, const GaussNewtonOptions& options, Monitor& monitor);

}  // namespace tomolith::arap
