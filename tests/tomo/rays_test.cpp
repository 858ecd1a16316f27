// The projector for all but a level parallel beam.

#include "tomo/poses.hpp"
#include "tomolith/solve/cgls.hpp"
#include "tomolith/tomo/projector.hpp"

namespace tomolith {
namespace {

using namespace test;

DEVICE_SUITE(AnyPose);

using Triple = std::array<double, 3>;

/// Adds one ray's part of `A x` or `A^T x`, by Joseph's method across axis `c`. Lengths are voxels.
void add_ray(Triple point, Triple ray, Shape shape, std::size_t c, double gain,
             const std::function<void(Index, double)>& add) {
  const std::array sizes{shape.x, shape.y, shape.z};
  const std::array steps{Index{1}, shape.x, shape.frame_size()};
  const std::size_t a = (c + 1) % 3;
  const std::size_t b = (c + 2) % 3;
  for (Index plane = 0; plane < sizes[c]; ++plane) {
    const double at_a = point[a] + (plane - point[c]) * ray[a] / ray[c];
    const double at_b = point[b] + (plane - point[c]) * ray[b] / ray[c];
    for (Index i = std::max<Index>(0, std::floor(at_a)); i < std::min<Index>(sizes[a], std::floor(at_a) + 2);
         ++i) {
      for (Index j = std::max<Index>(0, std::floor(at_b));
           j < std::min<Index>(sizes[b], std::floor(at_b) + 2); ++j)
        add(plane * steps[c] + i * steps[a] + j * steps[b],
            gain * (1 - std::abs(at_a - i)) * (1 - std::abs(at_b - j)));
    }
  }
}

/// In double, from the documented definition, for voxels of at least a pixel.
std::vector<double> joseph(const Geometry& geometry, const std::vector<float>& x, bool adjoint) {
  const Grid& grid = geometry.volume();
  const auto in_voxels = [&](Vec3 v) {
    return Triple{v.x / grid.voxel.x, v.y / grid.voxel.y, v.z / grid.voxel.z};
  };
  std::vector<double> result(adjoint ? grid.shape.size() : geometry.projection_shape().size());
  Index pixel = 0;
  along_rays(geometry, [&](Vec3 point, Vec3 direction) {
    const Triple ray = in_voxels(direction);
    const double fastest = std::max({std::abs(ray[0]), std::abs(ray[1]), std::abs(ray[2])});
    const auto claim = [&](std::size_t axis) {
      return std::max(0.0, std::abs(ray[axis]) - fastest * 63 / 64);
    };
    for (std::size_t c = 0; c < 3; ++c) {
      if (claim(c) == 0) continue;
      add_ray(in_voxels(point - grid.origin), ray, grid.shape, c,
              claim(c) / (claim(0) + claim(1) + claim(2)) / std::abs(ray[c]),
              [&](Index voxel, double weight) {
                result[adjoint ? voxel : pixel] += weight * x[adjoint ? pixel : voxel];
              });
    }
    return ++pixel;
  });
  return result;
}

void expect_joseph(const Device& device, const Geometry& geometry, Precision precision = Precision::fast) {
  const Projector a(device, geometry, precision);
  for (const bool adjoint : {false, true}) {
    const std::vector<float> x = noise((adjoint ? a.range() : a.domain()).size(), 5);
    EXPECT_LT(relative_error(product(a, x, adjoint), joseph(geometry, x, adjoint)), 5e-5)
        << "adjoint " << adjoint;
  }
}

TEST_P(AnyPose, MatchesAnalyticLineIntegrals) {
  const Grid grid = Grid::centered({41, 43, 45});
  const auto error = [&](const Geometry& geometry) {
    return relative_error(product(Projector(device, geometry), voxels(inserts(19), grid)),
                          integrals(inserts(19), geometry));
  };
  // What the spheres' sharp edges cost a level parallel beam whose rows lie between the slices.
  const double level = error(Geometry::parallel(even_angles(7, 2 * pi), {34, 47, 1, 24.3}).with_volume(grid));
  EXPECT_LT(level, 0.025);
  for (const auto& [name, geometry] : scans_of_each_kind(grid, 7, 33, 47))
    EXPECT_LT(error(geometry), 1.1 * level) << name;
}

TEST_P(AnyPose, MatchesThemForVoxelsOfAQuarterToFourPixels) {
  // A smooth blob, which even the largest voxels resolve.
  const Vec3 middle{1.5, -2, 1};
  for (const Vec3 voxel : {Vec3{0.25, 0.25, 0.25}, {4, 4, 4}, {0.5, 1.5, 3}, {2, 1, 0.4}}) {
    const double width = 2.5 * std::max({1.2, voxel.x, voxel.y, voxel.z});
    const auto count = [&](double side) { return static_cast<Index>(8 * width / side); };
    Grid grid = Grid::centered({count(voxel.z), count(voxel.y), count(voxel.x)}, voxel);
    grid.origin = grid.origin + middle;
    std::vector<float> blob(grid.shape.size());
    for (Index i = 0; i < std::ssize(blob); ++i)
      blob[i] =
          static_cast<float>(std::exp(-std::pow(length(voxel_center(grid, i) - middle) / width, 2) / 2));
    for (const double tilt : {0.0, 0.7}) {
      const Geometry geometry = Geometry::orbit(
          even_angles(5, 3), {25, 27, 2},
          {.source_axis_distance = 100, .source_detector_distance = 200, .lamino_angle = tilt}, grid);
      const std::vector<float> truth = along_rays(geometry, [&](Vec3 point, Vec3 ray) {
        return std::sqrt(2 * pi) * width *
               std::exp(-std::pow(length(cross(middle - point, ray)) / width, 2) / 2);
      });
      EXPECT_LT(relative_error(product(Projector(device, geometry), blob), truth), 0.025)
          << voxel.x << ", tilt " << tilt;
    }
  }
}

TEST_P(AnyPose, IsJosephsMethodWithinTheBoundOfExact) {
  for (const auto& [name, geometry] :
       scans_of_each_kind(Grid::centered({23, 37, 27}, {1.1, 1, 1.6}), 16, 21, 33)) {
    SCOPED_TRACE(name);
    expect_joseph(device, geometry);
    // Elsewhere the two are the same.
    if (device.kind() == DeviceKind::cuda) expect_joseph(device, geometry, Precision::exact);
    expect_joseph(device, geometry.take_views(std::array<Index, 2>{1, 6}), Precision::reference);
  }
}

TEST_P(AnyPose, KeepsThatBoundFarFromTheFirstPixelAndVoxel) {
  const std::array angles{0.0, 0.001, 0.003, 0.01, 3.13, 3.14, 3.15};
  for (const double roll : {0.0, 0.002}) {
    const Scanner setup{
        .source_axis_distance = 9000, .source_detector_distance = 18000, .detector_roll = roll};
    expect_joseph(device, Geometry::orbit(angles, {22, 4100, 2}, setup, Grid::centered({21, 2, 4096})));
    expect_joseph(device, Geometry::orbit(angles, {4100, 5, 2}, setup, Grid::centered({4096, 3, 4})));
  }
}

TEST_P(AnyPose, TheAdjointKeepsItsBoundForDataOfAnyMagnitude) {
  const Geometry geometry =
      Geometry::cone(even_angles(70, 1), {19, 21, 2}, 60, 120).with_volume(Grid::centered({17, 35, 16}));
  const Projector a(device, geometry);
  const Index middle = a.range().frame_size() / 2;
  for (const auto& [size, spike] : {std::pair{1e-25F, 1e-25F}, {1e25F, 1e25F}, {1.0F, 1e5F}}) {
    std::vector<float> y = noise(a.range().size(), 3, 0, size);
    y[middle] = spike;
    const std::vector<float> back = product(a, y, true);
    EXPECT_LT(relative_error(back, joseph(geometry, y, true)), 5e-4) << size;
    EXPECT_GE(std::ranges::min(back), 0);
  }
  std::vector<float> broken(a.range().size(), 1);
  broken[middle] = NAN;
  EXPECT_TRUE(std::ranges::any_of(product(a, broken, true), [](float value) { return std::isnan(value); }));
}

TEST_P(AnyPose, WorksAtEverySize) {
  const std::vector<std::pair<Shape, Shape>> sizes{{{1, 1, 1}, {1, 1, 1}},     {{1, 65, 17}, {70, 1, 33}},
                                                   {{2, 3, 65}, {3, 2, 64}},   {{130, 9, 2}, {15, 129, 3}},
                                                   {{33, 1, 5}, {135, 65, 7}}, {{260, 3, 3}, {2, 270, 2}}};
  for (const auto& [volume, data] : sizes) {
    SCOPED_TRACE(to_string(volume) + " on " + to_string(data));
    for (const double pitch : {0.0, 0.1}) {
      const Scanner setup{
          .source_axis_distance = 150, .source_detector_distance = 300, .detector_pitch = pitch};
      expect_joseph(device, Geometry::orbit(even_angles(data.z, 6), {data.y, data.x, 2}, setup,
                                            Grid::centered(volume)));
    }
  }
}

TEST_P(AnyPose, TakesDetectorsThatAreUpsideDownOrMirrored) {
  const Geometry cone =
      Geometry::cone(even_angles(16, 5), {25, 31, 2}, 60, 120).with_volume(Grid::centered({22, 23, 25}));
  std::vector<Pose> views = cone.flip_columns().views();
  for (Pose& pose : views) {
    pose.detector = pose.point_at({0, 24});
    pose.row = -pose.row;
  }
  expect_joseph(device, {cone.volume(), 25, 31, views});
}

TEST_P(AnyPose, TheAdjointHoldsForWideConesAndVoxelsOfAQuarterToFourPixels) {
  for (const Vec3 voxel : {Vec3{0.25, 0.25, 0.25}, {0.8, 0.8, 0.8}, {4, 4, 4}, {0.3, 2, 1}, {1, 1, 0.25}}) {
    const auto count = [](double side, Index most) { return std::min(most, static_cast<Index>(44 / side)); };
    const Grid grid = Grid::centered({count(voxel.z, 21), count(voxel.y, 25), count(voxel.x, 23)}, voxel);
    for (const auto& [name, geometry] : scans_of_each_kind(grid, 5, 21, 27))
      EXPECT_LT(adjoint_mismatch(Projector(device, geometry, Precision::exact)), 5e-6)
          << name << ", " << voxel.x << " x " << voxel.z;
  }
}

TEST_P(AnyPose, SmallVoxelsGetTheWeightsOfTheElementKernel) {
  for (const auto& [name, geometry] :
       scans_of_each_kind(Grid::centered({21, 19, 23}, {0.3, 0.45, 0.7}), 14, 21, 9)) {
    for (const bool adjoint : {false, true}) {
      const std::vector<float> x =
          noise((adjoint ? geometry.projection_shape() : geometry.volume().shape).size(), 2);
      EXPECT_LT(relative_error(product(Projector(device, geometry), x, adjoint),
                               product(Projector(device, geometry, Precision::reference), x, adjoint)),
                2e-5)
          << name;
    }
  }
}

TEST_P(AnyPose, NoSmallVoxelSlipsBetweenTheRays) {
  const Grid grid = Grid::centered({24, 40, 40}, {0.25, 0.25, 0.25});
  for (const double angle : {0.0, 0.4, pi / 4}) {
    const Projector a(device, Geometry::cone(std::array{angle}, {15, 21, 2}, 100, 200).with_volume(grid));
    const auto [least, most] = std::ranges::minmax(to_host(a.column_sums().block()));
    EXPECT_GT(least, 0.1 * most) << angle;
  }
}

TEST_P(AnyPose, PathLengthsAreContinuousInTheAngleWithTheDetectorInside) {
  const Grid grid = Grid::centered({21, 21, 21});
  const std::vector<float> x = noise(grid.shape.size(), 1);
  for (const double angle : {0.0, pi / 4, pi / 2}) {
    const auto at = [&](double turn) {
      return Projector(device,
                       Geometry::cone(std::array{angle + turn}, {9, 9, 1.05}, 100, 105).with_volume(grid));
    };
    const std::vector<float> lengths = to_host(at(0).row_sums().block());
    EXPECT_NEAR(lengths[40], angle == pi / 4 ? 21 * std::numbers::sqrt2 : 21, 1e-4);
    for (const double turn : {-1e-7, 1e-7})
      EXPECT_LT(relative_error(product(at(turn), x), product(at(0), x)), 5e-5) << angle;
  }
}

TEST_P(AnyPose, PartsAddUpToTheWhole) {
  const Grid grid = Grid::centered({45, 19, 21}, {0.9, 0.6, 0.5});
  const std::vector<float> x = noise(grid.shape.size(), 1);
  for (const auto& [name, geometry] : scans_of_each_kind(grid, 5, 47, 23)) {
    const Shape data = geometry.projection_shape();
    const Projector whole(device, geometry);
    const std::vector<float> y = noise(data.size(), 2);
    const std::vector<float> back = product(whole, y, true);
    std::vector<float> total(data.size());
    for (const Range z : {Range{0, 1}, {1, 24}, {24, 45}}) {
      const Grid slab = grid.part(z, {0, 19}, {0, 21});
      const Range rows = geometry.rows_reached(slab);
      const Projector part(device, geometry.with_volume(slab).crop(rows, {}));
      EXPECT_LT(relative_error(product(part, cut(y, data, {}, rows), true), cut(back, grid.shape, z)), 2e-5)
          << name;
      const std::vector<float> share = product(part, cut(x, grid.shape, z));
      for (Index i = 0; i < std::ssize(share); ++i) {
        const auto [view, pixel] = std::div(i, part.range().frame_size());
        total[view * data.frame_size() + rows.begin * data.x + pixel] += share[i];
      }
    }
    EXPECT_LT(relative_error(total, product(whole, x)), 2e-5) << name;
  }
}

TEST_P(AnyPose, ALevelViewOfAShiftedScanKeepsTheScansWeights) {
  const Geometry geometry =
      Geometry::parallel(std::array{0.78, 2.0}, {5, 31}).shift_content({}, std::array{0.3, 0.0});
  const Projector whole(device, geometry);
  const std::vector<float> x = noise(whole.domain().size(), 1);
  EXPECT_LT(relative_error(product(*whole.relative(geometry.take_views(std::array<Index, 1>{0})), x),
                           cut(product(whole, x), whole.range(), {0, 1})),
            1e-6);
}

TEST_P(AnyPose, RepeatsBitForBit) {
  for (const auto& [name, geometry] : scans_of_each_kind(Grid::centered({21, 33, 35}), 5, 21, 37)) {
    for (const bool adjoint : {false, true}) {
      const std::vector<float> x =
          noise((adjoint ? geometry.projection_shape() : geometry.volume().shape).size(), 2);
      EXPECT_EQ(product(Projector(Device::open({GetParam(), 1}), geometry), x, adjoint),
                product(Projector(device, geometry), x, adjoint))
          << name;
    }
  }
}

TEST_P(AnyPose, TwoHundredStepsOfCglsDoNotDiverge) {
  SKIP_SLOW_DEVICE();
  for (const double voxel : {0.25, 4.0}) {
    const Geometry geometry = Geometry::cone(even_angles(9, 2 * pi), {8, 12, 2}, 9 * std::max(voxel, 1.0),
                                             18 * std::max(voxel, 1.0))
                                  .with_volume(Grid::centered({4, 7, 7}, {voxel, voxel, voxel}));
    const Projector a(device, geometry);
    const std::vector<float> b = product(a, noise(a.domain().size(), 1));
    const Vector<float> x = filled(device, a.domain(), 0);
    cgls(a, to_device(device, b, a.range()), x, {.iterations = 200});
    EXPECT_LT(relative_error(product(a, to_host(x.block())), b), 2e-3) << voxel;
  }
}

// A solver takes steps that are too long, and diverges, if `A A^T` is far above `scale H`.
TEST_P(AnyPose, HintsBoundTheOperator) {
  SKIP_SLOW_DEVICE();
  const auto top_eigenvalue = [&](const Geometry& geometry) {
    const Projector a(device, geometry);
    const Hints<float> hints = a.hints(nullptr);
    const Array<float> start = to_device(device, noise(a.domain().size(), 1), a.domain());
    const Vector<float> x = start;
    const Vector<float> y(device, a.range());
    const Vector<float> filtered(device, a.range());
    for (int step = 0; step < 6; ++step) {
      combine(x, 1 / norm(x), x, 0, x);
      a.apply(x, y);
      hints.precondition(y, hints.scale, 0, filtered);
      a.adjoint(filtered, x);
    }
    return norm(x);
  };
  const Grid grid = Grid::centered({12, 24, 24});
  const double level = top_eigenvalue(Geometry::parallel(even_angles(18, 2 * pi), {12, 24}));
  for (const auto& [name, geometry] : scans_of_each_kind(grid, 18, 12, 24))
    EXPECT_THAT(top_eigenvalue(geometry) / level, ::testing::AllOf(::testing::Gt(0.25), ::testing::Lt(1.25)))
        << name;
}

TEST_P(AnyPose, WorkGroupKernelsOnASmallScan) {
  // Oclgrind cannot run what its optimiser makes of functions that return a struct.
  setenv("OCLGRIND_BUILD_OPTIONS", "-cl-opt-disable", 1);
  for (const double roll : {0.0, 0.3}) {
    const Scanner setup{.source_axis_distance = 40, .source_detector_distance = 80, .detector_roll = roll};
    expect_joseph(device, Geometry::orbit(even_angles(roll == 0 ? 7 : 2, 0.6), {20, 5, 2}, setup,
                                          Grid::centered({20, 5, 3})));
  }
  unsetenv("OCLGRIND_BUILD_OPTIONS");
}

TEST(AnyPoseInput, ASourceBesideTheVolumeIsRefused) {
  const Geometry geometry = Geometry::cone(std::array{0.0}, {3, 9, 2}, 30, 60);
  EXPECT_ERROR(Projector(Device::cpu(), geometry.with_volume(Grid::centered({3, 59, 9}))), InputError,
               "the source of view 0");
  EXPECT_ERROR(Projector(Device::cpu(), geometry.with_volume(Grid::centered({3, 3, 3}, {1e-3, 1e-3, 1}))),
               InputError, "pixels wide");
}

}  // namespace
}  // namespace tomolith
