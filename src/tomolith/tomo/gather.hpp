#pragma once

#include <memory>
#include <vector>

#include "tomolith/tomo/gather.kernel.hpp"
#include "tomolith/tomo/precision.hpp"

namespace tomolith {

/// One gather, as gather.kernel defines it.
struct GatherPlan {
  dialect::Gather gather{};
  std::vector<dialect::Footprint> footprints;
};

/// A plan made ready for one device. `workspace` is scratch memory that many gatherers may share.
class Gatherer {
 public:
  virtual ~Gatherer() = default;
  virtual void run(const View<const float>& in, const View<float>& out,
                   Array<std::byte>& workspace) const = 0;
};

/// The fastest that keeps to `precision`.
std::unique_ptr<Gatherer> make_gatherer(const Device& device, const GatherPlan& plan, Precision precision);

/// An upper bound on the workspace for an input of `slices` slices with `per_slice` values each.
Index gather_workspace_bytes(const Device& device, Index slices, Index per_slice);

/// The slices that the device's fastest kernel takes at once.
Index best_slice_count(const Device& device);

}  // namespace tomolith
