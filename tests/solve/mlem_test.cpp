#include "tomolith/solve/mlem.hpp"

#include "support/host_operator.hpp"
#include "support/solver_scans.hpp"

namespace tomolith {
namespace {

using namespace test;

DEVICE_SUITE(Mlem);

Solver mlem_with(const MlemOptions& options) {
  return [=](const auto& a, const auto& b, const auto& x, Monitor& monitor) {
    return mlem(a, b, x, options, monitor);
  };
}

TEST_P(Mlem, FollowsItsDefinition) {
  const HostMatrix matrix = HostMatrix::random(40, 30, 1, 0, 1);
  const Doubles b = doubles(noise(40, 2, 0, 9));
  const Doubles start = doubles(noise(30, 3, 0.1F, 1));
  const Doubles sums = matrix.transpose_times(Doubles(40, 1));
  Doubles expected = start;
  for (int k = 0; k < 20; ++k) {
    Doubles ratio = matrix.times(expected);
    std::ranges::transform(b, ratio, ratio.begin(), std::divides());
    const Doubles back = matrix.transpose_times(ratio);
    for (Index j = 0; j < 30; ++j) expected[j] *= back[j] / sums[j];
  }
  for_each_type([&]<class T>(T) {
    const HostOperator<T> a(device, matrix, {2, 3, 5});
    const Vector<T> x = a.volume(start);
    mlem(a, a.data(b), x, {.iterations = 20});
    EXPECT_LT(relative_error(values_of(x), expected), 50 * std::numeric_limits<T>::epsilon());
  });
}

TEST_P(Mlem, ZerosAndNegativesInTheStartDoNotStick) {
  const HostMatrix matrix = HostMatrix::random(30, 4, 1, 0, 1);
  const HostOperator<float> a(device, matrix, {1, 1, 4});
  const Doubles truth{1, 2, 3, 4};
  for (const Vector<float>& x : {a.zeros(), a.volume({0, -1, 5, 0})}) {
    mlem(a, a.data(matrix.times(truth)), x, {.iterations = 400});
    EXPECT_LT(relative_error(values_of(x), truth), 1e-3);
  }
}

TEST_P(Mlem, SolvesTheUnevenProblemInTwoPasses) {
  const UnevenProblem problem;
  const Projector a(device, problem.geometry());
  const Vector<float> x = filled(device, a.domain(), 0);
  mlem(a, problem.data(device), x, {.iterations = 2});
  EXPECT_LT(problem.error(x.block()), 0.06);
  EXPECT_GE(std::ranges::min(to_host(x.block())), 0);
}

TEST_P(Mlem, APassThroughSubsetsIsWorthAsManyIterations) {
  const Projector a(device, Geometry::parallel(even_angles(40, pi), {3, 33}));
  const Array<float> b = to_device(device, integrals(inserts(13), even_angles(40, pi), {3, 33}), a.range());
  const auto solve = [&](Index iterations, Index subsets) {
    const Vector<float> x = filled(device, a.domain(), 0);
    mlem(a, b, x, {.iterations = iterations, .subsets = subsets});
    return to_host(x.block());
  };
  EXPECT_LT(relative_error(solve(2, 5), solve(10, 1)), 0.02);
  EXPECT_GT(relative_error(solve(2, 1), solve(10, 1)), 0.1);
}

TEST_P(Mlem, DegenerateScansEnd) { expect_degenerate_scans_to_end(device, mlem_with({})); }

TEST_P(Mlem, NoResultDependsOnTheUnitOfLength) {
  expect_no_unit(device, mlem_with({.iterations = 2, .subsets = 4}));
}

TEST_P(Mlem, SpillsAndResumes) {
  expect_spilling_and_resuming(device, mlem_with({.iterations = 5, .subsets = 4}));
}

TEST_P(Mlem, RefusesBadInputByName) {
  const HostOperator<float> a(device, HostMatrix::random(4, 2, 1, 0, 1), {1, 1, 2});
  EXPECT_ERROR(mlem(a, a.data({1, -1, -2, 0}), a.zeros()), InputError, "2 values of the data are negative");
  const Vector<float> b = a.data({1, 1, 1, 1});
  EXPECT_ERROR(mlem(HostOperator<float>(device, HostMatrix::random(4, 2, 1, -1, 0), {1, 1, 2}), b, a.zeros()),
               InputError, "negative entries");
  EXPECT_ERROR(
      mlem(HostOperator<float>(device, HostMatrix::random_complex(2, 1, 1), {1, 1, 2}), b, a.zeros()),
      InputError, "needs real data");
}

}  // namespace
}  // namespace tomolith
