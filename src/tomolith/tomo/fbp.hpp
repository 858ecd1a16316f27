#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tomolith/compute/array.hpp"
#include "tomolith/tomo/filter.hpp"
#include "tomolith/tomo/geometry.hpp"
#include "tomolith/tomo/precision.hpp"

namespace tomolith {

struct FbpOptions : FilterOptions {
  Precision precision = Precision::fast;
  bool no_mask = false;
  /// Beyond each edge a view fades out over this share of its width. The default is a half.
  std::optional<double> padding;
  /// Sums the views in Fourier space, which needs a level parallel beam and has no adjoint. It is no declared
  /// option.
  bool gridding = false;

  void declare(Options& options);
};

/// Filtered back-projection, planned once for a geometry. Values are per unit of its lengths. On a circle in
/// cone beam it is FDK, and on a helix weighted FBP. A scan that none of them suits is refused. One thread at
/// a time may use it.
class Fbp {
 public:
  Fbp(const Device& device, const Geometry& geometry, const FbpOptions& options = {});
  Fbp(Fbp&&) noexcept;
  ~Fbp();

  void run(const View<const float>& projections, const View<float>& volume) const;

  /// Adds the share of some neighbouring views, which are all that `projections` holds. Needs `adds_views`.
  void add(Range views, const View<const float>& projections, const View<float>& volume) const;

  /// The transpose of `run`, which is what its gradient needs.
  void run_adjoint(const View<const float>& volume, const View<float>& projections) const;

  /// How rays are weighted, such as "short-scan weights over 200 degrees". Throws if the scan is refused.
  static std::string weighting(const Geometry& geometry, const FbpOptions& options = {});
  /// True for a circle, unless the beam is level and parallel.
  static bool adds_views(const Geometry& geometry);

  // With `part` as its volume and only these rows and views, a geometry gives that part of the whole result.
  // The ranges are closed. The rows are empty if none sees the part.
  static Range rows_needed(const Geometry& geometry, const Grid& part);
  static Range views_needed(const Geometry& geometry, const Grid& part);

  /// An upper bound on the device memory that a plan holds.
  static Index memory(const Device& device, const Geometry& geometry, const FbpOptions& options);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

Array<float> fbp(const View<const float>& projections, const Geometry& geometry,
                 const FbpOptions& options = {});

/// Sets the voxels farther than `radius` from the axis to 0.
void mask_cylinder(const View<float>& volume, const Grid& grid, double radius);
/// The same for the geometry's field.
inline void mask_field(const View<float>& volume, const Geometry& geometry) {
  mask_cylinder(volume, geometry.volume(), geometry.field_radius());
}

}  // namespace tomolith
