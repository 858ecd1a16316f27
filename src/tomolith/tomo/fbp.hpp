#pragma once

#include <memory>

#include "tomolith/tomo/filter.hpp"
#include "tomolith/tomo/precision.hpp"

namespace tomolith {

struct FbpOptions : FilterOptions {
  Precision precision = Precision::fast;
  bool no_mask = false;

  void declare(Options& options);
};

/// Filtered back-projection, planned once for a geometry. Values are per unit of its lengths.
/// One thread at a time may use it.
class Fbp {
 public:
  Fbp(const Device& device, const Geometry& geometry, const FbpOptions& options = {});
  Fbp(Fbp&&) noexcept;
  ~Fbp();

  void run(const View<const float>& projections, const View<float>& volume) const;

  /// The transpose of that map, which is what its gradient needs.
  void run_adjoint(const View<const float>& volume, const View<float>& projections) const;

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
