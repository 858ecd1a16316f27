#include "tomolith/tomo/fbp.hpp"

#include <complex>

#include "support/scenes.hpp"

namespace tomolith {
namespace {

using namespace test;

class Reconstruction : public DeviceTest {
 protected:
  /// Of upright cylinders, on `grid` or the default one.
  std::vector<float> reconstruct(const std::vector<Sphere>& discs, const std::vector<double>& angles,
                                 const Detector& detector, std::optional<Grid> grid = {},
                                 FbpOptions options = {}) const {
    options.gridding = gridding_;
    const Geometry geometry = Geometry::parallel(angles, detector);
    const Array<float> data =
        to_device(device, integrals(discs, angles, detector, true), geometry.projection_shape());
    return to_host(fbp(data, geometry.with_volume(grid.value_or(geometry.volume())), options));
  }

  /// Calls `check` with `reconstruct` set to direct back-projection, and then to gridding.
  void with_each_method(const std::function<void()>& check) {
    for (const bool gridding : {false, true}) {
      SCOPED_TRACE(gridding ? "fourier" : "fbp");
      gridding_ = gridding;
      check();
    }
  }

 private:
  bool gridding_ = false;
};
INSTANTIATE_TEST_SUITE_P(, Reconstruction, ::testing::ValuesIn(device_names()), device_label);

auto all_near(double value, double share) {
  return ::testing::AllOf(
      ::testing::Not(::testing::IsEmpty()),
      ::testing::Each(::testing::FloatNear(static_cast<float>(value), static_cast<float>(value * share))));
}

TEST_P(Reconstruction, SolvesTheUnevenProblem) {
  const UnevenProblem problem;
  const Array<float> data = problem.data(device);
  const Array<float> volume = fbp(data, problem.geometry());
  EXPECT_LT(problem.error(volume), 0.075);
  const std::vector<float> reference =
      to_host(fbp(data, problem.geometry(), {.precision = Precision::reference}));
  EXPECT_LT(relative_error(to_host(volume), reference), 5e-4);
  EXPECT_LT(
      relative_error(to_host(fbp(data, problem.geometry(), {.precision = Precision::exact})), reference),
      5e-5);
}

TEST_P(Reconstruction, ACylinderHasItsValueOnAnyGrid) {
  with_each_method([&] {
    for (const Vec3 voxel :
         {Vec3{0.25, 0.25, 0.25}, {0.5, 0.5, 0.5}, {2, 2, 2}, {0.15, 0.15, 0.2}, {0.3, 0.45, 0.1}}) {
      const Grid grid = Grid::centered({std::max<Index>(1, 1.7 / voxel.z), static_cast<Index>(40 / voxel.y),
                                        static_cast<Index>(42 / voxel.x)},
                                       voxel);
      const std::vector<float> volume =
          reconstruct({{{1, -0.5, 0}, 18, 0.02}}, even_angles(241, pi), {7, 191, 0.25, 97.3}, grid);
      EXPECT_THAT(within(volume, grid, 13), all_near(0.02, 0.01)) << voxel.x;
    }
  });
}

TEST_P(Reconstruction, NoResultDependsOnTheUnitOfLength) {
  with_each_method([&] {
    const std::vector<float> expected = reconstruct(inserts(25), even_angles(60, pi), {5, 65});
    for (const double unit : {1e-9, 1e6}) {
      std::vector<float> volume = reconstruct(inserts(25 * unit), even_angles(60, pi), {5, 65, unit});
      for (float& value : volume) value *= static_cast<float>(unit);
      EXPECT_LT(relative_error(volume, expected), 5e-4);
    }
  });
}

TEST_P(Reconstruction, TheOrderAndRepetitionOfViewsDoNotMatter) {
  with_each_method([&] {
    const std::vector<double> half = even_angles(120, pi);
    const std::vector<float> expected = reconstruct(inserts(25), half, {1, 65});
    std::vector<double> both_ends = even_angles(240, 2 * pi);
    both_ends.push_back(2 * pi);
    EXPECT_LT(relative_error(reconstruct(inserts(25), both_ends, {1, 65}), expected), 1e-4);
    EXPECT_LT(relative_error(reconstruct(inserts(25), {half.rbegin(), half.rend()}, {1, 65}), expected),
              1e-4);
    const std::vector<double> golden = even_angles(200, 200 * pi / std::numbers::phi);
    EXPECT_LT(relative_error(reconstruct(inserts(25), golden, {1, 65}), expected), 0.02);
  });
}

TEST_P(Reconstruction, AnOffsetFullTurnWidensWithoutASeam) {
  with_each_method([&] {
    for (const auto& [views, center] : {std::pair{360, 12.3}, {361, 114.7}, {360, 58.0}}) {
      const Detector detector{1, 128, 1, center};
      const Grid grid = Geometry::parallel(even_angles(views, 2 * pi), detector).volume();
      const double radius = std::max(center, 127 - center) - 2;
      EXPECT_EQ(grid.shape.x, center == 58 ? 128 : 231);
      std::vector<Sphere> soft_disc(
          50);  // A sharp edge would leave streaks with so few views, offset or not.
      for (int k = 0; k < 50; ++k) soft_disc[k] = {{}, radius - 0.1 * k, 0.01 / 50};
      const std::vector<float> volume = reconstruct(soft_disc, even_angles(views, 2 * pi), detector);
      EXPECT_THAT(within(volume, grid, radius - 12), all_near(0.01, 0.005)) << center;
    }
  });
}

TEST_P(Reconstruction, NothingWrapsRoundAtAnyWidth) {
  with_each_method([&] {
    for (const Index width : {1024, 1025}) {
      const Grid row = Grid::centered({1, 1, width});
      const std::vector<float> line = reconstruct({{{}, 508, 0.001}}, even_angles(400, pi), {1, width}, row);
      EXPECT_THAT(within(line, row, 490), all_near(0.001, 0.005));
    }
  });
}

TEST_P(Reconstruction, AnObjectWiderThanTheFieldHasNoBrightRim) {
  with_each_method([&] {
    const std::vector<float> volume = reconstruct({{{}, 96, 0.01}}, even_angles(200, pi), {1, 128});
    EXPECT_LT(std::ranges::max(volume), 0.01);
    EXPECT_THAT(within(volume, Grid::centered({1, 128, 128}), 48), all_near(0.01, 0.1));
  });
}

TEST_P(Reconstruction, TheMaskFollowsTheFartherEdge) {
  with_each_method([&] {
    const Detector detector{5, 81, 1, 47.25};
    const Grid grid = Grid::centered({5, 141, 141});
    const std::vector<float> masked = reconstruct(inserts(20), even_angles(90, pi), detector, grid);
    const std::vector<float> whole =
        reconstruct(inserts(20), even_angles(90, pi), detector, grid, {.no_mask = true});
    for (Index i = 0; i < grid.shape.size(); ++i) {
      const Vec3 p = voxel_center(grid, i);
      ASSERT_EQ(masked[i] == 0, std::hypot(p.x, p.y) > 47.75) << i;
      ASSERT_NE(whole[i], 0) << i;
    }
    EXPECT_LT(relative_error(within(masked, grid, 45), within(whole, grid, 45)), 5e-4);
  });
}

TEST_P(Reconstruction, ABeadKeepsItsPlaceThroughCropsAndChoicesOfViews) {
  const std::vector<double> angles = even_angles(120, pi);
  const Detector detector{15, 65, 1, 30.6};
  const Sphere bead{{9.3, -6.1, 1.4}, 4.5, 1};
  const std::vector<Index> views = Range{1, 120, 2}.indices();
  const Geometry geometry = Geometry::parallel(angles, detector).take_views(views).crop({1, 15}, {7, 65});
  const std::vector<float> all = integrals({bead}, angles, detector);
  std::vector<float> data;
  for (const Index view : views) {
    for (Index row = 1; row < 15; ++row)
      std::copy_n(&all[(view * 15 + row) * 65 + 7], 58, std::back_inserter(data));
  }
  const Vec3 found = centroid(to_host(fbp(to_device(device, data, geometry.projection_shape()), geometry)),
                              geometry.volume());
  EXPECT_LT(std::hypot(found.x - 9.3, found.y + 6.1, found.z - 1.4), 0.05);
}

TEST_P(Reconstruction, EachFilterIsSmootherThanTheLastAndKeepsTheMean) {
  const Geometry geometry = Geometry::parallel(even_angles(90, pi), {1, 65});
  const Array<float> data = to_device(device, noise(90 * 65, 1), geometry.projection_shape());
  double last = INFINITY;
  for (const FilterOptions filter : {FilterOptions{Filter::ramp},
                                     {Filter::shepp_logan},
                                     {Filter::cosine},
                                     {Filter::hamming},
                                     {Filter::hann},
                                     {Filter::parzen},
                                     {Filter::parzen, 0.6}}) {
    const double roughness = norm<float>(fbp(data, geometry, {filter}));
    EXPECT_LT(roughness, std::exchange(last, roughness));
    EXPECT_THAT(
        within(reconstruct({{{}, 28, 1}}, even_angles(90, pi), {1, 65}, {}, {filter}), geometry.volume(), 15),
        all_near(1, 0.01));
  }
}

TEST_P(Reconstruction, ItsAdjointIsExact) {
  struct Reconstructor : Operator {
    Reconstructor(const Device& where, const Geometry& g, const FbpOptions& options)
        : Operator(where, g.projection_shape(), g.volume().shape), plan(where, g, options) {}
    void multiply(const Vector<const float>& x, const Vector<float>& y) const override {
      plan.run(x.block(), y.block());
    }
    void multiply_adjoint(const Vector<const float>& y, const Vector<float>& x) const override {
      plan.run_adjoint(y.block(), x.block());
    }
    Fbp plan;
  };
  const Geometry plain = Geometry::parallel(even_angles(37, pi), {5, 32});
  const Geometry offset = Geometry::parallel(even_angles(40, 2 * pi), {6, 33, 1, 9.3});
  for (const Geometry& geometry :
       {plain, offset, plain.with_volume(Grid::centered({4, 21, 60}, {0.6, 1.7, 1.3}))}) {
    EXPECT_LT(adjoint_mismatch(Reconstructor(device, geometry, {})), 1e-4);
    EXPECT_LT(
        adjoint_mismatch(Reconstructor(device, geometry, {.precision = Precision::exact, .no_mask = true})),
        1e-6);
  }
}

TEST_P(Reconstruction, TinyScansWork) {
  with_each_method([&] {
    for (const Index size : {1, 2, 3, 17}) {
      for (const Index views : {1, 2, 5}) {
        const std::vector<float> volume =
            reconstruct({{{}, 0.6 * size, 1}}, even_angles(views, pi), {size, size});
        ASSERT_EQ(std::ssize(volume), size * size * size);
        EXPECT_THAT(volume[size / 2 * (size + 1)], ::testing::AllOf(::testing::Gt(0.3), ::testing::Lt(1.5)));
      }
    }
  });
}

TEST_P(Reconstruction, RefusesAnAxisOutsideTheDetector) {
  with_each_method([&] {
    EXPECT_ERROR(reconstruct({}, even_angles(5, pi), {1, 9, 1, 20}), InputError, "column 20 of 9");
    EXPECT_ERROR(reconstruct({}, even_angles(5, pi), {1, 9}, {}, {{.cutoff = 0}}), InputError, "--cutoff");
  });
}

TEST_P(Reconstruction, ThePaddingSuitsTheWidthOfTheObject) {
  with_each_method([&] {
    const auto middle = [&](double radius, double padding) {
      return reconstruct({{{}, radius, 1}}, even_angles(40, pi), {1, 32}, {},
                         {.padding = padding})[16 * 32 + 16];
    };
    EXPECT_GT(middle(24, 0), 1.15);
    EXPECT_NEAR(middle(24, 0.4), 1, 0.05);
    EXPECT_GT(middle(64, 0.5), 1.5);
    EXPECT_NEAR(middle(64, 2.4), 1, 0.05);
    EXPECT_NEAR(middle(12, 4), middle(12, 0), 1e-3);
  });
}

/// What the Fourier method stands for, without padding and with the ramp filter, summed in double.
std::vector<double> fourier_sums(const std::vector<float>& data, const std::vector<double>& angles,
                                 const Detector& detector, const Grid& grid,
                                 const std::vector<Index>& voxels) {
  constexpr Index period = 512;
  const std::vector<double> ramp = filter_response({Filter::ramp}, period);
  const std::vector<double> weights = angle_weights(angles, pi);
  const auto sinc = [](double x) { return x == 0 ? 1 : std::sin(pi * x) / (pi * x); };
  std::vector<double> sums(voxels.size());
  for (std::size_t view = 0; view < angles.size(); ++view) {
    const Vec3 along{std::cos(angles[view]), -std::sin(angles[view]), 0};
    const double width = std::max(1.0, std::hypot(along.x * grid.voxel.x, along.y * grid.voxel.y));
    for (Index k = 0; k < 0.7 * period; ++k) {
      const double f = 1.0 * k / period;
      std::complex<double> spectrum;
      for (Index column = 0; column < detector.columns; ++column)
        spectrum += 1.0 * data[((view + 1) * detector.rows - 1) * detector.columns + column] *
                    std::polar(1.0, -2 * pi * f * column);
      const double t = std::min(1.0, (0.7 - f) / 0.2);
      spectrum *= (k == 0 ? 1 : 2) * weights[view] * ramp[k] * sinc(f) * sinc(f * width) * t * t * t *
                  (10 - 15 * t + 6 * t * t) / period;
      for (std::size_t i = 0; i < voxels.size(); ++i)
        sums[i] +=
            (spectrum *
             std::polar(1.0, 2 * pi * f * (*detector.center + dot(voxel_center(grid, voxels[i]), along))))
                .real();
    }
  }
  return sums;
}

TEST_P(Reconstruction, GriddingKeepsToItsPrecisionOnAnyScan) {
  std::mt19937 random(3);
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  // The last has more slices than are gridded at once, and so many views that they crowd the origin.
  for (const auto& [views, shape] :
       {std::pair<Index, Shape>{1, {1, 1, 65}}, {4, {2, 17, 3}}, {7, {3, 100, 51}}, {90, {9, 2, 2}}}) {
    std::vector<double> angles = even_angles(views, 2 * pi);
    if (views > 4) std::ranges::generate(angles, [&] { return between(-2, 2); });
    const Detector detector{shape.z, views > 4 ? 65 : 64, 1, views == 4 ? 31.5 : between(20, 40)};
    Grid grid = Grid::centered(shape, {between(0.3, 2.5), between(0.3, 1), 1});
    grid.origin = grid.origin + Vec3{between(-9, 9), between(-9, 9), 0};
    const Geometry geometry = Geometry::parallel(angles, detector).with_volume(grid);
    const std::vector<float> data = noise(geometry.projection_shape().size(), views);
    const std::vector<Index> voxels =
        Range{shape.size() - shape.frame_size(), shape.size(), 1 + shape.frame_size() / 100}.indices();
    const std::vector<double> truth = fourier_sums(data, angles, detector, grid, voxels);
    for (const auto& [precision, bound] :
         {std::pair{Precision::fast, 5e-4}, {Precision::reference, 5e-4}, {Precision::exact, 5e-5}}) {
      const std::vector<float> volume = to_host(fbp(to_device(device, data, geometry.projection_shape()),
                                                    geometry, {{Filter::ramp}, precision, true, 0, true}));
      std::vector<float> found;
      found.reserve(voxels.size());
      for (const Index voxel : voxels) found.push_back(volume[voxel]);
      EXPECT_LT(relative_error(found, std::vector<float>(truth.begin(), truth.end())), bound)
          << views << " views";
    }
  }
}

TEST_P(Reconstruction, GriddingThinsAWideDetectorsSamplesUnnoticed) {
  const std::vector<double> angles = even_angles(30, pi);
  const Detector detector{1, 545};
  const Geometry geometry = Geometry::parallel(angles, detector);
  for (const std::vector<float>& values : {noise(30 * 545, 1), integrals(inserts(400), angles, detector)}) {
    const Array<float> data = to_device(device, values, geometry.projection_shape());
    for (const double cutoff : {1.0, 0.5}) {
      const auto with = [&](Precision precision) {
        return to_host(fbp(data, geometry, {{Filter::ramp, cutoff}, precision, false, {}, true}));
      };
      EXPECT_LT(relative_error(with(Precision::fast), with(Precision::exact)), 5e-4) << cutoff;
    }
  }
}

TEST_P(Reconstruction, GriddingSolvesTheUnevenProblemAndKeepsSlicesApart) {
  const UnevenProblem problem;
  const Array<float> data = problem.data(device);
  const Fbp plan(device, problem.geometry(), {.gridding = true});
  const Array<float> volume(device, problem.geometry().volume().shape);
  plan.run(data, volume);
  EXPECT_LT(problem.error(volume), 0.075);
  EXPECT_LT(relative_error(to_host(volume), to_host(fbp(data, problem.geometry()))), 0.02);

  const std::vector<float> rest = to_host(volume.frames(1, 18));
  fill(data.part(0, {1, 1, 9}), NAN);
  plan.run(data, volume);
  EXPECT_EQ(to_host(volume.frames(1, 18)), rest);
}

TEST(Gridding, FollowsShiftedViewsAndMirroredColumns) {
  const std::vector<double> angles = even_angles(120, pi);
  const std::vector<float> jitter = noise(120, 5);
  const std::vector<double> shifts(jitter.begin(), jitter.end());
  std::vector<float> values;
  for (std::size_t view = 0; view < angles.size(); ++view)
    std::ranges::copy(integrals(inserts(25), {angles[view]}, {1, 65, 1, 33.3 + shifts[view]}),
                      std::back_inserter(values));
  const Geometry shifted = Geometry::parallel(angles, {1, 65, 1, 33.3}).shift_content(shifts);
  const Array<float> data = to_device(Device::cpu(), values, shifted.projection_shape());
  EXPECT_LT(
      relative_error(to_host(fbp(data, shifted, {.gridding = true})), voxels(inserts(25), shifted.volume())),
      0.075);
  for (const Geometry& geometry : {shifted, shifted.flip_columns()})
    EXPECT_LT(relative_error(to_host(fbp(data, geometry, {.gridding = true})), to_host(fbp(data, geometry))),
              0.02);
}

TEST(Gridding, RefusesWhatItCannotDo) {
  const Device cpu = Device::cpu();
  const std::vector<double> angles = even_angles(20, 2 * pi);
  const FbpOptions options{.no_mask = true, .gridding = true};
  const Geometry level = Geometry::parallel(angles, {3, 9});
  EXPECT_ERROR(Fbp(cpu, Geometry::cone(angles, {3, 9}, 50, 90), options), InputError, "a fan or cone beam");
  EXPECT_ERROR(Fbp(cpu, Geometry::orbit(angles, {3, 9}, {.lamino_angle = 0.3}), options), InputError,
               "tilted rays");
  EXPECT_ERROR(Fbp(cpu, level.with_volume(Grid::centered({3, 1, 20000})), options), InputError,
               "takes 16384");
  EXPECT_ERROR(
      Fbp(cpu, level, options).run_adjoint(Array<float>(cpu, {3, 9, 9}), Array<float>(cpu, {20, 3, 9})),
      InputError, "no adjoint");
}

TEST(Filter, TheRampIsTheFrequencyWithItsMeanKept) {
  for (const Index length : {256, 320, 9}) {
    const std::vector<double> ramp = filter_response({Filter::ramp}, length);
    EXPECT_NEAR(ramp[0] * length, 2 / (pi * pi), 0.03);
    for (Index k = 1; k < length; ++k) EXPECT_NEAR(ramp[k] * length, std::min(k, length - k), 0.25);
  }
}

}  // namespace
}  // namespace tomolith
