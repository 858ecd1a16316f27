#pragma once

#include "tomolith/tasks/recon_plan.hpp"

namespace tomolith {

/// Finds or reads the alignment that `options` ask for, and fills in what follows from it: the center, the
/// levelling, the views to leave out, and `known_alignment`.
void settle_alignment(const Sinograms& raw, ReconOptions& options, Monitor& monitor);

/// How far each view's content lies along the rows after `prepared_views`. It goes into the geometry, so that
/// no column is lost. A warp interpolates along the rows anyway, and takes the shifts with it.
std::vector<double> column_shifts(const Alignment& alignment);

/// The views as they are reconstructed: weighted by dose, and aligned but for those shifts.
Sinograms prepared_views(const Sinograms& raw, const ReconOptions& options, Monitor& monitor);

}  // namespace tomolith
