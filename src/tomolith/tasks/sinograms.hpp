#pragma once

#include "tomolith/align/alignment.hpp"
#include "tomolith/correct/distortion.hpp"
#include "tomolith/linalg/vector.hpp"
#include "tomolith/pipeline/graph.hpp"
#include "tomolith/tasks/resources.hpp"
#include "tomolith/tasks/selection.hpp"
#include "tomolith/tasks/stream.hpp"
#include "tomolith/tasks/tem.hpp"

namespace tomolith {

struct Corrections;

struct Repairs {
  Index count = 0;    ///< The pixels that gave no valid value,
  Index read = 0;     ///< of so many.
  Index spikes = 0;   ///< The samples left out of flats and darks.
  Index zingers = 0;  ///< The pixels replaced as such.

  /// Several threads may add at once.
  void operator+=(const Repairs& more);
  void report(Monitor& monitor) const;
};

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
  /// The counts that stand in for flats.
  float open_beam() const { return open_beam_; }
  /// At first only the mean flat and dark. See tasks/corrections.hpp.
  const Corrections& corrections() const { return *corrections_; }

  Sinograms with_corrections(Corrections corrections) const;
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

  /// The same for `add_to` on some binned `rows` of a selection. Corrections that reach beyond a piece are
  /// done here, into the host's memory or the scratch folder. `in_runs` says that pieces will have only some
  /// views.
  Sinograms staged(const Selection& selection, Range rows, bool in_runs, const Device& device,
                   const ResourceOptions& resources, Repairs& repairs, Monitor& monitor) const;

  /// Adds the tasks that read, correct and bin each of `pieces`, and returns the last.
  Graph::Node add_to(Graph& graph, const Selection& selection, const Pieces& pieces, Repairs& repairs) const;

  /// Puts slabs of binned rows, in order and one after another, into the rows of `out`.
  Repairs load(const Selection& selection, const std::vector<Range>& slabs, const Vector<float>& out,
               Monitor& monitor) const;
  /// The same for all the selected rows, in slabs that fit the memory.
  Repairs load(const Selection& selection, const ResourceOptions& resources, const Vector<float>& out,
               Monitor& monitor) const;

  /// The memory that those tasks need for slabs of `rows` binned rows.
  Index memory(const Selection& selection, Index rows) const;

 private:
  class Worker;

  /// For some binned rows: the detector's pixels once corrected, those before the distortion is undone, and
  /// those that are read.
  Area corrected_area(const Selection& selection, Range rows) const;
  Area recorded_area(const Area& corrected) const;
  Area read_area(const Area& corrected) const;
  /// Within the detector.
  Area grown(const Area& area, Shape margin) const;

  Scan scan_;
  Values values_;
  bool invert_;
  float open_beam_ = 1;  ///< In place of flats.
  TemLevels levels_;
  std::shared_ptr<const Corrections> corrections_;
  bool is_staged_ = false;
  std::shared_ptr<const Alignment> alignment_;
};

}  // namespace tomolith
