#include "tomolith/tasks/transform.hpp"

#include <algorithm>

#include "tomolith/linalg/spill.hpp"
#include "tomolith/pipeline/graph.hpp"
#include "tomolith/tomo/gather.hpp"
#include "tomolith/tomo/row_map.hpp"

namespace tomolith {
namespace {

/// Below this, starting threads costs more than overlap gains.
constexpr Index least_overlapped_bytes = Index{64} << 20;
/// Plans for other counts of slices are dropped beyond this many.
constexpr std::size_t most_plans = 4;

bool takes_volume(Transform::Kind kind) {
  return kind == Transform::Kind::project || kind == Transform::Kind::fbp_adjoint;
}

template <class Plan, class... Arguments>
const Plan& plan_for(std::map<Index, Plan>& plans, Index slices, const Device& device,
                     const Geometry& geometry, const Arguments&... arguments) {
  if (const auto found = plans.find(slices); found != plans.end()) return found->second;
  if (plans.size() == most_plans) plans.clear();
  return plans
      .try_emplace(slices, device,
                   slices == geometry.volume().shape.z ? geometry : geometry.with_slices(slices),
                   arguments...)
      .first->second;
}

}  // namespace

Transform::Transform(Device device, Geometry geometry, const FbpOptions& options)
    : device_(std::move(device)),
      geometry_(std::move(geometry)),
      options_(validated(options)),
      divisible_(rows_are_slices(geometry_)) {}

void Transform::run(Kind kind, const View<const float>& in, const View<float>& out, Monitor& monitor) {
  const Shape volume = takes_volume(kind) ? in.shape() : out.shape();
  Shape wanted_volume = geometry_.volume().shape;
  Shape wanted_data = geometry_.projection_shape();
  if (divisible_) wanted_volume.z = wanted_data.y = volume.z;
  require_shape("the volume", volume, wanted_volume);
  require_shape("the projections", takes_volume(kind) ? out.shape() : in.shape(), wanted_data);

  const Interruptible scope(monitor);
  const std::scoped_lock lock(mutex_);
  if (in.device().shares_memory_with(device_)) {
    run_on_device(kind, volume.z, in, out);
  } else if (divisible_ && in.bytes() + out.bytes() >= least_overlapped_bytes) {
    run_in_slabs(kind, volume.z, in, out, monitor);
  } else {
    const Array<float> input(device_, in.shape());
    const Array<float> output(device_, out.shape());
    upload(in.data(), input);
    run_on_device(kind, volume.z, input, output);
    download(output, out.data());
  }
}

void Transform::run_on_device(Kind kind, Index slices, const View<const float>& in, const View<float>& out) {
  if (kind == Kind::fbp || kind == Kind::fbp_adjoint) {
    const Fbp& plan = plan_for(plans_, slices, device_, geometry_, options_);
    kind == Kind::fbp ? plan.run(in, out) : plan.run_adjoint(in, out);
  } else {
    const Projector& a = plan_for(projectors_, slices, device_, geometry_, options_.precision);
    kind == Kind::project ? a.apply(in, out) : a.adjoint(in, out);
  }
}

void Transform::run_in_slabs(Kind kind, Index slices, const View<const float>& in, const View<float>& out,
                             Monitor& monitor) {
  // Two items of each array and a plan's own must fit. At least two slabs, so that something overlaps.
  const Index most = std::clamp<Index>(device_.info().memory / 10 / ((in.bytes() + out.bytes()) / slices), 1,
                                       best_slice_count(device_));
  const Index height = divide_up(slices, std::max<Index>(2, divide_up(slices, most)));
  const auto part = [&](Shape shape, bool is_volume, Index first) {
    (is_volume ? shape.z : shape.y) = std::min(height, slices - first);
    return shape;
  };
  const bool from_volume = takes_volume(kind);
  const View<const std::byte> source = in.as<const std::byte>();
  const View<std::byte> target = out.as<std::byte>();

  Graph graph;
  const Graph::Node uploads = graph.add("upload", [&](Ports& ports) {
    const HostStore store(const_cast<std::byte*>(source.data()));
    for (Index first = 0; first < slices; first += height) {
      Slab slab(ports.device(), part(in.shape(), from_volume, first));
      load_rows(store, source.shape(), from_volume ? first : 0, from_volume ? 0 : first, slab.bytes);
      ports.push(std::move(slab));
    }
  });
  const Graph::Node results =
      graph.add("compute",
                [&](Ports& ports) {
                  for (Index first = 0; const Slab* slab = ports.pull(); first += height) {
                    Slab result(ports.device(), part(out.shape(), !from_volume, first));
                    run_on_device(kind, std::min(height, slices - first), slab->floats(), result.floats());
                    device_.finish();
                    ports.push(std::move(result));
                  }
                },
                {uploads});
  graph.add("download",
            [&](Ports& ports) {
              HostStore store(target.data());
              for (Index first = 0; const Slab* slab = ports.pull(); first += height) {
                save_rows(store, target.shape(), from_volume ? 0 : first, from_volume ? first : 0,
                          slab->bytes.on(ports.device()));
                ports.monitor().progress(
                    std::min(1.0, static_cast<double>(first + height) / static_cast<double>(slices)));
              }
            },
            {results});
  graph.run(device_, monitor);
}

}  // namespace tomolith
