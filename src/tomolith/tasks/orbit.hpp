#pragma once

#include "tomolith/core/options.hpp"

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

}  // namespace tomolith
