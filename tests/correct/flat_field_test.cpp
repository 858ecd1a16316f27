#include "tomolith/correct/flat_field.hpp"

#include "support/devices.hpp"

namespace tomolith {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::Pointwise;

DEVICE_SUITE(Correction);

template <class T>
RawView raw(const Array<T>& samples) {
  return {samples.template as<const std::byte>(), sizeof(T) == 2 ? DataType::uint16 : DataType::float32};
}

TEST_P(Correction, CountsBecomeLineIntegrals) {
  const Shape shape{3, 5, 1031};
  const std::vector<float> flat = test::noise(shape.frame_size(), 1, 30'000, 60'000);
  const std::vector<float> dark = test::noise(shape.frame_size(), 2, 90, 110);
  const std::vector<float> levels = test::noise(shape.size(), 3, 200, 65'535);
  const std::vector<std::uint16_t> counts(levels.begin(), levels.end());
  std::vector<double> expected;
  for (Index i = 0; i < shape.size(); ++i) {
    const Index pixel = i % shape.frame_size();
    expected.push_back(-std::log((1.0 * counts[i] - dark[pixel]) / (1.0 * flat[pixel] - dark[pixel])));
  }
  const Array<float> out(device, shape);
  EXPECT_EQ(
      correct_projections(raw(to_device(device, counts, shape)), Values::counts, false,
                          to_device(device, flat, {1, 5, 1031}), to_device(device, dark, {1, 5, 1031}), out),
      0);
  EXPECT_LT(test::relative_error(to_host(out), expected), 1e-6);
}

TEST_P(Correction, InvalidPixelsAreBridgedAndCounted) {
  // The line integrals are 0.1 times the column. Flat equals dark in column 6, and lies below it in column 7.
  std::vector<float> counts(9);
  for (int x = 0; x < 9; ++x) counts[x] = 10 + 100 * std::exp(-0.1F * x);
  counts[0] = NAN;
  counts[2] = 3;
  counts[3] = 10;
  counts[4] = INFINITY;
  counts[7] = 2;
  const Array<float> flat = to_device(device, std::vector<float>{110, 110, 110, 110, 110, 110, 10, 5, 110});
  const Array<float> out(device, {1, 1, 9});
  EXPECT_EQ(correct_projections(raw(to_device(device, counts)), Values::counts, false, flat,
                                to_device(device, std::vector<float>(9, 10)), out),
            6);
  EXPECT_THAT(to_host(out),
              Pointwise(FloatNear(1e-6), std::vector<float>{0.1, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8}));
}

TEST_P(Correction, ALostRowComesFromTheViewsBesideIt) {
  const Array<float> samples =
      to_device(device, std::vector<float>{1, 2, NAN, NAN, NAN, NAN, NAN, NAN, 3, -6, NAN, NAN}, {3, 2, 2});
  const Array<float> out(device, {3, 2, 2});
  EXPECT_EQ(correct_projections(raw(samples), Values::linear, true, {}, {}, out), 8);
  EXPECT_THAT(to_host(out), ElementsAre(-1, -2, 0, 0, -2, 2, 0, 0, -3, 6, 0, 0));
}

TEST_P(Correction, FramesAreAveragedOverTheirFiniteSamples) {
  const Array<float> mean(device, {1, 1, 2});
  average_frames(raw(to_device(device, std::vector<float>{1, NAN, 2, 4, 6, 8}, {3, 1, 2})), mean);
  EXPECT_THAT(to_host(mean), ElementsAre(3, 6));
}

TEST_P(Correction, BinningDropsWhatIsLeftOver) {
  const Array<float> out(device, {1, 1, 2});
  bin_pixels(to_device(device, std::vector<float>{1, 2, 3, 4, 9, 5, 6, 7, 8, 9, 9, 9, 9, 9, 9}, {1, 3, 5}), 2,
             2, out);
  EXPECT_THAT(to_host(out), ElementsAre(3.5, 5.5));
}

}  // namespace
}  // namespace tomolith
