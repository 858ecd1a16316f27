#pragma once

#include "tomolith/correct/outliers.hpp"
#include "tomolith/correct/phase.hpp"
#include "tomolith/tasks/correction_options.hpp"
#include "tomolith/tasks/sinograms.hpp"

namespace tomolith {

/// What `Sinograms` does to a scan's samples, in this order.
struct Corrections {
  /// The frames that are averaged. There are no groups without flats, and several where flats are
  /// interpolated.
  std::vector<std::vector<Index>> flat_groups;
  std::vector<Index> darks;
  std::vector<double> flat_times;  ///< Each view's place among several groups.
  std::optional<Zingers> zingers;
  std::vector<double> drift;  ///< For each view, if any.
  std::optional<Distortion> distortion;
  Stripes stripes;  ///< Its center counts from the detector's first column.
  std::optional<Paganin> phase;
  std::vector<double> hardening;
};

/// Pieces of `run` of the `count` selected views each.
Sinograms::Pieces runs_of_views(Range rows, Index count, Index run);

/// Refuses options that do not fit the scan or each other, and fills in the physics that the scan knows.
void settle_corrections(const Sinograms& raw, CorrectionOptions& options);

/// With the corrections of the detector's pixels, which the searches for the axis and the alignment also
/// take: flats and darks without their outliers, zingers, drift and distortion.
Sinograms with_pixels_corrected(const Sinograms& raw, const CorrectionOptions& options,
                                const ResourceOptions& resources, Monitor& monitor);

/// For a command that takes no corrections: only outlying flats and darks are left out.
inline Sinograms screened_views(Scan scan, const ResourceOptions& resources, Monitor& monitor) {
  return with_pixels_corrected(Sinograms(std::move(scan), false, monitor), {}, resources, monitor);
}

/// With the others too: stripes, phase and beam hardening.
Sinograms with_views_corrected(const Sinograms& views, const CorrectionOptions& options, double center,
                               Monitor& monitor);

}  // namespace tomolith
