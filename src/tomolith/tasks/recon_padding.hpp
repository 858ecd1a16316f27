#pragma once

#include "tomolith/tasks/recon_plan.hpp"

namespace tomolith {

/// The padding that an iterative method needs because the object leaves the field, or nothing. `options` are
/// settled. Runs over different rows of one scan get the same.
std::optional<double> needed_padding(const Sinograms& views, const ReconOptions& options, Monitor& monitor);

}  // namespace tomolith
