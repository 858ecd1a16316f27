#include "tomolith/solve/tval3.hpp"

#include "support/host_operator.hpp"
#include "support/solver_scans.hpp"

namespace tomolith {
namespace {

using namespace test;

DEVICE_SUITE(Tval3);

Solver tval3_with(const Tval3Options& options) {
  return [=](const auto& a, const auto& b, const auto& x, Monitor& monitor) {
    return tval3(a, b, x, options, monitor);
  };
}

/// Toft's modified phantom.
Doubles shepp_logan(Index n) {
  const std::vector<std::array<double, 6>> ellipses{
      {1, 0.69, 0.92, 0, 0, 0},          {-0.8, 0.6624, 0.874, 0, -0.0184, 0},
      {-0.2, 0.11, 0.31, 0.22, 0, -18},  {-0.2, 0.16, 0.41, -0.22, 0, 18},
      {0.1, 0.21, 0.25, 0, 0.35, 0},     {0.1, 0.046, 0.046, 0, 0.1, 0},
      {0.1, 0.046, 0.046, 0, -0.1, 0},   {0.1, 0.046, 0.023, -0.08, -0.605, 0},
      {0.1, 0.023, 0.023, 0, -0.606, 0}, {0.1, 0.023, 0.046, 0.06, -0.605, 0}};
  Doubles image(n * n);
  for (Index i = 0; i < n * n; ++i) {
    const auto [row, column] = std::div(i, n);
    for (const auto& [value, a, b, x, y, degrees] : ellipses) {
      const auto p = std::complex(2.0 * column / (n - 1) - 1 - x, 1 - 2.0 * row / (n - 1) - y) *
                     std::polar(1.0, -degrees * pi / 180);
      if (std::hypot(p.real() / a, p.imag() / b) <= 1) image[i] += value;
    }
  }
  return image;
}

/// Two overlapping boxes on a background. With 2 `parts`, their values are complex.
Doubles boxes(Shape shape, Index parts = 1) {
  Doubles values;
  for (Index i = 0; i < shape.size(); ++i) {
    const auto [z, rest] = std::div(i, shape.frame_size());
    const auto [y, x] = std::div(rest, shape.x);
    const double first = 3 * x >= shape.x && 3 * y < 2 * shape.y && 2 * z < shape.z ? 1 : 0;
    const double second = 3 * x < 2 * shape.x && 2 * (y + 1) > shape.y && 3 * (z + 1) > shape.z ? 1 : 0;
    values.push_back(0.1 + first + 0.5 * second);
    if (parts == 2) values.push_back(0.7 * second - 0.4 * first);
  }
  return values;
}

/// Every third row left out of a cosine or Fourier transform, times 3, which is then its norm.
HostMatrix partial_transform(Index n, bool is_complex) {
  const Index rows = 2 * n / 3;
  const auto frequency = [](Index i) { return i + (i + 1) / 2; };
  if (is_complex)
    return HostMatrix::complex(rows, n, [&](Index i, Index j) {
      return std::polar(3 / std::sqrt(n), 2 * pi * frequency(i) * j / n);
    });
  HostMatrix matrix{rows, n, {}};
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < n; ++j)
      matrix.entries.push_back(3 * std::sqrt((i > 0 ? 2.0 : 1.0) / n) *
                               std::cos(pi * frequency(i) * (j + 0.5) / n));
  }
  return matrix;
}

/// Minimises `TV(x) + weight/2 |A x - b|^2` for `A` of norm 3, by Condat's primal-dual method.
Doubles minimiser(const HostMatrix& a, const Doubles& b, Shape shape, double weight,
                  const Tval3Options& options) {
  const Index parts = a.is_complex ? 2 : 1;
  const std::array<Index, 3> lengths{shape.x, shape.y, shape.z};
  const std::array<Index, 3> strides{parts, parts * shape.x, parts * shape.frame_size()};
  const auto next = [&](Index i, Index axis) {
    if (i / strides[axis] % lengths[axis] + 1 < lengths[axis]) return i + strides[axis];
    return options.periodic ? i - (lengths[axis] - 1) * strides[axis] : i;
  };
  const double dual_step = weight;
  const double step = 1 / (9 * weight + 12 * dual_step);
  Doubles x(a.columns);
  std::vector<std::array<double, 3>> dual(a.columns);
  for (int k = 0; k < 3000; ++k) {
    Doubles residual = a.times(x);
    for (Index i = 0; i < a.rows; ++i) residual[i] = weight * (residual[i] - b[i]);
    Doubles slope = a.transpose_times(residual);
    for (Index i = 0; i < 3 * a.columns; ++i) {
      slope[next(i / 3, i % 3)] += dual[i / 3][i % 3];
      slope[i / 3] -= dual[i / 3][i % 3];
    }
    Doubles ahead = x;
    for (Index i = 0; i < a.columns; ++i) {
      x[i] = std::max(x[i] - step * slope[i], options.nonneg ? 0.0 : -HUGE_VAL);
      if (i % parts == 1 && (options.real_result || options.nonneg)) x[i] = 0;
      ahead[i] = 2 * x[i] - ahead[i];
    }
    for (Index voxel = 0; voxel < a.columns; voxel += parts) {
      std::array<double, 3> squares{};
      for (Index i = 3 * voxel; i < 3 * (voxel + parts); ++i)
        squares[i % 3] +=
            std::pow(dual[i / 3][i % 3] += dual_step * (ahead[next(i / 3, i % 3)] - ahead[i / 3]), 2);
      if (options.tv_norm == TvNorm::isotropic) squares.fill(squares[0] + squares[1] + squares[2]);
      for (Index i = 3 * voxel; i < 3 * (voxel + parts); ++i)
        dual[i / 3][i % 3] /= std::sqrt(std::max(1.0, squares[i % 3]));
    }
  }
  return x;
}

TEST_P(Tval3, RecoversTheReferenceCase) {
  const HostMatrix matrix = HostMatrix::random(1229, 4096, 1);
  const HostOperator<float> a(device, matrix, {1, 64, 64});
  const Doubles truth = shepp_logan(64);
  const Vector<float> x = a.zeros();
  const Summary summary =
      tval3(a, a.data(matrix.times(truth)), x,
            {.tolerance = 1e-3, .tv_norm = TvNorm::anisotropic, .nonneg = true, .periodic = true},
            Monitor::silent(), a.volume(truth));
  RecordProperty("error", fmt::format("{:.5f} in {} steps", summary.errors.back(), summary.errors.size()));
  EXPECT_LT(relative_error(values_of(x), truth), 0.005);
  EXPECT_LT(summary.residuals.size(), 200U);
  EXPECT_EQ(summary.errors.size(), summary.residuals.size());
  EXPECT_NEAR(summary.errors.back(), relative_error(values_of(x), truth), 1e-6);
}

TEST_P(Tval3, RecoversRealAndComplexBoxesInOneToThreeDimensions) {
  for_each_type([&]<class T>(T) {
    for (const Shape shape : {Shape{1, 1, 150}, {150, 1, 1}, {1, 15, 17}, {5, 7, 9}}) {
      for (const Index parts : {1, 2}) {
        const Index rows = shape.size() / 2;
        const HostMatrix matrix = parts == 2 ? HostMatrix::random_complex(rows, shape.size(), 1)
                                             : HostMatrix::random(rows, shape.size(), 1);
        const HostOperator<T> a(device, matrix, {shape.z, shape.y, parts * shape.x});
        const Vector<T> x = a.zeros();
        tval3(a, a.data(matrix.times(boxes(shape, parts))), x, {.rounds = 50, .inner_tolerance = 1e-4});
        EXPECT_LT(relative_error(values_of(x), boxes(shape, parts)), 0.005) << to_string(a.domain());
      }
    }
  });
}

TEST_P(Tval3, L2ReachesTheIndependentMinimumFromAnyStart) {
  const Shape shape{3, 4, 5};
  for (const Index parts : {1, 2}) {
    const HostMatrix matrix = partial_transform(60, parts == 2);
    const HostOperator<double> a(device, matrix, {3, 4, 5 * parts});
    Doubles scene = boxes(shape, parts);
    std::ranges::transform(scene, noise(60 * parts, 1, -0.9F, 0.3F), scene.begin(), std::plus());
    const Doubles b = matrix.times(scene);
    double range = 0;
    for (Index part = 0; part < parts; ++part) {
      Doubles values;
      for (Index i = part; i < matrix.rows; i += parts) values.push_back(b[i]);
      range = std::hypot(range, std::ranges::max(values) - std::ranges::min(values));
    }
    for (Tval3Options options : std::vector<Tval3Options>{{},
                                                          {.tv_norm = TvNorm::anisotropic, .periodic = true},
                                                          {.nonneg = true, .mu0 = 2, .beta0 = 4},
                                                          {.real_result = true, .periodic = true}}) {
      options.model = Tval3Model::l2;
      options.mu = 40;
      options.rounds = 200;
      options.inner_tolerance = 1e-6;
      options.iterations = 3000;
      const Doubles expected = minimiser(matrix, b, shape, options.mu / (3 * range), options);
      for (const Vector<double>& x : {a.zeros(), a.volume(scene)}) {
        tval3(a, a.data(b), x, options);
        EXPECT_LT(relative_error(values_of(x), expected), 2e-4)
            << parts << options.nonneg << options.periodic;
      }
    }
  }
}

TEST_P(Tval3, EqualityFitsNoiseThatL2Leaves) {
  const HostMatrix matrix = partial_transform(60, false);
  const HostOperator<double> a(device, matrix, {3, 4, 5});
  const Vector<double> b = a.data(doubles(noise(40, 1)));
  const Summary equality = tval3(a, b, a.zeros(), {.rounds = 200, .tolerance = 1e-4, .mu = 40, .mu0 = 5});
  EXPECT_EQ(equality.stop_reason, StopReason::converged);
  EXPECT_LE(equality.residuals.back(), 1e-4);
  EXPECT_GT(tval3(a, b, a.zeros(), {.rounds = 200, .model = Tval3Model::l2, .mu = 40}).residuals.back(),
            0.05);
}

TEST_P(Tval3, AStepTakesOneProductEachWay) {
  const HostMatrix matrix = HostMatrix::random(100, 255, 1);
  const auto overhead = [&](Index steps) {
    const HostOperator<float> a(device, matrix, {1, 15, 17});
    const Summary summary = tval3(a, a.data(matrix.times(boxes(a.domain()))), a.zeros(),
                                  {.iterations = steps, .rounds = 99, .nonneg = true});
    EXPECT_EQ(std::ssize(summary.residuals), steps);
    return std::pair(a.products - steps, a.adjoints - steps);
  };
  EXPECT_EQ(overhead(1), overhead(70));
}

TEST_P(Tval3, StartsFromTheCallersVolume) {
  const HostMatrix matrix = HostMatrix::random(100, 255, 1);
  const HostOperator<float> a(device, matrix, {1, 15, 17});
  const Doubles truth = boxes(a.domain());
  const Vector<float> x = a.volume(truth);
  tval3(a, a.data(matrix.times(truth)), x, {.iterations = 1});
  EXPECT_LT(relative_error(values_of(x), truth), 0.05);
}

TEST_P(Tval3, ZeroAndFbpLeadToOneMinimiser) {
  const SparseScan scan{33, 12, 5000, 3};
  const Projector a(device, scan.geometry());
  const Array<float> b = scan.data(device);
  const Array<float> from_fbp = fbp(b, scan.geometry());
  const Vector<float> from_zero = filled(device, a.domain(), 0);
  const Solver solve = tval3_with({.rounds = 60, .inner_tolerance = 1e-4, .model = Tval3Model::l2});
  solve(a, b, from_fbp, Monitor::silent());
  solve(a, b, from_zero, Monitor::silent());
  EXPECT_LT(relative_error(to_host(from_fbp), to_host(from_zero.block())), 0.003);
}

TEST_P(Tval3, ReportsAgreeWithARecomputedResidual) {
  const HostMatrix matrix = HostMatrix::graded_diagonal(60);
  const HostOperator<double> a(device, matrix, {1, 1, 60});
  for (const Doubles& b : {Doubles(60, 1), matrix.times(boxes(a.domain()))}) {
    const Vector<double> x = a.zeros();
    const Summary summary = tval3(a, a.data(b), x, {.rounds = 50, .tolerance = 0.01});
    const double residual = relative_error(matrix.times(values_of(x)), b);
    EXPECT_NEAR(summary.residuals.back(), residual, 1e-12);
    EXPECT_EQ(summary.stop_reason, residual <= 0.01 ? StopReason::converged : StopReason::iteration_limit);
  }
}

TEST_P(Tval3, DefaultsBeatFbpOnFewViews) {
  EXPECT_LT(SparseScan().error_over_fbp(device, tval3_with({.model = Tval3Model::l2})), 0.4);
}

TEST_P(Tval3, SlowDefaultsBeatFbpOnOtherScans) {
  for (const SparseScan& scan : other_sparse_scans)
    EXPECT_LT(scan.error_over_fbp(device, tval3_with({.model = Tval3Model::l2})), 0.4) << scan.columns;
}

TEST_P(Tval3, AFailingOperatorLeavesAFiniteVolume) {
  HostOperator<float> a(device, partial_transform(60, false), {3, 4, 5});
  a.sound_products = 12;
  const Vector<float> x = a.zeros();
  EXPECT_EQ(tval3(a, a.data(doubles(noise(40, 1))), x).stop_reason, StopReason::diverged);
  EXPECT_EQ(count_not_finite(x), 0);
  EXPECT_GT(norm(x), 0);
}

TEST_P(Tval3, DegenerateScansEnd) { expect_degenerate_scans_to_end(device, tval3_with({})); }

TEST_P(Tval3, NoResultDependsOnTheUnitOfLength) { expect_no_unit(device, tval3_with({.iterations = 6})); }

TEST_P(Tval3, SpillsAndResumes) {
  // Rounds of two steps put the break inside the second round.
  expect_spilling_and_resuming(
      device, tval3_with({.iterations = 6, .inner_tolerance = 1, .periodic = true, .mu0 = 64}));
  expect_spilling_and_resuming(device,
                               tval3_with({.iterations = 5, .model = Tval3Model::l2, .nonneg = true}));
}

TEST_P(Tval3, RefusesBadInputByName) {
  const HostOperator<float> a(device, HostMatrix::random(3, 2, 1), {1, 1, 2});
  const Vector<float> b = a.data({1, 2, 3});
  EXPECT_ERROR(tval3(a, a.data({1, NAN, 1}), a.zeros()), InputError, "1 values of the data");
  EXPECT_ERROR(tval3(a, b, a.zeros(), {.mu = 0}), InputError, "--mu");
  EXPECT_ERROR(tval3(a, b, a.zeros(), {.beta0 = 64}), InputError, "--beta0: 64 is above --beta, 32");
  EXPECT_ERROR(tval3(a, b, a.zeros(), {}, Monitor::silent(), b), InputError, "the true volume");
}

}  // namespace
}  // namespace tomolith
