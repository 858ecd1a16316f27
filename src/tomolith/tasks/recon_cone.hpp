#pragma once

#include "tomolith/tasks/recon_slabs.hpp"

namespace tomolith {

/// Filtered back-projection, slab by slab, of a plan whose beam is no level parallel one. Each slab reads
/// only the rows and views that it needs and, where the method allows, a run of views at a time.
class ConeSlabs {
 public:
  ConeSlabs(const ReconPlan& plan, std::span<const Device> devices, Monitor& monitor);

  /// For the graph of `devices[worker]`: the first slice of its slab `i`, or nothing if it gets no more.
  std::optional<Index> first_slice(std::size_t worker, Index i);

  /// Adds the tasks that read, correct and reconstruct, and returns the last.
  Graph::Node add_to(Graph& graph, std::size_t worker);

  /// Once the graph has run.
  Repairs repairs() const { return repairs_; }

 private:
  struct Part {
    Grid grid;
    Range rows;
    Range views;
    bool is_seen = true;  ///< If not, it is 0, and a token row is read for it.
  };

  Part part_at(Index first, Index height) const;
  Geometry geometry_of(const Part& part) const;
  /// Counted from the part's first view.
  Range run_of(const Part& part, Index run) const;
  Index memory(const Device& device, Index height, Index runs) const;

  const ReconPlan& plan_;
  Range rows_;  ///< Those of all slabs.
  Repairs repairs_;
  Sinograms sinograms_;
  Index height_;
  Index runs_ = 1;  ///< Of each slab.
  std::vector<Part> parts_;
  std::optional<Shares> shares_;
};

}  // namespace tomolith
