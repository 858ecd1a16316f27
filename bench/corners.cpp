// Times SUSAN corners on an image that is tiled to the size asked for, and is already on the device.

#include "tomolith/align/corners.hpp"

#include <fmt/format.h>

#include "common.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/io/image.hpp"

namespace tomolith::bench {
namespace {

struct Settings : CornerOptions, DeviceOptions {
  std::string image;
  Shape shape{1, 4096, 4096};
  Index runs = 21;

  void declare(Options& options) {
    CornerOptions::declare(options);
    DeviceOptions::declare(options);
    options.add("image", image, codec::text("FILE"), "The image to tile");
    options.add("shape", shape, codec::shape(), "Frames, rows and columns");
    options.add("runs", runs, codec::integer(1), "Timed runs");
  }
};

Array<float> tiled(const Device& device, const Image& tile, Shape shape) {
  std::vector<float> frame(shape.frame_size());
  for (Index y = 0; y < shape.y; ++y) {
    for (Index x = 0; x < shape.x; ++x)
      frame[y * shape.x + x] = tile.samples[y % tile.shape.y * tile.shape.x + x % tile.shape.x];
  }
  Array<float> images(device, shape);
  for (Index k = 0; k < shape.z; ++k) upload(frame.data(), images.frames(k, 1));
  return images;
}

void run(const Settings& settings) {
  if (settings.image.empty()) throw InputError("name an image to tile, as in image=man.png");
  const Device device = Device::open(settings);
  const Array<float> images = tiled(device, to_grey(read_image(settings.image)), settings.shape);
  const Array<float> response(device, settings.shape);
  const auto milliseconds = [&](const std::function<void()>& work) {
    return 1e3 * time_runs(device, settings.runs, work);
  };
  Index count = 0;
  const double search = milliseconds([&] { count = susan(images, settings).list.size(); });
  fmt::print(R"({{"device": "{}", "shape": "{}", "corners": {}, "corners_ms": {:.4f}, "to_host_ms": {:.4f}, )"
             R"("response_ms": {:.4f}}})"
             "\n",
             device.info().name, to_string(settings.shape), count, search,
             milliseconds([&] { susan(images, settings).to_host(); }),
             milliseconds([&] { susan_response(images, response, settings); }));
}

}  // namespace
}  // namespace tomolith::bench

int main(int count, char** arguments) {
  return tomolith::bench::run_with(count, arguments, tomolith::bench::run);
}
