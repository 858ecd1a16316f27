#pragma once

// What the views of an electron tilt series need before they are line integrals.

#include "tomolith/core/monitor.hpp"
#include "tomolith/io/scan.hpp"
#include "tomolith/tasks/resources.hpp"

namespace tomolith {

/// `(sample - offset) * gain` is a view's contrast: its share of its mean or, where the samples are not
/// counts, of its deviation.
struct TemLevels {
  TemLevels() = default;
  /// Reads some rows of each view. With `invert`, the offsets are for samples whose sign was changed.
  TemLevels(const Reader& projections, const std::vector<double>& angles, bool invert, Monitor& monitor);

  std::vector<double> offsets;
  std::vector<double> gains;
  std::vector<Index> dark_views;
};

/// Electrons per square Angstrom, or nothing for the doses that the scan's file gives.
struct Dose {
  std::optional<double> per_view;
};

Codec<Dose> dose_codec();

/// The scan's projections, filtered by the dose that each had received.
std::shared_ptr<const Reader> weigh_by_dose(const Scan& scan, Dose dose, const ResourceOptions& resources,
                                            Monitor& monitor);

}  // namespace tomolith
