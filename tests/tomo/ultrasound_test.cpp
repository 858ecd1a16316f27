#include "tomolith/tomo/ultrasound.hpp"

#include "support/devices.hpp"
#include "support/scenes.hpp"
#include "tomolith/solve/sart.hpp"

namespace tomolith::test {
namespace {

DEVICE_SUITE(Ultrasound);

/// The length of `path` in the box between two corners.
double length_in(const SoundPath& path, Vec3 low, Vec3 high) {
  double enter = 0;
  double leave = 1;
  const Vec3 way = path.receiver + -1 * path.emitter;
  for (const auto axis : {&Vec3::x, &Vec3::y, &Vec3::z}) {
    const double a = (low.*axis - path.emitter.*axis) / way.*axis;
    const double b = (high.*axis - path.emitter.*axis) / way.*axis;
    enter = std::max(enter, std::min(a, b));
    leave = std::min(leave, std::max(a, b));
  }
  return std::max(0.0, leave - enter) * std::hypot(way.x, way.y, way.z);
}

/// Clips every path to every voxel.
std::vector<double> true_sums(const std::vector<SoundPath>& paths, const Grid& grid,
                              const std::vector<float>& x) {
  std::vector<double> sums(paths.size());
  for (Index i = 0; i < grid.shape.size(); ++i) {
    const Index z = i / grid.shape.frame_size();
    const Index y = i / grid.shape.x % grid.shape.y;
    const Vec3 middle =
        grid.origin + Vec3{i % grid.shape.x * grid.voxel.x, y * grid.voxel.y, z * grid.voxel.z};
    for (std::size_t p = 0; p < paths.size(); ++p)
      sums[p] += x[i] * length_in(paths[p], middle + -0.5 * grid.voxel, middle + 0.5 * grid.voxel);
  }
  return sums;
}

TEST_P(Ultrasound, LengthsAreExactInAnyUnit) {
  for (const double unit : {1.0, 1e-9, 1e6}) {
    const Grid grid{{6, 9, 13}, unit * Vec3{0.5, 0.75, 1.25}, unit * Vec3{-3, -2.5, -3.5}};
    // Ends inside and outside, and some paths that miss.
    const std::vector<float> r = noise(1800, 1, -5, 5);
    std::vector<SoundPath> paths;
    for (std::size_t k = 0; k < r.size(); k += 6)
      paths.push_back({unit * Vec3{r[k], r[k + 1], r[k + 2]}, unit * Vec3{r[k + 3], r[k + 4], r[k + 5]}});
    const std::vector<float> x = noise(grid.shape.size(), 2);
    const std::vector<double> truth = true_sums(paths, grid, x);
    EXPECT_LT(relative_error(product(*path_operator<float>(device, paths, grid, Precision::exact), x), truth),
              2e-6);
    const auto fast = path_operator<float>(device, paths, grid);
    EXPECT_LT(relative_error(product(*fast, x), truth), 5e-5);
    EXPECT_LT(adjoint_mismatch(*fast), 1e-6);

    const auto twice = path_operator<double>(device, paths, grid, Precision::exact);
    const Array<double> y(device, twice->range());
    twice->apply(to_device(device, std::vector<double>(x.begin(), x.end()), grid.shape), y);
    EXPECT_LT(relative_error(to_host(y), truth), 1e-13);
  }
}

TEST_P(Ultrasound, PathsAlongFacesAndThroughCornersCountOnce) {
  const std::vector<SoundPath> paths{{{-9, 0, 0}, {9, 0, 0}},     {{0.5, 9, 0.5}, {0.5, -9, 0.5}},
                                     {{3, 3, 3}, {-3, -3, -3}},   {{2, -2, -7}, {2, -2, 7}},
                                     {{1, 1, 1}, {1, 1, 1}},      {{-9, 2.5, 0}, {9, 2.5, 0}},
                                     {{-1e9, 0, 0}, {1e9, 1, 0}}, {{0, 1e-30, 0}, {1, -1e-30, 0}}};
  const auto a = path_operator<float>(device, paths, Grid::centered({4, 4, 4}), Precision::exact);
  EXPECT_THAT(to_host(a->row_sums().block()),
              testing::Pointwise(testing::FloatNear(1e-5),
                                 std::vector<float>{4, 4, std::sqrt(48.0F), 4, 0, 0, 4, 1}));
}

TEST_P(Ultrasound, RecoversSoundSpeedInsideWater) {
  constexpr double water = 1500;
  const Grid grid = Grid::centered({6, 8, 8}, {0.01, 0.01, 0.01});
  Grid tank = Grid::centered({18, 16, 16}, grid.voxel);
  tank.origin.z += 0.02;
  const std::vector<SoundPath> paths = bowl_paths(tank, 90, 110);
  const std::vector<float> speeds = noise(grid.shape.size(), 1, 1450, 1550);
  std::vector<float> excess(speeds.size());
  std::ranges::transform(speeds, excess.begin(), [](double speed) { return 1 / speed - 1 / water; });
  std::vector<double> times = true_sums(paths, grid, excess);
  for (std::size_t p = 0; p < paths.size(); ++p)
    times[p] += length_in(paths[p], {-1, -1, -1}, {1, 1, 1}) / water;
  EXPECT_NEAR(typical_speed(paths, times), water, 0.01);

  const std::vector<double> data = delays(paths, times, water);
  const Vector<float> x = filled(device, grid.shape, 0);
  sart(*path_operator<float>(device, paths, grid),
       to_device(device, std::vector<float>(data.begin(), data.end())), x, {.iterations = 60, .subsets = 8});
  to_sound_speed(x, water);
  EXPECT_THAT(to_host(x.block()), testing::Pointwise(testing::FloatNear(0.5), speeds));
}

TEST_P(Ultrasound, ConvertsAttenuationsAndCapsSpeeds) {
  const std::vector<SoundPath> paths{{{0, 0, 0}, {3, 4, 0}}};
  EXPECT_THAT(excess_attenuations(paths, std::vector{12.0}, 2), testing::ElementsAre(2));
  const Vector<float> x = filled(device, {1, 1, 1}, -3);
  to_attenuation(x, 2);
  EXPECT_EQ(mean(x), -1);
  to_sound_speed(x, 1500);
  EXPECT_NEAR(mean(x), 150'000, 0.1);
}

TEST(UltrasoundChecks, TheGridHoldsTheTransducers) {
  const std::vector<SoundPath> paths{{{1, 2, 3}, {9, 4, 3}}};
  const Grid grid = grid_around(paths, {1, 4, 4});
  EXPECT_EQ(grid.voxel, (Vec3{2, 2, 2}));
  EXPECT_EQ(grid.origin, (Vec3{2, 0, 3}));
  for (const SoundPath& path : bowl_paths(grid, 3, 5)) {
    EXPECT_NEAR(std::hypot(path.receiver.x - 5, path.receiver.y - 3), 4, 1e-12);
    EXPECT_EQ(path.emitter.z, 3);
  }
}

TEST(UltrasoundChecks, NameTheCause) {
  const Grid grid = Grid::centered({4, 4, 4});
  const auto build = [&](const std::vector<SoundPath>& paths) {
    path_operator<float>(Device::cpu(), paths, grid);
  };
  const std::vector<SoundPath> far{{{10, 0, 0}, {10, 9, 0}}};
  EXPECT_ERROR(build({}), InputError, "there are 0 paths");
  EXPECT_ERROR(build(far), InputError, "none of the 1 paths crosses the grid");
  EXPECT_ERROR(build({far[0], {{0, NAN, 0}, {}}}), InputError, "path 1 (counting from 0)");
  EXPECT_ERROR(path_operator<float>(Device::cpu(), far, {{4, 4, 4}, {1, 0, 1}}), InputError,
               "positive voxel size");
  EXPECT_ERROR(delays(far, std::vector{-1.0}, 1500), InputError, "has the time of flight -1");
  EXPECT_ERROR(delays(far, std::vector{1.0, 2.0}, 1500), InputError, "1 paths, but 2 values");
  EXPECT_ERROR(delays(far, std::vector{1.0}, 0), InputError, "must be positive");
}

}  // namespace
}  // namespace tomolith::test
