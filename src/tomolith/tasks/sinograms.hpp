#pragma once

#include <atomic>

#include "tomolith/align/alignment.hpp"
#include "tomolith/linalg/vector.hpp"
#include "tomolith/pipeline/graph.hpp"
#include "tomolith/tasks/resources.hpp"
#include "tomolith/tasks/selection.hpp"
#include "tomolith/tasks/stream.hpp"
#include "tomolith/tasks/tem.hpp"

namespace tomolith {

/// How a scan's samples become line integrals: the first half of every graph that reads a scan.
class Sinograms {
 public:
  /// Throws if nothing says what the samples are. Reports what it assumes.
  Sinograms(Scan scan, bool invert, Monitor& monitor);

  const Scan& scan() const { return scan_; }
  /// Of the aligned views, if there is an alignment.
  Shape shape() const { return alignment_ ? alignment_->aligned_shape() : scan_.projections->info().shape; }
  /// Those of a tilt series that got next to no beam.
  const std::vector<Index>& dark_views() const { return levels_.dark_views; }

  /// The same views, resampled after their correction. Selections then refer to the aligned views.
  Sinograms aligned_by(const Alignment& alignment) const;
  /// The same treatment for other samples of the same views.
  Sinograms with_projections(std::shared_ptr<const Reader> projections) const;
  /// The same with the fields that `changes` has.
  Sinograms with_setup(const Setup& changes) const;
  /// Throws if there are none.
  const std::vector<double>& angles() const;

  /// Binned rows, of the selection's views at `places` or, without any, of all.
  struct Piece {
    Range rows;
    std::vector<Index> places;
  };
  /// Piece `i`, or nothing after the last. Several threads ask for each.
  using Pieces = std::function<std::optional<Piece>(Index)>;

  /// Adds the tasks that read, correct and bin each of `pieces`, and returns the last. `repaired` counts the
  /// pixels that gave no valid value.
  Graph::Node add_to(Graph& graph, const Selection& selection, const Pieces& pieces,
                     std::atomic<Index>& repaired) const;

  /// Puts slabs of binned rows, one after another, into the rows of `out`. Returns the pixels repaired.
  Index load(const Selection& selection, const std::vector<Range>& slabs, const Vector<float>& out,
             Monitor& monitor) const;
  /// The same for all the selected rows, in slabs that fit the memory.
  Index load(const Selection& selection, const ResourceOptions& resources, const Vector<float>& out,
             Monitor& monitor) const;

  /// The memory that those tasks need for slabs of `rows` binned rows.
  Index memory(const Selection& selection, Index rows) const;

 private:
  /// What is read for some binned rows.
  Region region(const Selection& selection, Range rows) const;

  Scan scan_;
  Values values_;
  bool invert_;
  float open_beam_ = 1;  ///< In place of flats.
  TemLevels levels_;
  std::shared_ptr<const Alignment> alignment_;
};

}  // namespace tomolith
