#include "tomolith/tomo/gather.hpp"

#include <algorithm>

#include "tomolith/compute/build.hpp"
#include "tomolith/tomo/tuned/simd_gather.hpp"
#include "tomolith/tomo/tuned/tensor_gather.hpp"

namespace tomolith {
namespace {

using dialect::Footprint;
using dialect::Gather;
using dialect::strip_count;
using dialect::strip_width;

class ElementGatherer final : public Gatherer {
 public:
  ElementGatherer(const Device& device, const GatherPlan& plan)
      : gather_(plan.gather), footprints_(to_device(device, plan.footprints)) {}

  void run(const View<const float>& in, const View<float>& out,
           Array<std::byte>& /*workspace*/) const override {
    launch(footprints_.device(), kernels::gather_element, {gather_.rows, gather_.slices, gather_.columns},
           gather_, footprints_, in, out);
  }

 private:
  Gather gather_;
  Array<Footprint> footprints_;
};

class GroupGatherer final : public Gatherer {
 public:
  GroupGatherer(const Device& device, const GatherPlan& plan)
      : gather_(plan.gather), footprints_(to_device(device, plan.footprints)) {}

  void run(const View<const float>& in, const View<float>& out, Array<std::byte>& workspace) const override {
    if (gather_.in_sample == 1) {
      gather(gather_, in, out);
      return;
    }
    // Lanes read neighbouring samples, so those must be neighbours in memory.
    const Device& device = footprints_.device();
    const Shape shape = in.shape();
    const View<float> transposed = workspace.reserve(device, {1, 1, in.bytes()}).as<float>();
    launch_groups(device, kernels::transpose_frames,
                  {shape.z, divide_up(shape.y, strip_width), divide_up(shape.x, strip_width)},
                  strip_width * (strip_width + 1), in, shape, transposed);
    Gather turned = gather_;
    turned.in_sample = 1;
    turned.in_term = turned.samples;
    gather(turned, transposed, out);
  }

 private:
  static constexpr Index groups_to_fill_a_gpu = 1024;

  void gather(const Gather& g, const View<const float>& in, const View<float>& out) const {
    const bool deep = g.slices >= dialect::most_depth / 2;
    Shape groups{deep ? divide_up(g.slices, dialect::most_depth) : g.slices, divide_up(g.rows, strip_count),
                 divide_up(g.columns, strip_width)};
    const bool few = g.rows < strip_count / 2 || groups.size() < groups_to_fill_a_gpu;
    const int parts = few && g.terms > strip_width * strip_count / 2 ? strip_count : 1;
    if (parts > 1) groups.y = g.rows;
    launch_groups(footprints_.device(), deep ? kernels::gather_deep : kernels::gather_thin, groups,
                  dialect::group_size, g, footprints_, in, out, parts);
  }

  Gather gather_;
  Array<Footprint> footprints_;
};

}  // namespace

std::unique_ptr<Gatherer> make_gatherer(const Device& device, const GatherPlan& plan, Precision precision) {
  if (precision == Precision::reference) return std::make_unique<ElementGatherer>(device, plan);
  if (device.kind() == DeviceKind::cpu) return make_simd_gatherer(device, plan);
  if constexpr (has_cuda) {
    if (device.kind() == DeviceKind::cuda && precision == Precision::fast) {
      if (auto gatherer = make_tensor_gatherer(device, plan)) return gatherer;
    }
  }
  return std::make_unique<GroupGatherer>(device, plan);
}

Index gather_workspace_bytes(const Device& device, Index slices, Index per_slice) {
  // The CPU packs one pass in whole vectors, with padded lines. A GPU transposes all slices, or packs some in
  // half precision.
  const Index floats = device.kind() == DeviceKind::cpu
                           ? round_up(std::min(slices, simd_slices), simd_lanes()) * per_slice * 7 / 6
                           : std::max<Index>(slices, 8) * per_slice;
  return floats * Index{sizeof(float)};
}

Index best_slice_count(const Device& device) {
  return device.kind() == DeviceKind::cuda ? tensor_slices : simd_slices;
}

}  // namespace tomolith
