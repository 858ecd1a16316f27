#include "tomolith/align/corners.hpp"

#include <algorithm>
#include <set>

#include "support/devices.hpp"
#include "tomolith/compute/elementwise.hpp"

namespace tomolith::test {
namespace {

using List = std::vector<Corner>;
using testing::ElementsAre;
using testing::IsEmpty;

DEVICE_SUITE(Susan);

/// Overlapping boxes under a little noise, so there are flat areas, edges and corners.
std::vector<float> boxes(Shape shape, unsigned seed) {
  std::vector<float> pixels = noise(shape.size(), seed, -6, 6);
  std::mt19937 random(seed);
  for (Index k = 0; k <= shape.size() / 150; ++k) {
    const Index frame = random() % shape.z;
    const Index top = random() % shape.y;
    const Index left = random() % shape.x;
    const Index bottom = std::min<Index>(top + 1 + random() % 12, shape.y);
    const Index right = std::min<Index>(left + 1 + random() % 12, shape.x);
    const auto level = static_cast<float>(random() % 90);
    for (Index y = top; y < bottom; ++y) {
      for (Index x = left; x < right; ++x) pixels[(frame * shape.y + y) * shape.x + x] += level;
    }
  }
  return pixels;
}

/// The definition, in float64.
double true_response(const float* image, Shape shape, Index x, Index y, const SusanOptions& options) {
  if (std::min({x, y, shape.x - 1 - x, shape.y - 1 - y}) < options.edge) return 0;
  double area = 0;
  for (Index j = -options.radius; j <= options.radius; ++j) {
    for (Index i = -options.radius; i <= options.radius; ++i) {
      if (i * i + j * j >= options.radius * options.radius) continue;
      const double u =
          (double{image[(y + j) * shape.x + x + i]} - image[y * shape.x + x]) / options.threshold;
      area += std::exp(-u * u * u * u * u * u);
    }
  }
  return std::max(options.geometric_threshold - area, 0.0);
}

/// The peaks of one frame's response, and the choices among them, the slow way.
List true_corners(const float* response, Shape shape, const CornerOptions& options) {
  List peaks;
  for (int y = options.edge + 1; y < shape.y - options.edge - 1; ++y) {
    for (int x = options.edge + 1; x < shape.x - options.edge - 1; ++x) {
      const float* here = response + y * shape.x + x;
      int lower = 0;
      for (int k = 0; k < 9; ++k) lower += here[(k / 3 - 1) * shape.x + k % 3 - 1] < *here ? 1 : 0;
      if (lower == 8) peaks.push_back({x, y, *here});
    }
  }
  std::ranges::sort(peaks, {}, [](const Corner& peak) { return std::tuple(-peak.score, peak.y, peak.x); });
  std::set<std::pair<Index, Index>> cells;
  const Index cell = options.cell.value_or(1);
  const Index most =
      options.max_corners.value_or(std::max<Index>(1, options.max_fraction * shape.frame_size()));
  List kept;
  for (const Corner& peak : peaks) {
    const auto is_near = [&](const Corner& other) {
      return std::hypot(other.x - peak.x, other.y - peak.y) < options.min_distance;
    };
    if (cells.emplace(peak.x / cell, peak.y / cell).second && std::ssize(kept) < most &&
        (options.min_distance == 0 || std::ranges::none_of(kept, is_near)))
      kept.push_back(peak);
  }
  return kept;
}

std::vector<float> response_of(const View<const float>& images, const SusanOptions& options) {
  const Array<float> response = to_device(images.device(), std::vector(images.size(), NAN), images.shape());
  susan_response(images, response, options);
  return to_host(response);
}

/// Returns how many there are.
Index expect_peaks_of_response(const View<const float>& images, const CornerOptions& options) {
  const Shape shape = images.shape();
  const std::vector<float> response = response_of(images, options);
  const Corners found = susan(images, options);
  const std::vector<List> frames = found.to_host();
  EXPECT_EQ(std::ssize(frames), shape.z);
  for (Index k = 0; k < shape.z; ++k) {
    EXPECT_TRUE(frames.at(k) == true_corners(&response[k * shape.frame_size()], shape, options))
        << "frame " << k << " of " << to_string(shape);
  }
  return found.list.size();
}

TEST_P(Susan, RespondsAsDefinedAtEveryRadius) {
  const Shape shape{1, 53, 87};
  const std::vector<float> pixels = boxes(shape, 1);
  const Array<float> images = to_device(device, pixels, shape);
  for (Index radius = 1; radius <= 9; ++radius) {
    const SusanOptions options{radius, 14.0 + 3 * radius, 0.3 + 1.4 * radius * radius, radius + radius % 2};
    const std::vector<float> response = response_of(images, options);
    EXPECT_GT(std::ranges::max(response), 0.1 * options.geometric_threshold);
    for (Index i = 0; i < shape.size(); ++i) {
      ASSERT_NEAR(response[i], true_response(pixels.data(), shape, i % shape.x, i / shape.x, options),
                  2e-6 * radius * radius)
          << "radius " << radius << ", pixel " << i;
    }
  }
}

TEST_P(Susan, FindsTheCornersOfARectangleAtAnyScaleAndOffset) {
  for (const auto& [ground, step] : {std::pair(0.F, 255.F), {1e7F, 100.F}, {0.F, -1e-20F}, {-3e25F, 1e25F}}) {
    std::vector<float> pixels(40 * 70, ground);
    for (Index y = 10; y <= 30; ++y) std::fill_n(&pixels[y * 70 + 5], 60, ground + step);
    CornerOptions options;
    options.threshold = std::abs(step) / 8;
    // A corner is like 9 of its 25 pixels.
    EXPECT_THAT(susan(to_device(device, pixels, {1, 40, 70}), options).to_host(),
                ElementsAre(List{{5, 10, 1}, {64, 10, 1}, {5, 30, 1}, {64, 30, 1}}));
  }
}

TEST_P(Susan, WorkGroupKernelsOnASmallCase) {
  const Shape shape{2, 39, 45};
  CornerOptions options{{.geometric_threshold = 18}};
  options.cell = 5;
  EXPECT_GT(expect_peaks_of_response(to_device(device, boxes(shape, 2), shape), options), 16);
}

TEST_P(Susan, ListsThePeaksOfTheResponseAtAnySize) {
  Index count = 0;
  for (const Shape shape :
       {Shape{1, 1, 1}, {2, 8, 200}, {3, 9, 9}, {1, 300, 17}, {5, 38, 70}, {2, 39, 71}, {1, 137, 545}})
    count += expect_peaks_of_response(to_device(device, boxes(shape, 3), shape), {});
  EXPECT_GT(count, 500);
  const Shape shape{2, 70, 150};
  EXPECT_GT(expect_peaks_of_response(to_device(device, boxes(shape, 4), shape), {{9, 25, 110, 11}}), 50);
}

TEST_P(Susan, ChoosesByCellDistanceAndCap) {
  const Shape shape{3, 101, 167};
  const Array<float> images = to_device(device, boxes(shape, 5), shape);
  const SusanOptions many{.threshold = 9, .geometric_threshold = 22};
  const Index all = expect_peaks_of_response(images, {many, {}, 0, {}, 1});
  for (const CornerOptions& options : {CornerOptions{many, 3, 0, {}, 1},
                                       {many, 10},
                                       {many, 70},
                                       {many, 65536},
                                       {many, {}, 2.1},
                                       {many, {}, 5},
                                       {many, {}, 1000},
                                       {many, {}, 0, 17},
                                       {many, {}, 0, {}, 0.001},
                                       {many, 8, 9.5, 40}}) {
    EXPECT_THAT(expect_peaks_of_response(images, options), testing::AllOf(testing::Ge(3), testing::Lt(all)));
  }
}

TEST_P(Susan, KeepsTheDensestCornersInOrderWhenAllAreEqual) {
  const Shape shape{1, 150, 200};
  std::vector<float> pixels(shape.size());
  for (Index i = 0; i < shape.size(); ++i) pixels[i] = i % 2 == 0 && i / shape.x % 2 == 0 ? 255 : 0;
  const Array<float> images = to_device(device, pixels, shape);
  EXPECT_EQ(expect_peaks_of_response(images, {.max_fraction = 1}), 71 * 96);
  EXPECT_EQ(expect_peaks_of_response(images, {}), shape.size() / 20);
}

TEST_P(Susan, GivesTheBitsOfTheCpuEvenWhenTransposed) {
  const Shape shape{1, 90, 131};
  const std::vector<float> pixels = boxes(shape, 6);
  const auto transposed = [](const std::vector<float>& values, Index width) {
    std::vector<float> out(values.size());
    for (Index i = 0; i < std::ssize(values); ++i)
      out[i % width * (std::ssize(values) / width) + i / width] = values[i];
    return out;
  };
  const SusanOptions options{.threshold = 11.3, .geometric_threshold = 24};
  EXPECT_TRUE(response_of(to_device(device, transposed(pixels, shape.x), {1, shape.x, shape.y}), options) ==
              transposed(response_of(to_device(Device::cpu(), pixels, shape), options), shape.x));
}

TEST_P(Susan, NothingRespondsInAConstantImageOrNearWhatIsNoNumber) {
  const Shape shape{1, 40, 50};
  EXPECT_THAT(susan(to_device(device, std::vector(shape.size(), 7.F), shape)).to_host(),
              ElementsAre(IsEmpty()));
  std::vector<float> pixels = noise(shape.size(), 7, 0, 255);
  const CornerOptions options{{.geometric_threshold = 26}};
  std::vector<float> expected = response_of(to_device(device, pixels, shape), options);
  for (const auto& [place, value] : {std::pair(510, NAN), {1025, INFINITY}, {1540, -INFINITY}}) {
    pixels[place] = value;
    for (Index k = 0; k < 25; ++k) expected[place + (k / 5 - 2) * shape.x + k % 5 - 2] = 0;
  }
  const Array<float> images = to_device(device, pixels, shape);
  EXPECT_EQ(response_of(images, options), expected);
  EXPECT_GT(expect_peaks_of_response(images, options), 50);
}

TEST_P(Susan, SlowSearchesALongBatchInParts) {
  const Shape shape{33000, 10, 11};
  EXPECT_GT(expect_peaks_of_response(to_device(device, noise(shape.size(), 8, 0, 255), shape), {}), 10000);
}

TEST_P(Susan, SlowSearchesAnImageOfOverTwoBillionPixels) {
  const Shape shape{1, 33000, 65536};
  if (device.free_memory() < 8 * shape.size() || device.info().rank == 0) GTEST_SKIP() << "it needs 16 GiB";
  const Array<float> image(device, shape);
  fill(image, 0);
  const float spot = 255;
  upload(&spot, image.part(shape.size() - 4 * shape.x - 5, {1, 1, 1}));
  EXPECT_THAT(susan(image).to_host(), ElementsAre(List{{65531, 32995, 9}}));
}

TEST_P(Susan, LongListsComeBackFrameByFrame) {
  std::vector<List> frames(6);
  for (int k = 0; k < 400000; ++k) frames[k < 7 ? 1 : k < 390000 ? 3 : 4].push_back({k, -k, 0.5F * k});
  EXPECT_TRUE(Corners::from_host(device, frames).to_host() == frames);
}

TEST_P(Susan, RefusesBadInput) {
  const Array<float> images(device, {1, 20, 20});
  EXPECT_ERROR(susan(images, {{.radius = 4}}), InputError, "radius 4 is above the edge 3");
  EXPECT_ERROR(susan(images, {{.radius = 10, .edge = 10}}), InputError, "radius");
  EXPECT_ERROR(susan(images, {{.threshold = 0}}), InputError, "threshold");
  EXPECT_ERROR(susan(images, {.max_corners = 0}), InputError, "max-corners");
  EXPECT_ERROR(susan(Array<float>(device, {1, 1, 65537})), InputError, "65536 pixels a side");
  EXPECT_ERROR(susan_response(images, Array<float>(device, {1, 20, 21})), InputError, "1 x 20 x 21");
  EXPECT_ERROR(susan_response(images, images), InputError, "overlaps");
}

}  // namespace
}  // namespace tomolith::test
