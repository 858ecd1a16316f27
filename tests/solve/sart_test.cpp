#include "tomolith/solve/sart.hpp"

#include "support/solvers.hpp"
#include "tomolith/tomo/projector.hpp"

namespace tomolith {
namespace {

using namespace test;

DEVICE_SUITE(Sart);

TEST_P(Sart, SolvesTheUnevenProblemInTenSweeps) {
  const UnevenProblem problem;
  const Projector a(device, problem.geometry());
  const Array<float> b = problem.data(device);
  const Vector<float> x = filled(device, a.domain(), 0);
  const Summary summary = sart(a, b, x, {.iterations = 10, .nonneg = true});
  EXPECT_LT(problem.error(x.block()), 0.06);
  EXPECT_GE(std::ranges::min(to_host(x.block())), 0);
  ASSERT_EQ(summary.residuals.size(), 10U);
  EXPECT_NEAR(summary.residuals.back(), relative_error(product(a, to_host(x.block())), to_host(b)), 1e-5);
}

TEST_P(Sart, FollowsItsDefinitionForAnyCountOfSubsets) {
  // Slices that are not rows make the weights differ from slice to slice.
  for (const auto& [count, height] : {std::pair{1, 1.0}, {4, 1.0}, {4, 0.7}, {35, 1.0}}) {
    const Projector a(device,
                      Geometry::parallel(even_angles(35, pi), {3, 17})
                          .with_volume(Grid::centered({3, 11, 11}, {1, 1, height})),
                      Precision::exact);
    const std::vector<float> b = product(a, noise(a.domain().size(), 1, 0, 1));
    std::vector<float> expected = noise(a.domain().size(), 2);
    const Array<float> x = to_device(device, expected, a.domain());
    sart(a, to_device(device, b, a.range()), x, {.iterations = 2, .subsets = count, .relaxation = 0.7});

    for (int sweep = 0; sweep < 2; ++sweep) {
      for (const auto& [rows, take] : a.split(count)) {
        const std::vector<float> data = to_host(take(to_device(device, b, a.range())).block());
        const std::vector<float> row_sums = product(*rows, std::vector<float>(expected.size(), 1));
        const std::vector<float> column_sums = product(*rows, std::vector<float>(row_sums.size(), 1), true);
        std::vector<float> r = product(*rows, expected);
        for (Index i = 0; i < std::ssize(r); ++i)
          r[i] = row_sums[i] > 7e-4 ? (data[i] - r[i]) / row_sums[i] : 0;
        const std::vector<float> back = product(*rows, r, true);
        for (std::size_t i = 0; i < back.size(); ++i) expected[i] += 0.7F * back[i] / column_sums[i];
      }
    }
    EXPECT_LT(relative_error(to_host(x), expected), 5e-5) << count;
  }
}

TEST_P(Sart, SirtLowersTheResidualInEveryIteration) {
  const Projector a(device, Geometry::parallel(even_angles(40, pi), {5, 33}));
  const Array<float> b = to_device(device, integrals(inserts(13), even_angles(40, pi), {5, 33}), a.range());
  const Summary summary = sart(a, b, filled(device, a.domain(), 0), {.iterations = 20, .subsets = 1});
  EXPECT_TRUE(std::ranges::is_sorted(summary.residuals, std::greater()));
  EXPECT_LT(summary.residuals.back(), summary.residuals.front() / 4);
  EXPECT_EQ(summary.stop_reason, StopReason::iteration_limit);
}

TEST_P(Sart, VoxelsThatNoRayMeetsKeepTheirStart) {
  const Projector a(
      device, Geometry::parallel(std::vector{0.0, 0.1}, {1, 5}).with_volume(Grid::centered({1, 21, 21})));
  const Vector<float> x = filled(device, a.domain(), 2);
  const Summary summary = sart(a, filled(device, a.range(), 1), x, {.iterations = 30});
  EXPECT_EQ(to_host(x.block())[0], 2);
  EXPECT_NO_THROW(check_finite("x", x));
  EXPECT_LT(summary.residuals.back(), 0.2);
}

TEST_P(Sart, ZeroDataConvergesAtOnce) {
  const Projector a(device, Geometry::parallel(even_angles(9, pi), {1, 9}));
  const Vector<float> x = filled(device, a.domain(), 0);
  const Summary summary = sart(a, filled(device, a.range(), 0), x);
  EXPECT_EQ(summary.stop_reason, StopReason::converged);
  EXPECT_THAT(summary.residuals, ::testing::ElementsAre(0));
  EXPECT_EQ(norm(x), 0);
}

TEST_P(Sart, NoResultDependsOnTheUnitOfLength) {
  const auto solve = [&](double unit) {
    const Detector detector{5, 33, unit};
    const Projector a(device, Geometry::parallel(even_angles(40, pi), detector));
    const Vector<float> x = filled(device, a.domain(), 0);
    sart(a, to_device(device, integrals(inserts(13 * unit), even_angles(40, pi), detector), a.range()), x,
         {.iterations = 2, .subsets = 4});
    std::vector<float> values = to_host(x.block());
    for (float& value : values) value *= static_cast<float>(unit);
    return values;
  };
  EXPECT_LT(relative_error(solve(1e-9), solve(1e6)), 5e-4);
}

TEST_P(Sart, SpillsAndResumes) {
  expect_spilling_and_resuming(device, [](const auto& a, const auto& b, const auto& x, Monitor& monitor) {
    return sart(a, b, x, {.iterations = 6, .subsets = 4}, monitor);
  });
}

TEST_P(Sart, RefusesBadInputByName) {
  const Projector a(device, Geometry::parallel(even_angles(9, pi), {1, 9}));
  const Vector<float> x = filled(device, a.domain(), 0);
  EXPECT_ERROR(sart(a, filled(device, a.range(), NAN), x), InputError, "81 values of the data");
  EXPECT_ERROR(sart(a, filled(device, a.range(), 1), x, {.subsets = 10}), InputError,
               "10 is more than the 9");
  EXPECT_ERROR(sart(a, filled(device, a.range(), 1), x, {.relaxation = 2}), InputError, "--relaxation");
  EXPECT_ERROR(sart(a, x, x), InputError, "1 x 9 x 9, but 9 x 1 x 9");
}

}  // namespace
}  // namespace tomolith
