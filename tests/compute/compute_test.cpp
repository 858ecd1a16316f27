#include <cstring>
#include <numbers>

#include "support/devices.hpp"
#include "tomolith/compute/elementwise.hpp"
#include "tomolith/compute/fft.hpp"
#include "tomolith/compute/pool.hpp"
#include "tomolith/core/monitor.hpp"

namespace tomolith {
namespace {

DEVICE_SUITE(Compute);

TEST_P(Compute, PartsOfAnArrayAreWrittenAlone) {
  std::vector<float> expected = test::noise(5 * 3 * 1031, 1);
  const Array<float> array = to_device(device, expected, {5, 3, 1031});
  fill(array.frames(1, 2), 7);
  copy(array.frames(0, 1), array.frames(4, 1));
  std::fill_n(expected.begin() + 3093, 2 * 3093, 7.0F);
  std::copy_n(expected.begin(), 3093, expected.begin() + 4 * 3093);
  EXPECT_EQ(to_host(array), expected);
  EXPECT_ERROR(array.frames(4, 2), InputError, "do not lie within");
}

TEST_P(Compute, LargeTransfersKeepEveryElement) {
  const std::vector<float> values = test::noise(5'000'003, 2);
  EXPECT_TRUE(to_host(to_device(device, values)) == values);
}

TEST_P(Compute, SumsAreAddedInDouble) {
  const Array<float> ones(device, {1, 1, 20'000'001});
  fill(ones, 1);
  EXPECT_EQ(sum(ones), 20'000'001);
  fill(ones, 1e-30F);
  EXPECT_NEAR(dot(ones, ones) / 2e-53, 1, 1e-6);
}

TEST_P(Compute, AFailedAllocationNamesItsSizeAndTheNextOneWorks) {
  EXPECT_ERROR(Array<float>(device, {1 << 14, 1 << 14, 1 << 14}), MemoryError, "16 TiB");
  EXPECT_ERROR(Array<float>(device, {1 << 30, 1 << 30, 1 << 30}), MemoryError, "no memory holds");
  EXPECT_EQ(sum(to_device(device, std::vector<float>{1, 2})), 3);
}

TEST_P(Compute, ThePoolStaysFlatUnderChangingSizes) {
  for (Index size = 1; size < 3'000'000; size = size * 9 / 8 + 1)
    const Array<float> array(device, {1, 1, size});
  EXPECT_LT(device.pool().idle_bytes(), 3'000'000 * 4 + (3 << 20));
}

TEST_P(Compute, AFailureWhileStreamingReachesTheCaller) {
  const Array<std::byte> array(device, {9, 1, 1 << 20});
  const auto produce = [](Index first, Index count, std::byte* host) {
    if (first + count == 9) throw FileError("cut off");
    std::memset(host, 0, count << 20);
  };
  EXPECT_ERROR(stream_in(array, produce), FileError, "cut off");
}

/// The transform of one axis by its definition, in double.
void transform_axis(std::vector<std::complex<double>>& data, Index size, Index stride) {
  const std::vector<std::complex<double>> input = data;
  for (Index i = 0; i < std::ssize(data); ++i) {
    const Index k = i / stride % size;
    data[i] = 0;
    for (Index j = 0; j < size; ++j)
      data[i] += input[i + (j - k) * stride] * std::polar(1.0, -2 * std::numbers::pi * j * k / size);
  }
}

TEST_P(Compute, FftMatchesItsDefinition) {
  for (const auto& [shape, rank] :
       {std::pair{Shape{2, 3, 160}, 1}, {{3, 5, 17}, 2}, {{4, 1, 6}, 3}, {{2, 2, 1}, 1}}) {
    const std::vector<float> parts = test::noise(2 * shape.size() + 2, 3);
    const Array<float> array = to_device(device, parts);
    const View<Complex> data = array.as<Complex>().part(1, shape);
    const std::vector<Complex> input = to_host(data);
    std::vector<std::complex<double>> expected(input.begin(), input.end());
    transform_axis(expected, shape.x, 1);
    if (rank > 1) transform_axis(expected, shape.y, shape.x);
    if (rank > 2) transform_axis(expected, shape.z, shape.frame_size());

    const Fft fft(device, shape, rank);
    fft.forward(data);
    const std::vector<Complex> spectrum = to_host(data);
    fft.inverse(data);
    const std::vector<Complex> restored = to_host(data);
    const auto scale = static_cast<float>(shape.x * (rank > 1 ? shape.y : 1) * (rank > 2 ? shape.z : 1));
    for (Index i = 0; i < shape.size(); ++i) {
      ASSERT_LT(std::abs(std::complex<double>(spectrum[i]) - expected[i]), 2e-5) << to_string(shape);
      ASSERT_LT(std::abs(restored[i] / scale - input[i]), 2e-6) << to_string(shape);
    }
  }
}

TEST_P(Compute, SlowAMarkerPastTwoBillionElementsSurvives) {
  const Shape shape{3, 26'755, 26'755};
  if (device.free_memory() < shape.size() * 5) GTEST_SKIP() << "too little memory";
  const Array<float> array(device, shape);
  fill(array, 1);
  const View<float> last = array.part(shape.size() - 1, {1, 1, 1});
  EXPECT_EQ(to_host(last)[0], 1);
  fill(last, 5);
  EXPECT_EQ(sum(array), shape.size() + 4);
}

TEST(Devices, EachIsUsableOrSaysWhyNot) {
  const std::vector<DeviceInfo> devices = list_devices();
  ASSERT_GE(devices.size(), 3U);
  for (const DeviceInfo& info : devices) {
    if (info.problem.empty()) {
      EXPECT_EQ(Device::open({info.name}).info().name, info.name);
    } else {
      EXPECT_ERROR(Device::open({info.name}), DeviceError, info.problem);
    }
  }
  EXPECT_ERROR(Device::open({"gpu"}), InputError, "--device: 'gpu' is not one of");
  EXPECT_ERROR(Device::open({"cuda:99"}), DeviceError, "tomolith devices");
}

TEST(Devices, SumsDoNotDependOnTheThreads) {
  const std::vector<float> values = test::noise(1'000'003, 4);
  const double expected = sum(to_device(Device::cpu(1), values));
  const Array<float> array = to_device(Device::cpu(8), values);
  for (int run = 0; run < 100; ++run) ASSERT_EQ(sum(array), expected);
}

TEST(Devices, ALoopStopsWhenItsMonitorAsks) {
  struct Stop : Monitor {
    bool cancelled() override { return true; }
  } stop;
  const Interruptible scope(stop);
  EXPECT_THROW(Device::cpu().parallel_for(100, [](Index) { ADD_FAILURE(); }), Cancelled);
}

}  // namespace
}  // namespace tomolith
