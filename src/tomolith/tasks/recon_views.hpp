#pragma once

#include "tomolith/tasks/recon_plan.hpp"

namespace tomolith {

/// Finds or reads the alignment that `options` ask for, and fills in what follows from it: the center, the
/// levelling, the views to leave out, and `known_alignment`.
void settle_alignment(const Sinograms& raw, ReconOptions& options, Monitor& monitor);

/// How many columns and rows each view's content lies from its place after `prepared_views`. That goes into
/// the geometry, so that no pixel is lost or blurred. A level parallel beam keeps its rows, which are the
/// slices. A warp interpolates anyway, and takes the shifts with it.
std::array<std::vector<double>, 2> kept_shifts(const Sinograms& views, const Alignment& alignment);

/// The views as they are reconstructed: weighted by dose, and aligned but for those shifts.
Sinograms prepared_views(const Sinograms& raw, const ReconOptions& options, Monitor& monitor);

}  // namespace tomolith
