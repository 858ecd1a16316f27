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

/// Searches in the middle of the selected rows, and if that fails in rows spread over them. The column is in
/// raw pixels. Throws if the views cover too small an arc. The search runs on `cpu`.
Center search_center(const Sinograms& sinograms, const SelectionOptions& selection, const Device& cpu,
                     Monitor& monitor);

/// The column to reconstruct with, and a note on where it came from. Throws where the search fails and
/// nothing else gives it. Runs over different rows of one scan get the same.
double settle_center(const Sinograms& sinograms, const SelectionOptions& selection, CenterChoice choice,
                     const Device& cpu, Monitor& monitor);

}  // namespace tomolith
