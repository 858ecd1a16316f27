#pragma once

#include <vector>

#include "tomolith/compute/fft.hpp"
#include "tomolith/core/options.hpp"
#include "tomolith/tomo/geometry.hpp"

namespace tomolith {

enum class Filter { ramp, shepp_logan, cosine, hamming, hann, parzen };

struct FilterOptions {
  Filter filter = Filter::shepp_logan;
  double cutoff = 1;

  void declare(Options& options);
};

/// The filter's gain at each frequency of a periodic line of `length` pixels.
std::vector<double> filter_response(const FilterOptions& options, Index length);

/// For a full turn whose axis is off the middle: the columns from the axis to the detector's nearer edge,
/// negative if that is the last column's. Otherwise 0.
double offset_overlap(const Geometry& geometry);

/// Throws unless a detector of `columns` has the `column` of the axis.
void require_axis_on_detector(double column, Index columns);

/// Filters each detector row. The result is wider than the detector where voxels within `radius` of the axis
/// fall beyond it, since a filtered view is not 0 there.
class ViewFilter {
 public:
  ViewFilter(const Device& device, const Geometry& geometry, double radius, const FilterOptions& options);

  /// For up to `data.z` views that need no weights. The result has `columns`, each the mean over `span`
  /// columns.
  ViewFilter(const Device& device, Shape data, Range columns, const FilterOptions& options, double span);

  /// The `count` columns of a detector, and those beyond it from `low` to `high`.
  static Range columns_between(double low, double high, Index count);
  /// The geometry of the result.
  static Geometry widened(const Geometry& geometry, double radius);
  /// An upper bound on the device memory that a filter holds.
  static Index memory(const Device& device, const Geometry& geometry, double radius);
  static Index memory(const Device& device, Shape data, Range columns);

  void run(const View<const float>& projections, const View<float>& filtered) const;

  void run_adjoint(const View<const float>& filtered, const View<float>& projections) const;

 private:
  template <class Load, class Save>
  void filter_chunks(Shape data, Load load, Save save) const;

  Range columns_;
  float overlap_ = 0;
  Array<Complex> chunk_;
  Fft fft_;
  Array<float> axes_;
  Array<float> response_;
};

}  // namespace tomolith
