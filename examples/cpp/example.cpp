// Reconstructs a phantom by filtered back-projection, and then improves on that with SART.

#include <cstdio>
#include <numbers>
#include <tomolith/solve/sart.hpp>
#include <tomolith/tomo/angles.hpp>
#include <tomolith/tomo/fbp.hpp>
#include <tomolith/tomo/phantom.hpp>
#include <tomolith/tomo/projector.hpp>

int main() {
  using namespace tomolith;
  const Device device = Device::open();
  const Geometry geometry =
      Geometry::parallel(even_angles(60, std::numbers::pi), {.rows = 16, .columns = 128});
  const Phantom phantom = make_phantom(PhantomKind::inserts, 55);
  const Array<float> projections(device, geometry.projection_shape());
  const Array<float> truth(device, geometry.volume().shape);
  project_phantom(phantom, geometry, projections);
  sample_phantom(phantom, geometry.volume(), truth);

  const Array<float> volume = fbp(projections, geometry);
  const auto error = [&] {
    const Vector<float> miss(device, truth.shape());
    combine(miss, 1, volume, -1, truth);
    return norm(miss) / norm<float>(truth);
  };
  const double before = error();
  sart(Projector(device, geometry), projections, volume, {.iterations = 5, .nonneg = true});
  std::printf("On %s, FBP is %.1f%% off and SART %.1f%%.\n", device.info().name.c_str(), 100 * before,
              100 * error());
  return error() < before ? 0 : 1;
}
