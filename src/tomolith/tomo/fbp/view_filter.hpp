#pragma once

#include "tomolith/tomo/fbp/padded_lines.hpp"

namespace tomolith {

/// Filters each detector row. The result is wider than the detector where voxels within `radius` of the axis
/// fall beyond it, since a filtered view is not 0 there.
class ViewFilter {
 public:
  ViewFilter(const Device& device, const Geometry& geometry, double radius, const FbpOptions& options);

  /// For up to `data.z` views that need no weights. The result has `columns`, each the mean over `span`
  /// columns.
  ViewFilter(const Device& device, Shape data, Range columns, const FbpOptions& options, double span);

  /// `columns_covering`, up to where a filtered view is negligible.
  static Range columns_between(double low, double high, Index count);
  /// The geometry of the result.
  static Geometry widened(const Geometry& geometry, double radius);
  /// An upper bound on the device memory that a filter holds.
  static Index memory(const Device& device, const Geometry& geometry, double radius,
                      const FbpOptions& options);

  void run(const View<const float>& projections, const View<float>& filtered) const;

  void run_adjoint(const View<const float>& filtered, const View<float>& projections) const;

 private:
  /// From the spectra in the chunk to filtered lines.
  void finish_chunk() const;

  PaddedLines lines_;
  Array<float> response_;
};

}  // namespace tomolith
