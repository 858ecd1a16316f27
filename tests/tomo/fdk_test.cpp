// Filtered back-projection of all but a level parallel beam.

#include "tomo/poses.hpp"
#include "tomolith/tomo/fbp.hpp"

namespace tomolith {
namespace {

using namespace test;
using ::testing::HasSubstr;

DEVICE_SUITE(Fdk);

std::vector<float> reconstruct(const Device& device, const Geometry& geometry, const std::vector<float>& data,
                               const FbpOptions& options = {}) {
  const Vector<float> volume = filled(device, geometry.volume().shape, NAN);
  Fbp(device, geometry, options).run(to_device(device, data, geometry.projection_shape()), volume.block());
  return to_host(volume.block());
}

/// The error on the inserts of `radius`, in each slice's inscribed circle but for `ends` slices at each end.
double inserts_error(const Device& device, const Geometry& geometry, double radius, Index ends) {
  const Grid& grid = geometry.volume();
  const Range z{ends, grid.shape.z - ends};
  const Grid kept = grid.part(z, {0, grid.shape.y}, {0, grid.shape.x});
  const std::vector<float> volume =
      cut(reconstruct(device, geometry, integrals(inserts(radius), geometry)), grid.shape, z);
  const double circle = grid.voxel.x * grid.shape.x / 2;
  return relative_error(within(volume, kept, circle), within(voxels(inserts(radius), kept), kept, circle));
}

/// The largest relative error of any voxel well inside an endless cylinder of 0.02, which stands off the
/// axis.
double cylinder_error(const Device& device, const Geometry& geometry, double radius) {
  const Vec3 middle{0.1 * radius, -0.05 * radius, 0};
  const std::vector<float> volume = reconstruct(
      device, geometry, along_rays(geometry, [&](Vec3 point, Vec3 ray) {
        const double level = std::hypot(ray.x, ray.y);
        return 0.04 *
               std::sqrt(std::max(0.0, radius * radius - std::pow(cross(middle - point, ray).z / level, 2))) /
               level;
      }));
  Grid grid = geometry.volume();
  grid.origin = grid.origin - middle;
  double worst = 0;
  for (const float value : within(volume, grid, 0.75 * radius))
    worst = std::isnan(value) ? INFINITY : std::max(worst, std::abs(value / 0.02 - 1));
  return worst;
}

TEST_P(Fdk, MeetsTheBoundOnTheConeProblem) {
  SKIP_SLOW_DEVICE();
  for (const std::vector<double>& angles : {even_angles(240, 2 * pi), even_angles(160, 200 * degree)})
    EXPECT_LT(inserts_error(device, Geometry::cone(angles, {35, 101, 0.5, 52.3}, 120, 300), 8, 4), 0.06)
        << angles.size();
}

TEST_P(Fdk, ACylinderHasItsValueAtAnyVoxelSizeAndMagnification) {
  SKIP_SLOW_DEVICE();
  for (const Vec3 voxel : {Vec3{0.5, 0.5, 0.5}, {2, 2, 2}, {0.15, 0.15, 0.2}}) {
    for (const double magnification : {1.0, 10.0}) {
      const auto side = static_cast<Index>(std::min(60.0, 36 / voxel.x));
      const Geometry geometry =
          Geometry::cone(even_angles(150, 2 * pi), {21, 101, 0.4 * magnification}, 80, 80 * magnification);
      EXPECT_LT(cylinder_error(device, geometry.with_volume(Grid::centered({3, side, side}, voxel)), 15),
                0.01)
          << voxel.x << ", " << magnification;
    }
  }
}

TEST_P(Fdk, ChoosesAndReportsItsWeights) {
  SKIP_SLOW_DEVICE();
  const auto expect_flat = [&](const Geometry& geometry, double radius, const char* phrase) {
    EXPECT_THAT(Fbp::weighting(geometry), HasSubstr(phrase));
    const double voxel = radius / 15;
    EXPECT_LT(cylinder_error(device, geometry.with_volume(Grid::centered({3, 35, 35}, {voxel, voxel, 0.5})),
                             radius),
              0.01)
        << phrase;
  };
  const auto cone = [](const std::vector<double>& angles, double center) {
    return Geometry::cone(angles, {7, 101, 2, center}, 330, 660);
  };
  expect_flat(cone(even_angles(160, 200 * degree), 50.3), 40, "short-scan weights over 200 degrees");
  std::vector<double> backwards = even_angles(200, -290 * degree);
  std::shuffle(backwards.begin(), backwards.end(), std::mt19937(1));
  expect_flat(cone(backwards, 48).flip_columns(), 40, "short-scan weights over 290 degrees");
  expect_flat(cone(even_angles(300, 2 * pi), 10), 70, "offset-detector weights");
  expect_flat(cone(even_angles(301, 2 * pi), 90), 70, "offset-detector weights");

  std::vector<Pose> jittered;
  const std::vector<float> jitter = noise(720, 1);
  for (Index view = 0; view < 240; ++view) {
    const std::array angle{(view + 0.4 * jitter[view]) * 2 * pi / 240};
    jittered.push_back(
        Geometry::cone(angle, {7, 101, 2, 50 + 0.3 * jitter[240 + view]}, 330 + 3 * jitter[480 + view], 660)
            .views()
            .front());
  }
  expect_flat(Geometry::from_poses(7, 101, jittered), 40, "even weights over a full turn");
}

TEST_P(Fdk, AFanBeamIsExact) {
  SKIP_SLOW_DEVICE();
  EXPECT_LT(cylinder_error(device, Geometry::cone(even_angles(200, 250 * degree), {1, 91, 2}, 80, 160), 30),
            0.01);
}

TEST_P(Fdk, HandlesATurnedDetector) {
  SKIP_SLOW_DEVICE();
  const auto error = [&](Scanner setup, double arc, double center = 31.3) {
    setup.source_detector_distance = setup.source_axis_distance;
    setup.center_row = 20.25;  // Slices that lie on rows would favour the upright detector.
    return inserts_error(
        device,
        Geometry::orbit(even_angles(100, arc), {41, 65, 1, center}, setup, Grid::centered({21, 57, 57})), 25,
        0);
  };
  const double upright = error({.source_axis_distance = 200}, 2 * pi);
  EXPECT_LT(error({.source_axis_distance = 200, .detector_roll = degree}, 2 * pi), 1.1 * upright);
  // Ignoring that roll would show.
  const auto rolled = [](double roll) {
    return Geometry::orbit(
        even_angles(100, 2 * pi), {41, 65},
        {.source_axis_distance = 200, .source_detector_distance = 200, .detector_roll = roll},
        Grid::centered({1, 57, 57}).part({14, 15}, {0, 57}, {0, 57}));
  };
  const auto blob = [](Vec3 point, Vec3 ray) {
    return std::exp(-std::pow(length(cross(Vec3{15, -12, 16} - point, ray)) / 4, 2));
  };
  const std::vector<float> ideal = reconstruct(device, rolled(0), along_rays(rolled(0), blob));
  const std::vector<float> data = along_rays(rolled(degree), blob);
  EXPECT_LT(relative_error(reconstruct(device, rolled(degree), data), ideal),
            relative_error(reconstruct(device, rolled(0), data), ideal) / 2);
  EXPECT_LT(error({.source_axis_distance = 200,
                   .detector_roll = -12 * degree,
                   .detector_pitch = 0.1,
                   .detector_yaw = 0.1},
                  2 * pi),
            1.1 * upright);
  EXPECT_LT(error({.source_axis_distance = 200, .detector_roll = degree}, 2 * pi, 10),
            1.1 * error({.source_axis_distance = 200}, 2 * pi, 10));
  EXPECT_LT(error({.detector_roll = 5 * degree}, pi), 1.1 * error({}, pi));
}

TEST_P(Fdk, AHelixIsNearlyAsSharpAsACircleWithANarrowCone) {
  SKIP_SLOW_DEVICE();
  const Grid grid = Grid::centered({45, 49, 49});
  const double circle = inserts_error(
      device, Geometry::orbit(even_angles(90, 2 * pi), {55, 53, 2}, {1000, 2000, 27.25}, grid), 20, 0);
  for (const Scanner& setup :
       {Scanner{.source_axis_distance = 100, .source_detector_distance = 200, .helical_pitch = 19},
        {.source_axis_distance = 100,
         .source_detector_distance = 200,
         .center_row = 9,
         .detector_roll = degree,
         .helical_pitch = -15},
        {.helical_pitch = 21}}) {
    const Geometry helix = Geometry::orbit(
        even_angles(400, 9 * pi), {17, 53, setup.source_axis_distance ? 2.0 : 1.0, 26.4}, setup, grid);
    EXPECT_THAT(Fbp::weighting(helix), HasSubstr("helical weights"));
    // Regrouping the rays interpolates once more, which blurs the spheres' edges a little.
    EXPECT_LT(inserts_error(device, helix, 20, 0), 1.5 * circle) << *setup.helical_pitch;
    EXPECT_LT(cylinder_error(device, helix.with_volume(Grid::centered({9, 20, 20}, {2, 2, 2})), 20), 0.015)
        << *setup.helical_pitch;
  }
}

// Laminography misses a double cone of frequencies, which leaves the cosine of the tilt at a ball's centre.
TEST_P(Fdk, LaminographyRecoversAllButTheMissingCone) {
  SKIP_SLOW_DEVICE();
  const Sphere ball{{4, -3, 2}, 9, 0.02};
  for (const double tilt : {20 * degree, -60 * degree}) {
    for (const Scanner& setup :
         {Scanner{.lamino_angle = tilt},
          {.source_axis_distance = 400, .source_detector_distance = 400, .lamino_angle = tilt}}) {
      const Geometry geometry =
          Geometry::orbit(even_angles(60, 2 * pi), {37, 41}, setup, Grid::centered({25, 29, 29}));
      EXPECT_THAT(Fbp::weighting(geometry), HasSubstr("laminographic"));
      const std::vector<float> volume = reconstruct(device, geometry, integrals({ball}, geometry));
      EXPECT_NEAR(volume[(14 * 29 + 11) * 29 + 18] / ball.value, std::cos(tilt), 0.015);
      EXPECT_LT(length(centroid(reconstruct(device, geometry, integrals({{ball.center, 2, 1}}, geometry)),
                                geometry.volume()) -
                       ball.center),
                0.1);
    }
  }
}

std::vector<NamedScan> invertible_scans(const Grid& grid) {
  const auto orbit = [&](Scanner setup, Index views, double arc, double center = 11.3, Index rows = 25) {
    setup.source_axis_distance = 60;
    setup.source_detector_distance = 120;
    return Geometry::orbit(even_angles(views, arc), {rows, 24, 2, center}, setup, grid);
  };
  return {{"circle", orbit({}, 70, 2 * pi)},
          {"short and rolled", orbit({.detector_roll = 0.1}, 9, 4.5)},
          {"offset", orbit({}, 8, 2 * pi, 5)},
          {"laminography", orbit({.lamino_angle = 0.9}, 7, 2 * pi)},
          {"helix", orbit({.detector_roll = 0.02, .helical_pitch = 7}, 90, -14 * pi, 11.3, 8)}};
}

TEST_P(Fdk, ItsAdjointIsItsTranspose) {
  class AsOperator final : public Operator {
   public:
    AsOperator(const Device& device, const Geometry& geometry)
        : Operator(device, geometry.projection_shape(), geometry.volume().shape), plan_(device, geometry) {}

   private:
    void multiply(const Vector<const float>& x, const Vector<float>& y) const override {
      plan_.run(x.block(), y.block());
    }
    void multiply_adjoint(const Vector<const float>& y, const Vector<float>& x) const override {
      plan_.run_adjoint(y.block(), x.block());
    }
    Fbp plan_;
  };
  for (const Grid& grid :
       {Grid::centered({21, 9, 13}, {2, 1.5, 2.6}), Grid::centered({5, 13, 11}, {0.6, 1, 0.5})}) {
    for (const auto& [name, geometry] : invertible_scans(grid))
      EXPECT_LT(adjoint_mismatch(AsOperator(device, geometry)), 2e-5) << name;
  }
}

TEST_P(Fdk, ASlabWithItsRowsAndViewsIsThatPartOfTheWhole) {
  SKIP_SLOW_DEVICE();
  const Grid grid = Grid::centered({27, 19, 21}, {1, 1, 0.8});
  for (const auto& [name, geometry] : invertible_scans(grid)) {
    const std::vector<float> data = noise(geometry.projection_shape().size(), 1);
    const std::vector<float> whole = reconstruct(device, geometry, data, {.precision = Precision::reference});
    for (const Range z : {Range{0, 2}, {2, 22}, {22, 23}}) {
      const Grid slab = grid.part(z, {0, 19}, {0, 21});
      const Range rows = Fbp::rows_needed(geometry, slab);
      const Range views = Fbp::views_needed(geometry, slab);
      const Geometry part = geometry.with_volume(slab).crop(rows, {}).take_views(views.indices());
      EXPECT_LT(relative_error(reconstruct(device, part, cut(data, geometry.projection_shape(), views, rows)),
                               cut(whole, grid.shape, z)),
                5e-5)
          << name << ", slices " << to_string(z);
    }
  }
}

TEST_P(Fdk, EveryPathGivesTheElementKernelsResult) {
  for (const Grid& grid : {Grid::centered({37, 19, 21}), Grid::centered({130, 5, 3}, {1, 1, 0.2}),
                           Grid::centered({23, 9, 17}, {3, 3, 3})}) {
    for (const auto& [name, geometry] : invertible_scans(grid)) {
      const std::vector<float> data = noise(geometry.projection_shape().size(), 1);
      EXPECT_LT(relative_error(reconstruct(device, geometry, data, {.no_mask = true}),
                               reconstruct(device, geometry, data,
                                           {.precision = Precision::reference, .no_mask = true})),
                2e-5)
          << name << ", " << to_string(grid.shape);
    }
  }
}

TEST_P(Fdk, VoxelsThatFallExactlyOnAColumnAreNotLost) {
  SKIP_SLOW_DEVICE();
  const Geometry geometry = Geometry::orbit(
      even_angles(8, 2 * pi), {35, 61, 0.5},
      {.source_axis_distance = 60, .source_detector_distance = 150, .lamino_angle = -20 * degree});
  const std::vector<float> data = noise(geometry.projection_shape().size(), 1);
  EXPECT_LT(relative_error(reconstruct(device, geometry, data),
                           reconstruct(device, geometry, data, {.precision = Precision::reference})),
            2e-5);
}

TEST_P(Fdk, ViewsCanBeAddedAFewAtATime) {
  const Geometry geometry = invertible_scans(Grid::centered({21, 19, 21}))[1].geometry;
  ASSERT_TRUE(Fbp::adds_views(geometry));
  const std::vector<float> data = noise(geometry.projection_shape().size(), 1);
  const Array<float> all = to_device(device, data, geometry.projection_shape());
  const Vector<float> volume = filled(device, geometry.volume().shape, 0);
  const Fbp plan(device, geometry);
  for (const Range views : {Range{4, 9}, {0, 4}})
    plan.add(views, all.frames(views.begin, views.size()), volume.block());
  EXPECT_LT(relative_error(to_host(volume.block()), reconstruct(device, geometry, data)), 1e-5);
}

TEST(FdkInput, WhatItCannotDoIsRefusedWithAMethodThatCan) {
  const auto expect_refusal = [](const Geometry& geometry, const char* why) {
    EXPECT_ERROR(Fbp(Device::cpu(), geometry), InputError, why);
    EXPECT_ERROR(Fbp::weighting(geometry), InputError, "such as sirt");
  };
  const auto orbit = [](double arc, Scanner setup, double center = 20) {
    setup.source_axis_distance = 100;
    setup.source_detector_distance = 200;
    return Geometry::orbit(even_angles(100, arc), {11, 41, 2, center}, setup);
  };
  for (const bool is_cone : {false, true})
    expect_refusal(Geometry::from_poses(11, 21, random_poses(40, 11, 21, is_cone, 1)), "neither on a circle");
  expect_refusal(orbit(pi, {}), "cover 180 degrees");
  expect_refusal(orbit(4.5, {}, 5), "on one side of the axis");
  expect_refusal(orbit(4.5, {.lamino_angle = 0.5}), "needs a full turn");
  expect_refusal(orbit(2 * pi, {.detector_roll = 1.2}), "over 45");
  expect_refusal(orbit(6 * pi, {.helical_pitch = 25}), "helical pitch of 25");
  std::vector<Index> views = Range{0, 100}.indices();
  std::erase_if(views, [](Index view) { return view > 40 && view < 55; });
  expect_refusal(orbit(5, {}).take_views(views), "a gap of");
  expect_refusal(orbit(6 * pi, {.helical_pitch = 9}).take_views(views), "nor evenly on a helix");
}

}  // namespace
}  // namespace tomolith
