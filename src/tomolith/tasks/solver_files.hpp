#pragma once

#include <filesystem>

#include "tomolith/tasks/solver.hpp"

namespace tomolith {

/// The files that go with a solver on the command line.
struct SolverFiles {
  std::string start;
  std::string truth;
  std::string support;
  bool invert_mask = false;
  std::string plot;

  /// Those of `method`, or of all.
  void declare(Options& options, std::optional<Method> method = {});

  /// Fills `x` with the start or zeros, and returns the truth and the support, which lie where `x` does.
  template <class T>
  Extras<T> load(const Vector<T>& x, bool is_complex) const;
  Index extra_volumes() const { return (truth.empty() ? 0 : 1) + (support.empty() ? 0 : 1); }

  /// Throws now if the plot could not be written later.
  void check_plot(bool overwrite) const;
  void write_plot(const Summary& summary, bool overwrite) const;
};

/// Draws the residuals, and the errors if there are any, against the iteration as a PNG.
void plot_summary(const std::filesystem::path& path, const Summary& summary, bool overwrite);

}  // namespace tomolith
