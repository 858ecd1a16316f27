#pragma once

#include "tomolith/align/match.hpp"
#include "tomolith/align/scan/pyramid.hpp"
#include "tomolith/tomo/projector.hpp"

namespace tomolith::scan {

/// Where the object may lie, in pixels of the views.
struct Support {
  bool is_truncated = false;        ///< It reaches beyond the field.
  std::optional<double> thickness;  ///< It is a slab.
  std::optional<Geometry> oblique;  ///< The views, where they are no level parallel beam.

  /// The slice to reconstruct on `level`, for the detector of `rays`.
  Shape slice(const Geometry& rays, Point bin, Shape aligned) const;
  /// For oblique rays: the voxels of a level, which hold all that those cross. Levels share their lower face.
  Grid volume(Point bin) const;
};

/// Predicts the aligned views of one level by reconstructing and projecting them.
///
/// A plain reconstruction explains slow drifts of the views as blur. This one gives each voxel a share of the
/// corrections that follows its energy in the last one, so it favours sharp features and finds its own
/// support.
class Predictor {
 public:
  /// `coarser` may be null, or hands on its energies.
  Predictor(const Level& level, const Alignment& alignment, std::span<const double> angles,
            const Support& support, const Predictor* coarser);

  /// From all views.
  void predict(const Alignment& alignment);
  /// Every other view from those between, so that no view's noise or error meets itself. That rules out the
  /// energies, which came from all.
  void cross_predict(const Alignment& alignment);

  /// Calls `body(views, predicted, measured, covered)` for runs of views, whose prediction fills the gaps of
  /// the measured ones. `body` may change all three.
  using Pairs = std::function<void(Range, const View<float>&, const View<float>&, const View<float>&)>;
  void for_pairs(const Alignment& alignment, const Pairs& body) const;

  const Level& level() const { return level_; }
  bool is_slab() const { return is_slab_; }
  /// Of each voxel, on a grid centred on the axis.
  View<const float> energies() const { return energies_; }

 private:
  void reconstruct(const Alignment& alignment, bool with_energies, Index first_row,
                   const View<float>& volume) const;
  /// Stores the projections of a slab for the views that `alignment` does not use, or for all.
  void keep(const Alignment& alignment, bool all, Index first_row, const View<float>& volume) const;
  std::vector<Index> slab_starts() const;
  /// The aligned views from a row on, with their axis where the projector has it.
  Window window(const Alignment& alignment, Index first_row) const;

  const Level& level_;
  bool is_slab_;
  double center_;
  Projector projector_;  ///< Of one slab or, for oblique rays, of all.
  std::vector<Operator::Subset> subsets_;
  std::vector<Vector<float>> view_counts_;  ///< For each subset, the column sums of a level beam.
  Array<float> energies_;
  double mean_energy_ = 0;
  Array<float> predicted_;
};

}  // namespace tomolith::scan
