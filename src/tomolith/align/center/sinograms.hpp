#pragma once

#include <span>
#include <vector>

#include "tomolith/align/center/profiles.hpp"
#include "tomolith/compute/array.hpp"
#include "tomolith/core/monitor.hpp"

namespace tomolith::align {

/// One term of a weighted mean of views.
struct Share {
  Index view = 0;  ///< Into `Sinograms::angles`.
  double weight = 1;
};
using Blend = std::vector<Share>;

/// The caller's projections, not copied, as the centre search reads them: sorted by angle, with strong
/// stripes levelled, and with every row scaled to the same roughness, so that neither the unit nor a row
/// without beam matters.
class Sinograms {
 public:
  /// After scaling, smaller differences may be rounding.
  static constexpr double resolution = 1e-3;

  Sinograms(View<const float> projections, std::span<const double> angles, Monitor& monitor);

  Index rows() const { return projections_.shape().y; }
  Index columns() const { return projections_.shape().x; }
  /// Ascending, and starting after the widest gap on the circle.
  const std::vector<double>& angles() const { return angles_; }

  /// Stops levelling stripes. Returns whether there were any.
  bool keep_stripes();

  /// The rows of the first blend, then those of the second, and so on.
  Profiles blend(std::span<const Blend> blends) const;

 private:
  struct Row {
    double scale = 0;
    std::vector<bool> striped;
  };

  void sort_views(std::span<const double> angles);
  std::span<const float> line(Index view, Index row) const;
  Row inspect(Index row) const;
  Profile blend_row(const Blend& shares, Index row) const;

  View<const float> projections_;
  Monitor& monitor_;
  std::vector<Index> order_;
  std::vector<double> angles_;
  std::vector<Row> rows_;
};

}  // namespace tomolith::align
