// Times as-rigid-as-possible warps, and prints JSON. warp.py adds the peers.
// Usage: tomolith_bench_warp device=cuda mask=cat512_mask.png invert-mask=true pins=cat512.constraints
//        tomolith_bench_warp device=cuda meshes=120 rows=97 columns=129 spacing=16 random-pins=120 w-fit=1
//        w-reg=0.05

#include "tomolith/align/warp.hpp"

#include <fmt/format.h>

#include <random>

#include "common.hpp"
#include "tomolith/compute/elementwise.hpp"
#include "tomolith/io/image.hpp"
#include "tomolith/tasks/pin_file.hpp"

namespace tomolith::bench {
namespace {

struct Settings {
  std::string mask;
  std::string pins;
  Index meshes = 1;
  Index rows = 512;
  Index columns = 512;
  Index random_pins = 9;
  double amplitude = 1.5;
  Index channels = 3;
  Index runs = 5;
  WarpOptions warp;
  DeviceOptions device;

  void declare(Options& options) {
    options.add("mask", mask, codec::text("FILE"), "");
    options.add("pins", pins, codec::text("FILE"), "");
    options.add("meshes", meshes, codec::integer(1), "");
    options.add("rows", rows, codec::integer(2), "");
    options.add("columns", columns, codec::integer(2), "");
    options.add("random-pins", random_pins, codec::integer(0), "");
    options.add("amplitude", amplitude, codec::real(0), "");
    options.add("channels", channels, codec::integer(0), "0 draws nothing");
    options.add("runs", runs, codec::integer(1), "");
    warp.declare(options);
    device.declare(options);
  }
};

/// Pins anywhere, which a smooth field moves.
std::vector<Pin> random_pins(const Settings& settings, std::mt19937& random) {
  std::uniform_real_distribution<double> uniform;
  const double phase = 6 * uniform(random);
  std::vector<Pin> pins(settings.random_pins);
  for (Pin& pin : pins) {
    const double x = uniform(random);
    const double y = uniform(random);
    pin.source = {x * (settings.columns - 1), y * (settings.rows - 1)};
    pin.target = {pin.source.x + settings.amplitude * std::sin(4 * x + 3 * y + phase),
                  pin.source.y + settings.amplitude * std::cos(5 * x * y + phase)};
    pin.weight = 0.2 + 0.8 * uniform(random);
  }
  return pins;
}

void run(const Settings& settings) {
  const Device device = Device::open(settings.device);
  WarpControls controls{settings.rows, settings.columns};
  std::vector<std::uint8_t> mask;
  if (!settings.mask.empty()) {
    const Image image = to_grey(read_image(settings.mask));
    std::ranges::transform(image.samples, std::back_inserter(mask), [](float value) { return value != 0; });
    controls = {image.shape.y, image.shape.x, {}, mask};
  }
  std::mt19937 random(1);
  controls.pins.resize(settings.meshes);
  for (std::vector<Pin>& pins : controls.pins)
    pins = settings.pins.empty() ? random_pins(settings, random) : read_pins(settings.pins).pins;

  const Stopwatch clock;
  Warp warp(device, controls, settings.warp);
  const double first = clock.seconds();
  const double solve =
      time_runs(device, settings.runs, [&] { warp = Warp(device, controls, settings.warp); });
  const Array<float> images(device, {settings.meshes * settings.channels, controls.rows, controls.columns});
  const Array<float> out(device, images.shape());
  fill(images, 1);
  const double draw = images.size() == 0 ? 0 : time_runs(device, settings.runs, [&] {
    warp.draw(images, out, {settings.channels});
  });
  const ArapResult& result = warp.meshes();
  fmt::print(R"({{"device": "{}", "nodes": "{}", "first_seconds": {:.4g}, "solve_seconds": {:.4g}, )"
             R"("draw_seconds": {:.4g}, "iterations": {}, "energy": {:.8g}}})"
             "\n",
             device.info().name, to_string(result.shape), first, solve, draw, result.iterations,
             result.energies[0]);
}

}  // namespace
}  // namespace tomolith::bench

int main(int count, char** arguments) {
  return tomolith::bench::run_with(count, arguments, tomolith::bench::run);
}
