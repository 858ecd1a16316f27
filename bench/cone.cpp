// Times one case of a cone beam, with the source at twice the volume's width and a magnification of 2, and
// prints it as JSON. run.py gathers these into a table. Usage: tomolith_bench_cone case=pair poses=upright
// device=cuda slices=1024 size=1024 views=1024

#include <fmt/format.h>

#include <numbers>

#include "common.hpp"
#include "tomolith/compute/elementwise.hpp"
#include "tomolith/tomo/angles.hpp"
#include "tomolith/tomo/fbp.hpp"
#include "tomolith/tomo/phantom.hpp"
#include "tomolith/tomo/projector.hpp"

namespace tomolith::bench {
namespace {

using std::numbers::pi;

enum class Case { pair, fdk };
enum class Poses { upright, tilted, laminography, helix, free };

struct Settings {
  Case what = Case::pair;
  Poses poses = Poses::upright;
  Index slices = 256;
  Index size = 256;
  Index views = 256;
  Index runs = 3;
  FbpOptions fbp;
  DeviceOptions device;

  void declare(Options& options) {
    options.add("case", what, codec::choice<Case>({{"pair", Case::pair}, {"fdk", Case::fdk}}), "");
    options.add("poses", poses,
                codec::choice<Poses>({{"upright", Poses::upright},
                                      {"tilted", Poses::tilted},
                                      {"laminography", Poses::laminography},
                                      {"helix", Poses::helix},
                                      {"free", Poses::free}}),
                "");
    options.add("slices", slices, codec::integer(1), "");
    options.add("size", size, codec::integer(1), "");
    options.add("views", views, codec::integer(1), "");
    options.add("runs", runs, codec::integer(1), "");
    fbp.declare(options);
    device.declare(options);
  }

  Geometry geometry() const {
    Setup setup{2.0 * size, 4.0 * size};
    if (poses == Poses::tilted)
      setup.detector_roll = setup.detector_pitch = setup.detector_yaw = 2 * pi / 180;
    if (poses == Poses::laminography) setup.lamino_angle = pi / 6;
    // Each voxel is seen in about as many views as on the circle.
    const Index turns = poses == Poses::helix ? 9 : 1;
    const Index rows = poses == Poses::helix ? slices / 8 : slices;
    if (poses == Poses::helix) setup.helical_pitch = rows;
    std::vector<Pose> all = orbit_poses(even_angles(turns * views, turns * 2 * pi), {rows, size, 2}, setup);
    if (poses == Poses::free) turn_at_random(all);
    return Geometry::from_poses(rows, size, all, Grid::centered({slices, size, size}));
  }

  /// Each about an axis of its own, by any angle.
  static void turn_at_random(std::vector<Pose>& all) {
    std::mt19937 random(1);
    std::normal_distribution<double> normal;
    for (Pose& pose : all) {
      for (int mirror = 0; mirror < 2; ++mirror) {
        const Vec3 axis = normalized({normal(random), normal(random), normal(random)});
        for (Vec3* v : {&pose.ray, &pose.detector, &pose.column, &pose.row, &*pose.source})
          *v = *v - 2 * dot(*v, axis) * axis;
      }
    }
  }
};

/// On zero-mean noise. The error is the adjoint test's: of `<A x, A x>` against `<x, A^T A x>`.
void time_pair(const Device& device, const Settings& settings) {
  const Projector a(device, settings.geometry(), settings.fbp.precision);
  const Array<float> volume(device, a.domain());
  const Array<float> data(device, a.range());
  const Array<float> back(device, a.domain());
  fill_with_noise(volume);
  const double forward = time_runs(device, settings.runs, [&] { a.apply(volume, data); });
  const double adjoint = time_runs(device, settings.runs, [&] { a.adjoint(data, back); });
  fmt::print(R"({{"device": "{}", "seconds": {:.5g}, "forward": {:.4g}, "adjoint": {:.4g}, "error": {:.3g}}})"
             "\n",
             device.info().name, forward + adjoint, forward, adjoint,
             std::abs(dot(volume, back) / dot(data, data) - 1));
}

/// From exact line integrals of the inserts. The error is against the phantom, in the middle slice.
void time_fdk(const Device& device, const Settings& settings) {
  const Geometry geometry = settings.geometry();
  const Phantom phantom = make_phantom(PhantomKind::inserts, 0.45 * settings.size);
  const Array<float> data(device, geometry.projection_shape());
  const Array<float> volume(device, geometry.volume().shape);
  project_phantom(phantom, geometry, data);
  const Fbp plan(device, geometry, settings.fbp);
  const double seconds = time_runs(device, settings.runs, [&] { plan.run(data, volume); });
  const View<float> middle = volume.frames(settings.slices / 2, 1);
  const std::vector<float> actual = to_host(middle);
  sample_phantom(phantom, geometry.volume(), volume);
  fmt::print(R"({{"device": "{}", "seconds": {:.5g}, "error": {:.3g}}})"
             "\n",
             device.info().name, seconds, relative_error(actual, to_host(middle)));
}

void run(const Settings& settings) {
  (settings.what == Case::pair ? time_pair : time_fdk)(Device::open(settings.device), settings);
}

}  // namespace
}  // namespace tomolith::bench

int main(int count, char** arguments) {
  return tomolith::bench::run_with(count, arguments, tomolith::bench::run);
}
