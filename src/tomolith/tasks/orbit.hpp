#pragma once

#include "tomolith/core/options.hpp"
#include "tomolith/io/stack.hpp"

namespace tomolith {

/// The views of a scan that is to be made.
struct OrbitOptions {
  std::optional<Index> views;
  std::string angles;
  std::optional<double> arc;
  bool endpoint = false;
  std::optional<double> center;

  void declare(Options& options);
  /// In radians. By default there are as many views in a half turn as `columns`.
  std::vector<double> list_angles(Index columns) const;
};

/// The same for any scanner.
struct ScannerOptions : OrbitOptions {
  Setup setup;
  std::string geometry;

  void declare(Options& options);
  /// The scan that they describe. A geometry file also gives the `rows` and `columns`.
  StackInfo describe(Index rows, Index columns, std::optional<double> pixel_size) const;
};

}  // namespace tomolith
