#include "tomolith/solve/asd_pocs.hpp"

#include "support/host_operator.hpp"
#include "support/solver_scans.hpp"
#include "tomolith/solve/sart.hpp"
#include "tomolith/solve/tv_gradient.hpp"

namespace tomolith {
namespace {

using namespace test;

DEVICE_SUITE(AsdPocs);

Solver asd_pocs_with(const AsdPocsOptions& options) {
  return [=](const auto& a, const auto& b, const auto& x, Monitor& monitor) {
    return asd_pocs(a, b, x, options, monitor);
  };
}

TEST_P(AsdPocs, FollowsItsDefinition) {
  const HostMatrix matrix = HostMatrix::random(40, 60, 1, 0, 1);
  const HostOperator<double> a(device, matrix, {3, 4, 5});
  const Vector<double> b = a.data(matrix.times(doubles(noise(60, 2, 0, 1))));
  const auto distance = [](const Doubles& u, const Vector<double>& v) {
    return relative_error(u, values_of(v)) * norm(v);
  };
  const Doubles start = doubles(noise(60, 3));
  for (const double epsilon : {0.0, 1.0}) {
    const Vector<double> expected = a.volume(start);
    const Vector<double> gradient = a.zeros();
    double tau = 0;
    for (int k = 0; k < 6; ++k) {
      Doubles before = values_of(expected);
      sart(a, b, expected, {.iterations = 1, .relaxation = 0.9 * std::pow(0.8, k), .nonneg = true});
      const double dp = distance(before, expected);
      before = values_of(expected);
      if (k == 0) tau = 0.02 * dp;
      const double smoothing = 0.1 * norm(expected) / std::sqrt(60);
      for (int n = 0; n < 3; ++n)
        combine(expected, 1, expected, -tau / tv_gradient(expected, gradient, smoothing), gradient);
      if (distance(before, expected) > 0.95 * dp && epsilon == 0) tau *= 0.5;
    }
    const Vector<double> x = a.volume(start);
    asd_pocs(a, b, x,
             {.iterations = 6,
              .relaxation = 0.9,
              .relaxation_reduction = 0.8,
              .tv_steps = 3,
              .alpha = 0.02,
              .alpha_reduction = 0.5,
              .residual_tolerance = epsilon,
              .tv_smoothing = 0.1});
    EXPECT_LT(relative_error(values_of(x), values_of(expected)), 1e-12) << epsilon;
  }
}

TEST_P(AsdPocs, DefaultsBeatFbpOnFewViews) {
  EXPECT_LT(SparseScan().error_over_fbp(device, asd_pocs_with({})), 0.4);
}

TEST_P(AsdPocs, SlowDefaultsBeatFbpOnOtherScans) {
  for (const SparseScan& scan : other_sparse_scans)
    EXPECT_LT(scan.error_over_fbp(device, asd_pocs_with({})), 0.4) << scan.columns;
}

TEST_P(AsdPocs, EndsNonNegativeOnceItStandsStill) {
  const SparseScan scan{33, 12, 5000, 1};
  const Projector a(device, scan.geometry());
  const Vector<float> x = filled(device, a.domain(), 0);
  const Summary summary =
      asd_pocs(a, scan.data(device), x, {.iterations = 300, .tolerance = 0.01, .subsets = 1});
  EXPECT_EQ(summary.stop_reason, StopReason::converged);
  EXPECT_GE(std::ranges::min(to_host(x.block())), 0);
}

TEST_P(AsdPocs, DegenerateScansEnd) { expect_degenerate_scans_to_end(device, asd_pocs_with({})); }

// Steps longer than the smoothing bounce about the kinks, where they amplify rounding.
const AsdPocsOptions gentle{.iterations = 5, .subsets = 4, .tv_steps = 3, .alpha = 0.02, .tv_smoothing = 0.3};

TEST_P(AsdPocs, NoResultDependsOnTheUnitOfLength) { expect_no_unit(device, asd_pocs_with(gentle)); }

TEST_P(AsdPocs, SpillsAndResumes) { expect_spilling_and_resuming(device, asd_pocs_with(gentle)); }

TEST_P(AsdPocs, RefusesBadInputByName) {
  const HostOperator<float> a(device, HostMatrix::random(3, 2, 1), {1, 1, 2});
  EXPECT_ERROR(asd_pocs(a, a.data({1, NAN, 1}), a.zeros()), InputError, "1 values of the data");
  EXPECT_ERROR(asd_pocs(a, a.data({1, 1, 1}), a.zeros(), {.alpha_reduction = 2}), InputError,
               "--alpha-reduction");
}

}  // namespace
}  // namespace tomolith
