// What a projector tells solvers about itself.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/compute/fft.hpp"
#include "tomolith/linalg/map.hpp"
#include "tomolith/tomo/angles.hpp"
#include "tomolith/tomo/fbp.hpp"
#include "tomolith/tomo/fbp/orbit.hpp"
#include "tomolith/tomo/gather.hpp"
#include "tomolith/tomo/hints.kernel.hpp"
#include "tomolith/tomo/projector.hpp"
#include "tomolith/tomo/row_map.hpp"

namespace tomolith {
namespace {

using std::numbers::pi;

double widest_side(const Grid& grid) {
  return std::max(grid.voxel.x * grid.shape.x, grid.voxel.y * grid.shape.y);
}

/// The share of a row's frequencies at which all views may see the same detail. That is detail which varies
/// only along the axis, so a rolled row sees some of it, and without a common axis any frequency may.
double shared_frequencies(const Geometry& geometry) {
  const double first = normalized(geometry.views().front().ray).z;
  double share = 0;
  for (const Pose& pose : geometry.views()) {
    const double roll = std::abs(analytic::roll_slope(pose));
    share = std::max(share, roll < 1 && std::abs(normalized(pose.ray).z - first) < 0.1 ? roll : 1);
  }
  return share;
}

double longest_ray(const Geometry& geometry) {
  const Grid& grid = geometry.volume();
  double longest = widest_side(grid);
  for (const Pose& pose : geometry.views())
    longest = std::max(longest, std::abs(normalized(pose.ray).z) * grid.voxel.z * grid.shape.z);
  return longest;
}

/// Inverts a model of `A A^T` that filters each row. Coarse detail is seen by many views at once, so there
/// it falls as one over the frequency. Fine detail is seen by one view alone, so there it is level.
class RampPreconditioner {
 public:
  RampPreconditioner(const Device& device, const Geometry& geometry, const Spill* spill)
      : chunk_(device, chunk_shape(device, geometry.projection_shape(), spill)),
        fft_(device, chunk_.shape(), 1),
        peak_(static_cast<float>(geometry.views().size())),
        flat_(static_cast<float>(shared_frequencies(geometry) * chunk_.shape().x / 2)) {
    const std::vector<double> intervals = angle_weights(geometry.angles(), pi);
    std::vector<float> knees;
    for (std::size_t view = 0; view < intervals.size(); ++view) {
      const double columns = widest_side(geometry.volume()) / geometry.views()[view].pitch();
      knees.push_back(static_cast<float>(chunk_.shape().x / (columns * std::max(intervals[view], 1e-9))));
    }
    knees_ = to_device(device, knees);
  }

  void run(const Vector<const float>& in, double gain, double damping, const Vector<float>& out) const {
    const Device& device = chunk_.device();
    const Shape chunk = chunk_.shape();
    const View<dialect::Float2> lines = chunk_.as<dialect::Float2>();
    for (Index first = 0; first < in.shape().z; first += chunk.z) {
      const Shape part{std::min(chunk.z, in.shape().z - first), in.shape().y, in.shape().x};
      const Array<float> buffer(device, in.spill() ? part : Shape{});
      const View<float>& held = buffer;
      if (in.spill()) in.read(first, 0, held);
      launch(device, kernels::pair_rows, chunk, lines, in.spill() ? held : in.block().frames(first, part.z),
             part);
      fft_.forward(chunk_);
      launch(device, kernels::divide_spectra, {part.z, chunk.y, chunk.x}, lines,
             knees_.part(first, {1, 1, part.z}), static_cast<int>(chunk.x), peak_, flat_,
             static_cast<float>(gain * chunk.x), static_cast<float>(damping * chunk.x));
      fft_.inverse(chunk_);
      launch(device, kernels::unpair_rows, part, in.spill() ? held : out.block().frames(first, part.z),
             chunk_.as<const float>(), chunk);
      if (in.spill()) out.write(first, 0, held);
    }
  }

 private:
  /// Lines are not padded: wrapping round costs a preconditioner little, and halves the transforms.
  static Shape chunk_shape(const Device& device, Shape data, const Spill* spill) {
    const Shape view{1, divide_up(data.y, 2), Fft::fast_size(data.x)};
    Index bytes = device.kind() == DeviceKind::cpu ? device.threads() << 20 : Index{16} << 20;
    // The views take as much again, and so may an FFT.
    if (spill != nullptr) bytes = std::min(bytes, spill->window_bytes / 3);
    const Index most = std::max<Index>(1, bytes / (view.size() * Index{sizeof(Complex)}));
    return {divide_up(data.z, divide_up(data.z, most)), view.y, view.x};
  }

  Array<Complex> chunk_;
  Fft fft_;
  float peak_;
  float flat_;
  Array<float> knees_;
};

/// From the mean size of second differences along the rows. Sharp edges add to that, as they should: voxels
/// cannot fit them exactly, even in data without noise.
double roughness(const Vector<const float>& b, const Vector<const float>& weights) {
  const Shape shape = b.shape();
  const bool weighted = weights.shape().size() > 0;
  const double count = weighted ? map(kernels::count_bends, weights, shape.x)
                                : static_cast<double>(shape.z * shape.y * (shape.x - 2));
  if (count <= 0) return 0;
  // For normal noise, that mean is sqrt(6) sqrt(2 / pi) deviations.
  return map(kernels::sum_bends, b, weights, weighted, shape.x) / count / std::sqrt(12 / pi);
}

bool sees_axis(const Geometry& geometry) {
  return std::ranges::all_of(geometry.views(), [&](const Pose& pose) {
    return pose.column_of({}) >= -0.5 && pose.column_of({}) <= geometry.projection_shape().x - 0.5;
  });
}

}  // namespace

Hints<float> Projector::hints(const Spill* spill) const {
  const Grid& grid = geometry_.volume();
  const Pose& pose = geometry_.views().front();
  const auto ramp = std::make_shared<RampPreconditioner>(device(), geometry_, spill);
  Hints<float> hints{.noise = roughness,
                     .precondition = std::bind_front(&RampPreconditioner::run, ramp),
                     // A voxel's weights in one view, times the length of a ray.
                     .scale = grid.voxel.x * grid.voxel.y * grid.voxel.z / (pose.pitch() * pose.row_pitch()) *
                              longest_ray(geometry_)};
  if (!geometry_.is_level_parallel() || !sees_axis(geometry_)) return hints;

  hints.invert = [this, spill](const Vector<const float>& b, const Vector<float>& x) {
    const FbpOptions options{{}, precision_};
    if (!rows_are_slices(geometry_)) return Fbp(device(), geometry_, options).run(b.block(), x.block());
    const auto bytes = [&](const Projector& part) {
      return Fbp::memory(device(), part.geometry(), options) +
             (part.domain().size() + part.range().size()) * Index{sizeof(float)};
    };
    Index height = std::min(domain().z, best_slice_count(device()));
    while (spill != nullptr && height > 1 && bytes(slab(height)) > spill->window_bytes) height /= 2;
    const Fbp plan(device(), slab(height).geometry(), options);
    const Array<float> data(device(), slab(height).range());
    const Array<float> volume(device(), slab(height).domain());
    for (Index next = 0; next < domain().z; next += height) {
      const Index first = std::min(next, domain().z - height);  // The last slab overlaps, so one plan serves.
      b.read(0, first, data);
      plan.run(data, volume);
      x.write(first, 0, volume);
    }
  };
  return hints;
}

}  // namespace tomolith
