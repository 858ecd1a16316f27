#pragma once

#include "tomolith/align/center.hpp"
#include "tomolith/tasks/sinograms.hpp"

namespace tomolith {

/// Where the rotation axis comes from. The default is the file's own value, or else the search.
struct CenterChoice {
  std::optional<double> column;
  bool search = false;  ///< Whatever the file says.
};

void declare_center(Options& options, CenterChoice& center);

/// The axis angle and the shifts that the scan itself gives.
Alignment stored_alignment(const Sinograms& raw);

/// Whether the selected views are enough for the search.
bool can_search_center(const Sinograms& sinograms, const SelectionOptions& selection);

/// Searches in the middle of the selected rows, and if that fails in rows spread over them. The column is in
/// raw pixels. Throws if the views cover too small an arc. The search runs on `cpu`.
Center search_center(const Sinograms& sinograms, const SelectionOptions& selection, const Device& cpu,
                     Monitor& monitor);

/// The same for a user who asks: with the scan's own shifts, and a warning if it turned against its angles.
Center report_center(const Sinograms& raw, const SelectionOptions& selection, const Device& cpu,
                     Monitor& monitor);

/// Warns if `center` says that the direction of rotation is not the one that is used.
void check_direction(const Center& center, bool is_reversed, Monitor& monitor);

/// The axis to reconstruct with, and a note on where it came from. Throws where the search fails and
/// nothing else gives it. Runs over different rows of one scan get the same.
Center settle_center(const Sinograms& sinograms, const SelectionOptions& selection, CenterChoice choice,
                     const Device& cpu, Monitor& monitor);

}  // namespace tomolith
