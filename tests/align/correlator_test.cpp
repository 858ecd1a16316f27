#include "tomolith/align/correlator.hpp"

#include <algorithm>
#include <numeric>

#include "support/devices.hpp"

namespace tomolith::test {
namespace {

/// Frames that share a pattern, each with its own noise, round a mean of `offset`.
template <class T>
std::vector<T> frames_of(Shape shape, unsigned seed, double offset) {
  const std::vector<float> pattern = noise(shape.frame_size(), 0);
  const std::vector<float> own = noise(shape.size(), seed);
  std::vector<T> frames(shape.size());
  for (Index i = 0; i < shape.size(); ++i)
    frames[i] = static_cast<T>(offset + pattern[i % pattern.size()] + own[i]);
  return frames;
}

/// By the definitions, in two passes of long double.
template <class T>
double true_score(const T* a, const T* b, Index size, const std::vector<float>& mask, bool normalize) {
  const auto mean = [&](const auto& term) {
    long double sum = 0;
    Index count = 0;
    for (Index i = 0; i < size; ++i) {
      if (!mask.empty() && mask[i] == 0) continue;
      sum += term(static_cast<long double>(a[i]), static_cast<long double>(b[i]));
      ++count;
    }
    return sum / count;
  };
  if (!normalize) return mean(std::multiplies());
  const long double p = mean([](auto x, auto) { return x; });
  const long double q = mean([](auto, auto y) { return y; });
  const long double spreads = mean([&](auto x, auto) { return (x - p) * (x - p); }) *
                              mean([&](auto, auto y) { return (y - q) * (y - q); });
  return spreads == 0 ? 0 : mean([&](auto x, auto y) { return (x - p) * (y - q); }) / std::sqrt(spreads);
}

template <class T>
struct Problem {
  Shape shape;
  Index count;
  std::vector<T> images;
  std::vector<T> references;
  std::vector<float> mask;
  CorrelatorOptions options;

  Problem(Shape images_shape, Index reference_count, double offset)
      : shape(images_shape),
        count(reference_count),
        images(frames_of<T>(shape, 1, offset)),
        references(frames_of<T>({count, shape.y, shape.x}, 2, offset)) {}

  Correlator<T> load(const Device& device) const {
    return Correlator<T>(to_device(device, references, {count, shape.y, shape.x}), options,
                         to_device(device, mask, {mask.empty() ? 0 : 1, shape.y, shape.x}));
  }

  std::vector<T> scores(const Device& device) const {
    const Array<T> out(device, {1, shape.z, count});
    load(device).score(to_device(device, images, shape), out);
    return to_host(out);
  }

  void expect_right(const Device& device, double tolerance) const {
    const std::vector<T> found = scores(device);
    const Index size = shape.frame_size();
    for (Index k = 0; k < std::ssize(found); ++k) {
      const double truth =
          true_score(&images[k / count * size], &references[k % count * size], size, mask, options.normalize);
      ASSERT_NEAR(found[k], truth, tolerance * std::max(1.0, std::abs(truth)))
          << to_string(shape) << " at " << k;
    }
  }
};

DEVICE_SUITE(Correlation);

TEST_P(Correlation, HoldsWhenTheMeanDwarfsTheContrast) {
  for (const Shape shape : {Shape{3, 1, 1}, {9, 3, 2}, {5, 17, 65}, {3, 128, 128}}) {
    for (const Index references : {1, 2, 7})
      Problem<float>(shape, references, 1e4).expect_right(device, 1e-5);
  }
  Problem<float>({2, 545, 545}, 1, 1e4).expect_right(device, 1e-5);
  Problem<float>({35, 91, 97}, 5, 1e4).expect_right(device, 1e-5);
}

TEST_P(Correlation, WorkGroupsTakePartialTiles) {
  Problem<float>({9, 4, 129}, 1, 1e4).expect_right(device, 1e-5);
  Problem<float>({9, 5, 103}, 1, 1e4).expect_right(device, 1e-5);
  Problem<float>({9, 3, 7}, 5, 1e4).expect_right(device, 1e-5);
}

TEST_P(Correlation, TakesManyTilesInRunsThatFitTheMemory) {
  Problem<float> problem({301, 5, 7}, 133, 100);
  problem.expect_right(device, 1e-5);
  problem.options.memory = 20000;
  problem.expect_right(device, 1e-5);
}

TEST_P(Correlation, KeepsDoublePrecision) {
  for (const Index references : {1, 6})
    Problem<double>({3, 66, 70}, references, 1e9).expect_right(device, 1e-12);
}

TEST_P(Correlation, GivesTheMeanProductAndHonoursAMask) {
  for (const Index references : {1, 6}) {
    Problem<float> problem({4, 53, 47}, references, 30);
    problem.options.normalize = false;
    problem.expect_right(device, 1e-6);
    problem.mask = noise(problem.shape.frame_size(), 5);
    for (Index i = 0; i < problem.shape.frame_size(); ++i) {
      if (problem.mask[i] < 0 && i > 100) continue;
      problem.mask[i] = 0;
      problem.images[i] = problem.references[i] = NAN;
    }
    problem.expect_right(device, 1e-6);
    problem.options.normalize = true;
    problem.expect_right(device, 1e-5);
  }
}

TEST_P(Correlation, ScoresConstantsZeroAndKeepsDamageLocal) {
  for (const Index references : {2, 6}) {
    Problem<float> problem({4, 64, 64}, references, 0);
    std::fill_n(problem.images.begin(), 4096, 1234.567F);
    std::fill_n(problem.references.begin() + 4096, 4096, 0.1F);
    problem.images[4096] = 1e4;
    problem.expect_right(device, 1e-5);
    problem.images[2 * 4096 + 9] = INFINITY;
    const std::vector<float> scores = problem.scores(device);
    EXPECT_EQ(scores[0], 0);
    EXPECT_EQ(scores[references + 1], 0);
    for (Index k = 0; k < std::ssize(scores); ++k) EXPECT_EQ(std::isnan(scores[k]), k / references == 2);
  }
}

TEST_P(Correlation, ListsTheBestMatchesInOrder) {
  Problem<float> problem({20, 6, 5}, 40, 0);
  std::copy_n(problem.images.begin(), 30, problem.references.begin() + 30 * 31);
  std::copy_n(problem.images.begin(), 30, problem.references.begin() + 30 * 12);
  const std::vector<float> all = problem.scores(device);
  const Array<std::int32_t> indices(device, {1, 20, 3});
  const Array<float> scores(device, indices.shape());
  problem.load(device).best(to_device(device, problem.images, problem.shape), 3, indices, scores);
  const std::vector<std::int32_t> found = to_host(indices);
  EXPECT_THAT(std::span(found).first(2), ::testing::ElementsAre(12, 31));
  EXPECT_THAT(to_host(scores)[0], ::testing::AllOf(::testing::Gt(0.99999), ::testing::Le(1)));
  for (Index image = 0; image < 20; ++image) {
    std::vector<std::int32_t> order(40);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](Index k) { return std::pair(-all[40 * image + k], k); });
    EXPECT_THAT(std::span(found).subspan(3 * image, 3), ::testing::ElementsAreArray(order.data(), 3));
  }
}

TEST_P(Correlation, RefusesBadInputWithThePlace) {
  Problem<float> problem({2, 6, 5}, 2, 0);
  const Array<float> scores(device, {1, 2, 2});
  EXPECT_ERROR(problem.load(device).score(to_device(device, problem.images, {2, 5, 6}), scores), InputError,
               "is 5 x 6, but that of the reference is 6 x 5");
  problem.references[30 + 13] = NAN;
  EXPECT_ERROR(problem.load(device), InputError, "reference 1 is nan in row 2, column 3");
  problem.mask.resize(30);
  EXPECT_ERROR(problem.load(device), InputError, "leaves no pixel");
}

TEST_P(Correlation, SlowReachesTheLastOfManyPixels) {
  const Shape shape{(Index{1} << 17) + 1, 128, 128};
  if (device.free_memory() < 5 * shape.size() || device.kind() == DeviceKind::opencl)
    GTEST_SKIP() << "needs one array of 8 GiB";
  const Problem<float> problem({1, 128, 128}, 1, 0);
  const Array<float> images(device, shape);
  upload(problem.images.data(), images.frames(0, 1));
  for (Index done = 1; done < shape.z - 1; done *= 2) copy(images.frames(0, done), images.frames(done, done));
  upload(problem.references.data(), images.frames(shape.z - 1, 1));
  const Array<float> scores(device, {1, 1, shape.z});
  problem.load(device).score(images, scores);
  EXPECT_NEAR(to_host(scores).back(), 1, 1e-5);
}

}  // namespace
}  // namespace tomolith::test
