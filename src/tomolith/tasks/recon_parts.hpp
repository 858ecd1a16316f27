#pragma once

// How devices and ranks share a reconstruction.

#include "tomolith/tasks/recon_slabs.hpp"

namespace tomolith {

/// What one device or rank has done.
struct ReconPart {
  std::vector<Timing> timings;
  Repairs repairs;
  std::optional<Summary> solver;  ///< Of a problem that several solve together, only the first has it.

  /// Takes in the repairs and the solver's figures of other slices.
  void join(const Repairs& more_repairs, const std::optional<Summary>& more);
  /// Collective. The first rank takes in those of the others.
  void join(Ranks& ranks);
};

/// Whether the plan's slices make one problem, and not slabs that can be done apart.
bool is_one_problem(const ReconPlan& plan);
/// Those of the plan's volume that this rank makes.
Range slices_of_rank(const ReconPlan& plan);
ReconPlan with_slices(const ReconPlan& plan, Range slices);

/// Collective. The first rank finds the axis and aligns the views, and the others take its results.
ReconPlan agreed_plan(const Scan& scan, const ReconOptions& options, Monitor& monitor);

/// Slab by slab. Several devices share the slabs by their speed.
ReconPart stream_slabs(const ReconPlan& plan, std::span<const Device> devices, Writer& writer,
                       Monitor& monitor);
/// As one problem. Several devices each take an even part.
ReconPart solve_whole(const ReconPlan& plan, std::span<const Device> devices, Writer& writer,
                      Monitor& monitor);

}  // namespace tomolith
