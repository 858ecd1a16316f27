#pragma once

// What the two ways of running a reconstruction share: slab by slab, and as one problem.

#include "tomolith/pipeline/shares.hpp"
#include "tomolith/tasks/recon.hpp"

namespace tomolith {

/// A plan's volume cut into slabs, each with one sinogram for every slice.
class SinogramSlabs {
 public:
  /// `more(device, slab)` is the memory that the caller needs for one, besides what reading it takes.
  using Memory = std::function<Index(const Device&, const Geometry&)>;
  SinogramSlabs(const ReconPlan& plan, std::span<const Device> devices, const Memory& more, Monitor& monitor);

  /// For the graph of `devices[worker]`: the first slice of its slab `i`, or nothing if it gets no more.
  std::optional<Index> first_slice(std::size_t worker, Index i);

  /// Adds the tasks that read and correct, and one named `name` that calls `use(ports, first, geometry,
  /// sinograms)`.
  using Use = std::function<void(Ports&, Index, const Geometry&, const View<float>&)>;
  Graph::Node add_to(Graph& graph, std::size_t worker, std::string name, Use use);

  /// Once the graph has run.
  Repairs repairs() const { return repairs_; }

 private:
  Geometry slab_at(Index first) const;

  const ReconPlan& plan_;
  Repairs repairs_;
  Sinograms sinograms_;
  Index height_;
  std::optional<Shares> shares_;
  std::vector<Range> rows_;
};

/// A solver must explain all that the rays cross, so it gets the wanted voxels extended to the usual slice,
/// or to as much of a slab as the rays cross, and to the slices that oblique rays cross.
struct Domain {
  Domain(const Geometry& wanted, const ReconPlan& plan);

  /// Cuts the wanted voxels out of some slices of the solution, and masks them.
  void cut(const View<const float>& solved, const View<float>& wanted, const ReconPlan& plan) const;

  Geometry geometry;
  Shape corner;  ///< Of the wanted voxels.
};

/// Makes line integrals fit for the plan's solver, and returns their weights if it is to have any.
Vector<float> prepare_data(const ReconPlan& plan, const Vector<float>& b, Monitor& monitor);

}  // namespace tomolith
