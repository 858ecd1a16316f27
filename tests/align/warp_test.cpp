#include "tomolith/align/warp.hpp"

#include "support/devices.hpp"

namespace tomolith {
namespace {

DEVICE_SUITE(Warping);

constexpr Index rows = 37;
constexpr Index columns = 50;
constexpr Index pixels = rows * columns;

std::vector<float> drawn(const Device& device, const Warp& warp, const std::vector<float>& images,
                         Index count = 1) {
  const Array<float> out(device, {count, rows, columns});
  warp.draw(to_device(device, images, {std::ssize(images) / pixels, rows, columns}), out);
  return to_host(out);
}

std::vector<float> image_of(const std::function<double(Point)>& value) {
  std::vector<float> image;
  image.reserve(pixels);
  for (Index y = 0; y < rows; ++y) {
    for (Index x = 0; x < columns; ++x) image.push_back(static_cast<float>(value({1.0 * x, 1.0 * y})));
  }
  return image;
}

std::vector<std::uint8_t> disc() {
  const std::vector<float> inside = image_of([](Point p) { return std::hypot(p.x - 24, p.y - 17) < 15.5; });
  return {inside.begin(), inside.end()};
}

const std::vector<Pin> bend{{{12, 17}, {8, 25}}, {{24, 17}, {25, 12.5}}, {{36.5, 17.25}, {43, 27}}};

TEST_P(Warping, MovesWholePixelsExactly) {
  const std::vector<float> image = test::noise(pixels, 1);
  const std::vector<std::uint8_t> mask = disc();
  for (const Index spacing : {1, 7}) {
    EXPECT_LT(test::relative_error(drawn(device, Warp(device, {rows, columns}, {.spacing = spacing}), image),
                                   image),
              1e-5);
    const Warp warp(device, {rows, columns, {{{{24, 17}, {13, 20}}}}, mask}, {.spacing = spacing, .fill = 5});
    const std::vector<float> truth = image_of([&](Point p) {
      const auto from = static_cast<Index>((p.y - 3) * columns + p.x + 11);
      return p.y >= 3 && p.x + 11 < columns && mask[from] != 0 ? image[from] : 5;
    });
    EXPECT_THAT(drawn(device, warp, image), ::testing::Pointwise(::testing::FloatNear(1e-4F), truth));
  }
}

TEST_P(Warping, TurnsARampWithoutGaps) {
  const auto ramp = [](Point p) { return 2 * p.x - 3 * p.y; };
  const auto turned = [](Point p, double angle) {
    return Point{25 + std::cos(angle) * (p.x - 25) - std::sin(angle) * (p.y - 18),
                 18 + std::sin(angle) * (p.x - 25) + std::cos(angle) * (p.y - 18)};
  };
  const std::vector<Pin> pins{{{3, 4}, turned({3, 4}, 2.5)}, {{40.5, 30}, turned({40.5, 30}, 2.5)}};
  const std::vector<float> truth = image_of([&](Point p) {
    const Point from = turned(p, -2.5);
    const double depth = std::min({from.x, from.y, columns - 1 - from.x, rows - 1 - from.y});
    return std::abs(depth) < 0.01 ? NAN : depth > 0 ? ramp(from) : 1000;
  });
  for (const Index spacing : {1, 8}) {
    const auto out = drawn(device, Warp(device, {rows, columns, {pins}}, {.spacing = spacing, .fill = 1000}),
                           image_of(ramp));
    for (Index i = 0; i < pixels; ++i)
      ASSERT_TRUE(std::isnan(truth[i]) || std::abs(out[i] - truth[i]) < 0.02) << i;
  }
}

TEST_P(Warping, TakesEachPixelFromWhereTheMeshPutsIt) {
  const std::vector<std::uint8_t> mask = disc();
  const Warp warp(device, {rows, columns, {bend}, mask}, {.spacing = 4, .fill = -1});
  const auto xs = drawn(device, warp, image_of([](Point p) { return p.x; }));
  const auto ys = drawn(device, warp, image_of([](Point p) { return p.y; }));
  EXPECT_GT(std::ranges::count_if(xs, [](float x) { return x >= 0; }), 600);
  for (Index i = 0; i < pixels; ++i) {
    if (xs[i] < 0) continue;
    Point moved;
    for (const int corner : {0, 1, 2, 3}) {
      const int column = static_cast<int>(xs[i] / 4) + corner % 2;
      const int row = static_cast<int>(ys[i] / 4) + corner / 2;
      const double share = (1 - std::abs(xs[i] / 4 - column)) * (1 - std::abs(ys[i] / 4 - row));
      moved.x += share * warp.meshes().position(0, row, column).x;
      moved.y += share * warp.meshes().position(0, row, column).y;
    }
    const auto [y, x] = std::div(i, columns);
    ASSERT_LT(std::hypot(moved.x - x, moved.y - y), 0.1) << i;
  }
}

TEST_P(Warping, KeepsAConstantWithoutADarkOutline) {
  const std::vector<std::uint8_t> mask = disc();
  const std::vector<float> constant(pixels, 173.25F);
  for (const Index spacing : {1, 5})
    EXPECT_EQ(drawn(device, Warp(device, {rows, columns, {bend}, mask}, {.spacing = spacing, .fill = 173.25}),
                    constant),
              constant);
  // Nor does what lies outside the mask leak in.
  const std::vector<float> object(mask.begin(), mask.end());
  EXPECT_THAT(drawn(device, Warp(device, {rows, columns, {bend}, mask}, {.fill = 1}), object),
              ::testing::Each(1));
}

TEST_P(Warping, DrawsBatchesAndChannelsLikeSingleImages) {
  const std::vector<std::vector<Pin>> pins{bend, {{{20, 20}, {22.5, 19}}}};
  std::vector<std::uint8_t> masks = disc();
  masks.resize(2 * pixels, 1);
  const Warp both(device, {rows, columns, pins, masks});
  const std::vector<float> planes = test::noise(6 * pixels, 2);
  std::vector<float> mixed(planes.size());
  const auto mixed_index = [](Index i) {
    return (i / (3 * pixels) * pixels + i % pixels) * 3 + i / pixels % 3;
  };
  for (Index i = 0; i < 6 * pixels; ++i) mixed[mixed_index(i)] = planes[i];
  const Array<float> planar(device, {6, rows, columns});
  const Array<float> interleaved(device, {2, rows, 3 * columns});
  both.draw(to_device(device, planes, planar.shape()), planar, {3});
  both.draw(to_device(device, mixed, interleaved.shape()), interleaved, {3, true});
  const std::vector<float> out = to_host(planar);
  mixed = to_host(interleaved);
  for (Index i = 0; i < 6 * pixels; ++i) ASSERT_EQ(mixed[mixed_index(i)], out[i]);

  for (const Index k : {0, 1}) {
    const Warp one(device, {rows, columns, {pins[k]}, std::span(masks).subspan(k * pixels, pixels)});
    const std::vector<float> own(planes.begin() + 3 * k * pixels, planes.begin() + 3 * (k + 1) * pixels);
    EXPECT_LT(
        test::relative_error(std::span(out).subspan(3 * k * pixels, 3 * pixels), drawn(device, one, own, 3)),
        0.05);
    const std::vector<float> shared = drawn(device, both, {own.begin(), own.begin() + pixels}, 2);
    EXPECT_TRUE(std::ranges::equal(std::span(shared).subspan(k * pixels, pixels),
                                   std::span(out).subspan(3 * k * pixels, pixels)));
  }
}

TEST(WarpInput, IsRefusedWithThePlace) {
  const Device cpu = Device::cpu();
  const std::vector<std::uint8_t> mask = disc();
  // The coarse mesh reaches over both of these pins.
  EXPECT_ERROR(Warp(cpu, {rows, columns, {bend, {{{52, 3}}}}}, {.spacing = 16}), InputError,
               "pin 0 of image 1: its source (52, 3) is outside the image");
  EXPECT_ERROR(Warp(cpu, {rows, columns, {{{{8, 17}}}}, mask}, {.spacing = 16}), InputError,
               "outside the mask");
  EXPECT_ERROR(Warp(cpu, {rows, columns + 1, {}, mask}), InputError, "the mask has 1850 values");
  EXPECT_ERROR(Warp(cpu, {1, columns}), InputError, "sides of 2 to");
  EXPECT_ERROR(drawn(cpu, Warp(cpu, {rows, columns, {{}, {}, {}}}), std::vector<float>(2 * pixels), 3),
               InputError, "the images");
}

}  // namespace
}  // namespace tomolith
