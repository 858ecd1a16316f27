#include "tomolith/solve/cgls.hpp"

#include "support/host_operator.hpp"
#include "support/solver_scans.hpp"

namespace tomolith {
namespace {

using namespace test;

DEVICE_SUITE(Cgls);

Solver cgls_with(const CglsOptions& options) {
  return [=](const auto& a, const auto& b, const auto& x, Monitor& monitor) {
    return cgls(a, b, x, options, monitor);
  };
}

/// Solves the damped normal equations by Gauss-Jordan elimination.
Doubles least_squares(const HostMatrix& a, const Doubles& b, double damping) {
  const Index n = a.columns;
  std::vector<Doubles> normal;
  for (Index j = 0; j < n; ++j) {
    Doubles unit(n);
    unit[j] = 1;
    normal.push_back(a.transpose_times(a.times(unit)));
    normal[j][j] += damping * damping;
  }
  Doubles x = a.transpose_times(b);
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < n; ++i) {
      const double factor = i == j ? 0 : normal[i][j] / normal[j][j];
      for (Index k = 0; k < n; ++k) normal[i][k] -= factor * normal[j][k];
      x[i] -= factor * x[j];
    }
  }
  for (Index j = 0; j < n; ++j) x[j] /= normal[j][j];
  return x;
}

TEST_P(Cgls, ReachesTheMinimumFromAnyStart) {
  for_each_type([&]<class T>(T) {
    for (const auto& [matrix, damping] : {std::pair{HostMatrix::random(50, 30, 1), 0.0},
                                          {HostMatrix::random(50, 30, 2), 0.7},
                                          {HostMatrix::random(20, 30, 3), 0.3},
                                          {HostMatrix::random_complex(25, 15, 4), 0.0},
                                          {HostMatrix::random_complex(10, 15, 5), 0.5}}) {
      const HostOperator<T> a(device, matrix, {3, 5, 2});
      const Doubles b = doubles(noise(matrix.rows, 6));
      for (const Vector<T>& x : {a.zeros(), a.volume(doubles(noise(30, 7)))}) {
        const Summary summary = cgls(a, a.data(b), x, {.iterations = 200, .damping = damping});
        EXPECT_LT(relative_error(values_of(x), least_squares(matrix, b, damping)),
                  sizeof(T) == 4 ? 2e-5 : 1e-12);
        EXPECT_EQ(summary.stop_reason, StopReason::converged) << matrix.rows << " " << damping;
      }
    }
  });
}

TEST_P(Cgls, AnExactFitIsNotTheDampedMinimum) {
  const HostMatrix matrix = HostMatrix::random(20, 30, 1);
  const HostOperator<double> a(device, matrix, {1, 1, 30});
  const Doubles start = doubles(noise(30, 2));
  const Vector<double> x = a.volume(start);
  cgls(a, a.data(matrix.times(start)), x, {.iterations = 100, .tolerance = 0.01, .damping = 0.1});
  EXPECT_LT(relative_error(values_of(x), least_squares(matrix, matrix.times(start), 0.1)), 1e-10);
}

TEST_P(Cgls, ReportsAgreeWithARecomputedResidual) {
  const HostMatrix matrix = HostMatrix::graded_diagonal(60);
  for_each_type([&]<class T>(T) {
    const HostOperator<T> a(device, matrix, {1, 1, 60});
    for (const Doubles& b : {Doubles(60, 1), matrix.times(Doubles(60, 1))}) {
      for (const double tolerance : {1e-3, 1e-9}) {
        const Vector<T> x = a.zeros();
        const Summary summary = cgls(a, a.data(b), x, {.iterations = 300, .tolerance = tolerance});
        const double residual = relative_error(matrix.times(values_of(x)), b);
        EXPECT_NEAR(summary.residuals.back(), residual,
                    2 * std::numeric_limits<T>::epsilon() + 1e-6 * residual);
        EXPECT_EQ(summary.stop_reason,
                  residual <= tolerance ? StopReason::converged : StopReason::iteration_limit);
      }
    }
  });
}

TEST_P(Cgls, HalfPrecisionProductsDoNotMakeItDiverge) {
  for (const Index rows : {20, 50}) {
    const HostMatrix matrix = HostMatrix::random(rows, 30, 1);
    const HostOperator<float> a(device, matrix, {1, 1, 30}, true);
    const Doubles b = doubles(noise(rows, 2));
    const Vector<float> x = a.zeros();
    cgls(a, a.data(b), x, {.iterations = 500, .tolerance = 0});
    EXPECT_LT(relative_error(values_of(x), least_squares(matrix, b, 1e-4)), 3e-3) << rows;
  }
}

HostMatrix matrix_of(const Operator& a) {
  HostMatrix matrix{a.range().size(), a.domain().size(), Doubles(a.range().size() * a.domain().size())};
  for (Index j = 0; j < matrix.columns; ++j) {
    std::vector<float> unit(matrix.columns);
    unit[j] = 1;
    const std::vector<float> column = product(a, unit);
    for (Index i = 0; i < matrix.rows; ++i) matrix.at(i, j) = column[i];
  }
  return matrix;
}

TEST_P(Cgls, TwoHundredStepsWithAProjectorKeepFalling) {
  const auto expect_falling = [&](const Operator& a) {
    const Array<float> b = to_device(device, noise(a.range().size(), 1), a.range());
    const Summary summary = cgls(a, b, filled(device, a.domain(), 0), {.iterations = 200, .tolerance = 0});
    EXPECT_NE(summary.stop_reason, StopReason::diverged);
    EXPECT_LT(summary.residuals.back(), summary.residuals.front());
    EXPECT_LT(summary.residuals.back(), 1.001 * std::ranges::min(summary.residuals));
  };
  for (const double voxel : {0.25, 1.0, 4.0}) {
    SCOPED_TRACE(voxel);
    const Grid grid = Grid::centered({1, 15, 17}, {voxel, voxel, 1});
    const Projector a(device, Geometry::parallel(even_angles(30, pi), {1, 33}).with_volume(grid));
    expect_falling(a);
    // Most devices have no half-precision projector.
    expect_falling(HostOperator<float>(device, matrix_of(a), a.domain(), true));
  }
}

TEST_P(Cgls, AFailingOperatorLeavesTheBestIterate) {
  const HostMatrix matrix = HostMatrix::random(50, 30, 1);
  HostOperator<float> a(device, matrix, {1, 1, 30});
  a.sound_products = 6;
  const Doubles b = doubles(noise(50, 2));
  const Vector<float> x = a.zeros();
  const Summary summary = cgls(a, a.data(b), x);
  EXPECT_EQ(summary.stop_reason, StopReason::diverged);
  EXPECT_NEAR(relative_error(matrix.times(values_of(x)), b), summary.residuals.at(4), 1e-6);
}

TEST_P(Cgls, DegenerateScansEnd) { expect_degenerate_scans_to_end(device, cgls_with({})); }

TEST_P(Cgls, NoResultDependsOnTheUnitOfLength) { expect_no_unit(device, cgls_with({.iterations = 5})); }

TEST_P(Cgls, SpillsAndResumes) {
  expect_spilling_and_resuming(device, cgls_with({.iterations = 5, .damping = 0.5}));
}

TEST_P(Cgls, RefusesBadInputByName) {
  const HostOperator<float> a(device, HostMatrix::random(3, 2, 1), {1, 1, 2});
  EXPECT_ERROR(cgls(a, a.data({1, NAN, 1}), a.zeros()), InputError, "1 values of the data");
  EXPECT_ERROR(cgls(a, a.data({1, 1, 1}), a.zeros(), {.damping = -1}), InputError, "--damping");
}

}  // namespace
}  // namespace tomolith
