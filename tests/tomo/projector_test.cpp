#include "tomolith/tomo/projector.hpp"

#include "support/scenes.hpp"
#include "tomolith/tomo/phantom.hpp"

namespace tomolith {
namespace {

using namespace test;

DEVICE_SUITE(Projection);

constexpr std::array<std::pair<Precision, double>, 2> bounds{
    {{Precision::fast, 5e-4}, {Precision::exact, 5e-5}}};

/// Joseph's method on unit voxels in double, from its definition, as `A x` or `A^T x`.
std::vector<double> joseph(const std::vector<float>& x, Shape volume, const std::vector<double>& angles,
                           const Detector& detector, bool adjoint) {
  std::vector<double> result(adjoint ? volume.size() : std::ssize(angles) * volume.z * detector.columns);
  for (Index view = 0; view < std::ssize(angles); ++view) {
    const double c = std::cos(angles[view]);
    const double s = std::sin(angles[view]);
    const double width = std::max(std::abs(c), std::abs(s));
    for (Index i = 0; i < volume.frame_size(); ++i) {
      const auto [row, column] = std::div(i, volume.x);
      const double t =
          *detector.center + (column - (volume.x - 1) / 2.0) * c - (row - (volume.y - 1) / 2.0) * s;
      for (Index u = std::max<Index>(0, std::floor(t));
           u <= std::min<Index>(detector.columns - 1, std::floor(t) + 1); ++u) {
        const double weight = std::max(0.0, 1 - std::abs(u - t) / width) / width;
        for (Index z = 0; z < volume.z; ++z) {
          const Index ray = (view * volume.z + z) * detector.columns + u;
          const Index voxel = z * volume.frame_size() + i;
          result[adjoint ? voxel : ray] += weight * x[adjoint ? ray : voxel];
        }
      }
    }
  }
  return result;
}

/// Both products, in both precisions, against float64. The data runs from `low` to 1.
void expect_bounds(const Device& device, Shape volume, const std::vector<double>& angles, Index columns,
                   float low = -1) {
  SCOPED_TRACE(to_string(volume) + ", " + std::to_string(angles.size()) + " views of " +
               std::to_string(columns));
  const Detector detector{volume.z, columns, 1, (columns - 1) / 2.0 + 0.3};
  const Geometry geometry = Geometry::parallel(angles, detector).with_volume(Grid::centered(volume));
  for (const bool adjoint : {false, true}) {
    const std::vector<float> x = noise(adjoint ? geometry.projection_shape().size() : volume.size(), 5, low);
    const std::vector<double> truth = joseph(x, volume, angles, detector, adjoint);
    for (const auto& [precision, bound] : bounds) {
      EXPECT_LT(relative_error(product(Projector(device, geometry, precision), x, adjoint), truth), bound)
          << "adjoint " << adjoint;
    }
  }
}

TEST_P(Projection, MatchesAnalyticLineIntegrals) {
  const std::vector<double> angles = even_angles(37, 2 * pi);
  const Detector detector{9, 131, 0.5, 68.25};
  for (const double voxel : {0.25, 0.5, 0.7}) {
    const auto side = static_cast<Index>(55 / voxel);
    const Grid grid = Grid::centered({static_cast<Index>(7 / voxel), side, side + 6}, {voxel, voxel, voxel});
    const Projector a(device, Geometry::parallel(angles, detector).with_volume(grid));
    EXPECT_LT(relative_error(product(a, voxels(inserts(25), grid)), integrals(inserts(25), angles, detector)),
              0.015)
        << voxel;
  }
}

TEST_P(Projection, TheElementKernelIsJosephsMethod) {
  const std::vector<double> angles = even_angles(23, 2 * pi);
  const Detector detector{2, 41, 1, 22.3};
  const Shape volume{2, 33, 37};
  const Projector a(device, Geometry::parallel(angles, detector).with_volume(Grid::centered(volume)),
                    Precision::reference);
  for (const bool adjoint : {false, true}) {
    const std::vector<float> x = noise((adjoint ? a.range() : volume).size(), 1);
    EXPECT_LT(relative_error(product(a, x, adjoint), joseph(x, volume, angles, detector, adjoint)), 1e-6);
  }
}

TEST_P(Projection, KeepsItsErrorBounds) {
  expect_bounds(device, {21, 67, 93}, even_angles(151, pi), 101);
  expect_bounds(device, {21, 67, 93}, even_angles(30, 2 * pi), 61, 0);
  expect_bounds(device, {1, 301, 280}, even_angles(5, 2.5), 270);
}

TEST_P(Projection, WorksAtEverySize) {
  for (const Index size : {1, 2, 3, 17, 64, 65, 545}) {
    expect_bounds(device, {size, 9, 11}, even_angles(13, pi), 12);
    expect_bounds(device, {5, size, 11}, even_angles(13, pi), 12);
    expect_bounds(device, {5, 9, size}, even_angles(13, pi), 12);
    expect_bounds(device, {5, 9, 11}, even_angles(size, pi), 12);
    expect_bounds(device, {5, 9, 11}, even_angles(13, pi), size);
  }
  for (const Index slices : {40, 90, 100, 128})
    expect_bounds(device, {slices, 19, 18}, even_angles(24, pi), 20);
}

// Small enough for a race detector, and it reaches each work-group kernel in each of its layouts.
TEST_P(Projection, WorkGroupKernelsOnSmallCases) {
  expect_bounds(device, {4, 35, 3}, even_angles(3, pi), 5);
  expect_bounds(device, {1, 2, 3}, even_angles(290, pi), 3);
  EXPECT_EQ(norm(filled(device, {1, 3, 300}, 2)), 60);
}

TEST_P(Projection, NoHardwareLimitShows) {
  for (const Index views : {1025, 4097, 16385, 70000})
    expect_bounds(device, {4, 3, 5}, even_angles(views, pi), 7, 0);
  expect_bounds(device, {4, 5, 4100}, even_angles(9, pi), 4100);
  expect_bounds(device, {2, 4100, 5}, even_angles(9, pi), 4100, 0);
}

TEST_P(Projection, EachSliceKeepsItsPrecisionAtAnyMagnitude) {
  const Projector a(device, Geometry::parallel(even_angles(40, pi), {8, 33}));
  for (const bool adjoint : {false, true}) {
    const Shape in = adjoint ? a.range() : a.domain();
    const Shape out = adjoint ? a.domain() : a.range();
    const auto scale = [](Index i, Shape shape, bool volume) {
      return std::pow(10.0F, 8.0F * (volume ? i / shape.frame_size() : i / shape.x % shape.y) - 28);
    };
    std::vector<float> x = noise(in.size(), 1);
    const std::vector<double> truth = joseph(x, a.domain(), even_angles(40, pi), {8, 33, 1, 16}, adjoint);
    for (Index i = 0; i < in.size(); ++i) x[i] *= scale(i, in, !adjoint);
    std::vector<float> y = product(a, x, adjoint);
    for (Index i = 0; i < out.size(); ++i) y[i] /= scale(i, out, adjoint);
    EXPECT_LT(relative_error(y, truth), 5e-4);
  }
}

TEST_P(Projection, RandomGeometriesAreAdjointAndMatchTheElementKernel) {
  for (unsigned seed = 0; seed < 16; ++seed) {
    const std::vector<float> r = noise(10, seed, 0, 1);
    const std::vector<float> turns = noise(4 + static_cast<Index>(60 * r[0]), seed + 100, -7, 7);
    const double voxel = std::pow(4.0, 2 * r[1] - 1);
    const auto count = [&](int k, Index most) { return 3 + static_cast<Index>(r[k] * most); };
    Grid grid = Grid::centered({count(2, 20), count(3, 50), count(4, 50)},
                               {voxel, voxel * (0.7 + 0.6 * r[5]), 0.5 + r[6]});
    grid.origin = grid.origin + Vec3{3 * r[7], -2 * r[8], r[9]};
    Geometry geometry = Geometry::parallel(std::vector<double>(turns.begin(), turns.end()),
                                           {count(7, 12), 20 + count(8, 60), 1, 9 + 5 * r[9]})
                            .with_volume(grid);
    if (seed % 2 == 1) geometry = geometry.flip_columns();
    const Projector reference(device, geometry, Precision::reference);
    for (const auto& [precision, bound] : bounds) {
      const Projector a(device, geometry, precision);
      EXPECT_LT(adjoint_mismatch(a, seed), bound / 5) << seed;
      for (const bool adjoint : {false, true}) {
        const std::vector<float> x = noise((adjoint ? a.range() : a.domain()).size(), seed);
        EXPECT_LT(relative_error(product(a, x, adjoint), product(reference, x, adjoint)), bound) << seed;
      }
    }
  }
}

TEST_P(Projection, PathLengthsAreExactAndContinuousAtTheSpecialAngles) {
  std::vector<double> angles;
  for (const double degrees : {0, 45, 90, 135, 180}) {
    for (const double nudge : {-1e-7, 0.0, 1e-7}) angles.push_back(degrees * pi / 180 + nudge);
  }
  for (const double voxel : {0.25, 0.6, 1.0, 4.0}) {
    const auto side = static_cast<Index>(std::round(48 / voxel));
    const Projector a(
        device,
        Geometry::parallel(angles, {1, 21}).with_volume(Grid::centered({1, side, side}, {voxel, voxel, 1})));
    const std::vector<float> lengths = product(a, std::vector<float>(side * side, 1));
    for (Index view = 0; view < 15; ++view) {
      for (const Index offset : {-9, -7, 6, 10}) {
        const bool diagonal = view / 3 % 2 == 1;
        const double expected = diagonal ? 48 * std::numbers::sqrt2 - 2 * std::abs(offset) : 48;
        // A widened footprint rounds off the two steps at which a slanted ray enters and leaves.
        const double rounding = diagonal && voxel < 1 ? voxel / 10 : 0;
        EXPECT_NEAR(lengths[view * 21 + 10 + offset], expected, 1e-3 + rounding)
            << "voxel " << voxel << ", view " << view;
        EXPECT_NEAR(lengths[view * 21 + 10 + offset], lengths[view / 3 * 63 + 10 + offset], 1e-3);
      }
    }
  }
}

TEST_P(Projection, SubsetsHoldEachViewOnce) {
  const Projector a(device, UnevenProblem().geometry());
  const std::vector<float> x = noise(a.domain().size(), 2);
  const Array<float> whole = to_device(device, product(a, x), a.range());
  double squares = 0;
  for (const Operator::Subset& subset : a.split(16)) {
    const Vector<const float> part = subset.take(whole);
    EXPECT_LT(relative_error(product(*subset.rows, x), to_host(part.block())), 5e-4);
    squares += dot(part, part);
  }
  EXPECT_NEAR(squares / dot(whole, whole), 1, 1e-12);
}

TEST_P(Projection, RefusesWhatItCannotProject) {
  const Geometry geometry = Geometry::parallel(even_angles(5, pi), {2, 9});
  const Array<float> wrong(device, {2, 9, 8});
  EXPECT_ERROR(Projector(device, geometry).apply(wrong, wrong), InputError, "2 x 9 x 8, but 2 x 9 x 9");

  EXPECT_ERROR(Projector(device, geometry.with_volume(Grid::centered({2, 9, 9}, {1e3, 1e3, 1}))), InputError,
               "pixels wide");
}

TEST_P(Projection, PhantomsMatchTheirDefinition) {
  const UnevenProblem problem;
  const Geometry geometry = problem.geometry();
  const Phantom phantom = make_phantom(PhantomKind::inserts, 50);
  const Array<float> projections(device, geometry.projection_shape());
  const Array<float> volume(device, geometry.volume().shape);
  project_phantom(phantom, geometry, projections);
  sample_phantom(phantom, geometry.volume(), volume);
  EXPECT_LT(relative_error(to_host(projections), to_host(problem.data(device))), 2e-5);
  EXPECT_LT(problem.error(volume), 1e-5);

  const Phantom head = make_phantom(PhantomKind::shepp_logan, 60);
  project_phantom(head, geometry, projections);
  sample_phantom(head, geometry.volume(), volume);
  EXPECT_LT(relative_error(product(Projector(device, geometry), to_host(volume)), to_host(projections)),
            0.04);
}

TEST_P(Projection, SlowAMarkerPastTwoBillionVoxelsIsProjected) {
  const Shape shape{130, 4070, 4070};
  if (device.free_memory() < shape.size() * 7) GTEST_SKIP() << "too little memory";
  const Projector a(device, Geometry::parallel(std::vector<double>{0, 0, 0, 0, pi / 2}, {shape.z, shape.x}));
  const Vector<float> volume = filled(device, shape, 0);
  const Vector<float> data(device, a.range());
  const View<float> last = volume.block().part(shape.size() - 1, {1, 1, 1});
  fill(last, 3);
  a.apply(volume, data);
  EXPECT_NEAR(to_host(data.block().frames(0, 1)).back(), 3, 1e-3);
  EXPECT_NEAR(sum(data.block()), 15, 1e-2);
  a.adjoint(data, volume);
  EXPECT_NEAR(to_host(last)[0], 15, 1e-2);
}

}  // namespace
}  // namespace tomolith
