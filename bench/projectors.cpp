// Times one case through the C++ library and prints it as JSON. run.py gathers these into a table.
// Usage: tomolith_bench_projectors case=back device=cuda slices=128 size=2048 views=2048

#include <fmt/format.h>

#include <algorithm>
#include <numbers>

#include "common.hpp"
#include "tomolith/compute/elementwise.hpp"
#include "tomolith/solve/sart.hpp"
#include "tomolith/tomo/angles.hpp"
#include "tomolith/tomo/fbp.hpp"
#include "tomolith/tomo/phantom.hpp"
#include "tomolith/tomo/projector.hpp"

namespace tomolith::bench {
namespace {

enum class Case { back, forward, fbp, fourier, sart };

struct Settings {
  Case what = Case::back;
  Index slices = 64;
  Index size = 1024;
  Index views = 1024;
  Index runs = 3;
  Precision precision = Precision::fast;
  DeviceOptions device;
  SartOptions sart{.iterations = 20, .subsets = 1};

  void declare(Options& options) {
    options.add("case", what,
                codec::choice<Case>({{"back", Case::back},
                                     {"forward", Case::forward},
                                     {"fbp", Case::fbp},
                                     {"fourier", Case::fourier},
                                     {"sart", Case::sart}}),
                "");
    options.add("slices", slices, codec::integer(1), "");
    options.add("size", size, codec::integer(1), "");
    options.add("views", views, codec::integer(1), "");
    options.add("runs", runs, codec::integer(1), "");
    declare_precision(options, precision);
    device.declare(options);
    sart.declare(options);
  }

  Geometry geometry(Index rows) const {
    return Geometry::parallel(even_angles(views, std::numbers::pi), {rows, size});
  }
};

struct Result {
  double seconds;
  double error;
};

/// The last slice of a volume, or the last row of each view.
Array<float> last_slice(const View<const float>& array, bool is_volume) {
  const Shape shape = array.shape();
  Array<float> slice(array.device(), is_volume ? Shape{1, shape.y, shape.x} : Shape{shape.z, 1, shape.x});
  const Shape piece{1, slice.shape().y, shape.x};
  for (Index i = 0; i < slice.shape().z; ++i)
    copy(array.part((is_volume ? shape.z : i + 1) * shape.frame_size() - piece.size(), piece),
         slice.frames(i, 1));
  return slice;
}

/// On zero-mean noise, which is the hardest for half precision. The error is against the element kernel.
Result time_product(const Device& device, const Settings& settings) {
  const bool back = settings.what == Case::back;
  const auto multiply = [back](const Projector& a, const View<float>& in, const View<float>& out) {
    back ? a.adjoint(in, out) : a.apply(in, out);
  };
  const Projector a(device, settings.geometry(settings.slices), settings.precision);
  const Array<float> in(device, back ? a.range() : a.domain());
  const Array<float> out(device, back ? a.domain() : a.range());
  fill_with_noise(in);
  const double seconds = time_runs(device, settings.runs, [&] { multiply(a, in, out); });

  const Array<float> slice = last_slice(out, back);
  const std::vector<float> actual = to_host(slice);
  multiply(Projector(device, settings.geometry(1), Precision::reference), last_slice(in, !back), slice);
  return {seconds, relative_error(actual, to_host(slice))};
}

/// From exact line integrals of the inserts. The error is against the phantom, in the last slice.
Result time_reconstruction(const Device& device, const Settings& settings) {
  const Geometry geometry = settings.geometry(settings.slices);
  const Phantom phantom = make_phantom(PhantomKind::inserts, 0.45 * settings.size);
  const Array<float> data(device, geometry.projection_shape());
  const Array<float> volume(device, geometry.volume().shape);
  project_phantom(phantom, geometry, data);
  double seconds = 0;
  if (settings.what != Case::sart) {
    const Fbp plan(device, geometry,
                   {.precision = settings.precision, .gridding = settings.what == Case::fourier});
    seconds = time_runs(device, settings.runs, [&] { plan.run(data, volume); });
  } else {
    const std::vector<float> host_data = to_host(data);
    std::vector<float> host_volume(volume.size());
    seconds = time_runs(device, settings.runs, [&] {
      upload(host_data.data(), data);
      fill(volume, 0);
      sart(Projector(device, geometry, settings.precision), data, volume, settings.sart);
      download(volume, host_volume.data());
    });
  }
  const std::vector<float> actual = to_host(last_slice(volume, true));
  sample_phantom(phantom, geometry.volume(), volume);
  return {seconds, relative_error(actual, to_host(last_slice(volume, true)))};
}

void run(const Settings& settings) {
  const Device device = Device::open(settings.device);
  const bool product = settings.what == Case::back || settings.what == Case::forward;
  const Result result = product ? time_product(device, settings) : time_reconstruction(device, settings);
  const double updates = 1.0 * settings.slices * settings.size * settings.size * settings.views;
  fmt::print(R"({{"device": "{}", "seconds": {:.5g}, "updates_per_second": {:.4g}, "error": {:.3g}}})"
             "\n",
             device.info().name, result.seconds, updates / result.seconds, result.error);
}

}  // namespace
}  // namespace tomolith::bench

int main(int count, char** arguments) {
  return tomolith::bench::run_with(count, arguments, tomolith::bench::run);
}
