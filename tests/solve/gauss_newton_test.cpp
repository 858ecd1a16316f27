#include "tomolith/solve/gauss_newton.hpp"

#include "support/devices.hpp"
#include "tomolith/linalg/callback_operator.hpp"

namespace tomolith {
namespace {

DEVICE_SUITE(GaussNewton);

using Numbers = std::vector<double>;
using Function = std::function<Numbers(const Numbers&)>;

/// Any function on the host, with a Jacobian from central differences.
class HostProblem : public LeastSquares<double> {
 public:
  HostProblem(const Device& device, Index unknowns, Index residuals, Function function)
      : function_(std::move(function)),
        jacobian_(
            device, {1, 1, unknowns}, {1, 1, residuals},
            [this](const View<const double>& in, const View<double>& out) { multiply(in, out, false); },
            [this](const View<const double>& in, const View<double>& out) { multiply(in, out, true); }) {}

  Shape residual_shape() const override { return jacobian_.range(); }
  void residuals(const Vector<const double>& x, const Vector<double>& r) override {
    upload(function_(to_host(x.block())).data(), r.block());
  }
  const BasicOperator<double>& jacobian(const Vector<const double>& x) override {
    columns.clear();
    for (Index j = 0; j < x.shape().x; ++j) {
      const auto at = [&](double step) {
        Numbers moved = to_host(x.block());
        moved[j] += step;
        return function_(moved);
      };
      Numbers& column = columns.emplace_back(at(1e-6));
      std::ranges::transform(column, at(-1e-6), column.begin(),
                             [](double a, double b) { return (a - b) / 2e-6; });
    }
    return jacobian_;
  }

  std::vector<Numbers> columns;
  Index products = 0;

 private:
  void multiply(const View<const double>& in, const View<double>& out, bool transposed) {
    products += transposed ? 0 : 1;
    const Numbers values = to_host(in);
    Numbers result(out.size());
    for (Index i = 0; i < out.size(); ++i) {
      for (Index j = 0; j < in.size(); ++j)
        result[i] += (transposed ? columns[i][j] : columns[j][i]) * values[j];
    }
    upload(result.data(), out);
  }

  Function function_;
  CallbackOperator<double> jacobian_;
};

Numbers rosenbrock(const Numbers& x) { return {10 * (x[1] - x[0] * x[0]), 1 - x[0]}; }

TEST_P(GaussNewton, DescendsRosenbrocksValleyWhereFullStepsOvershoot) {
  HostProblem problem(device, 2, 2, rosenbrock);
  const Array<double> x = to_device(device, Numbers{-1.2, 1});
  const Summary summary = gauss_newton(problem, x);
  EXPECT_EQ(summary.stop_reason, StopReason::converged);
  EXPECT_LT(test::relative_error(to_host(x), Numbers{1, 1}), 1e-8);
  EXPECT_NEAR(summary.data_norm, std::sqrt(24.2), 1e-12);
  EXPECT_LT(summary.residuals.front(), 1);
  EXPECT_TRUE(std::ranges::is_sorted(summary.residuals, std::greater()));
}

TEST_P(GaussNewton, StepsBackFromWhereTheResidualIsUndefined) {
  // The least squares of log x against 0 and 2 are at x = e, and the first full step from 100 is negative.
  HostProblem problem(device, 1, 2,
                      [](const Numbers& x) { return Numbers{std::log(x[0]), std::log(x[0]) - 2}; });
  const Array<double> x = to_device(device, Numbers{100});
  gauss_newton(problem, x, {.tolerance = 1e-12});
  EXPECT_NEAR(to_host(x)[0], std::exp(1), 1e-6);
}

TEST_P(GaussNewton, KeepsToBothCountsAndUsesThePreconditioner) {
  const Function scaled = [](const Numbers& x) {
    return Numbers{x[0] - 1, 3 * x[1] - 6, 9 * x[2] - 27, 27 * x[3] - 108};
  };
  HostProblem plain(device, 4, 4, scaled);
  const Summary summary = gauss_newton(plain, to_device(device, Numbers(4)), {3, 2});
  EXPECT_EQ(summary.stop_reason, StopReason::iteration_limit);
  EXPECT_EQ(summary.residuals.size(), 3);
  EXPECT_EQ(plain.products, 6);

  struct Jacobi : HostProblem {
    using HostProblem::HostProblem;
    void precondition(const Vector<const double>& in, const Vector<double>& out) override {
      Numbers values = to_host(in.block());
      for (std::size_t j = 0; j < values.size(); ++j) values[j] /= columns[j][j] * columns[j][j];
      upload(values.data(), out.block());
    }
  } exact(device, 4, 4, scaled);
  const Array<double> x = to_device(device, Numbers(4));
  gauss_newton(exact, x, {1, 1});
  EXPECT_LT(test::relative_error(to_host(x), Numbers{1, 2, 3, 4}), 1e-7);
}

TEST_P(GaussNewton, StaysAtASolutionAndRefusesBadInput) {
  HostProblem problem(device, 2, 2, rosenbrock);
  const Array<double> x = to_device(device, Numbers{1, 1});
  EXPECT_EQ(gauss_newton(problem, x).residuals, Numbers{0});
  EXPECT_EQ(to_host(x), (Numbers{1, 1}));
  EXPECT_ERROR(gauss_newton(problem, x, {.cg_iterations = 0}), InputError, "at least 1");
  EXPECT_ERROR(gauss_newton(problem, to_device(device, Numbers{NAN, 1})), InputError, "the start");
}

}  // namespace
}  // namespace tomolith
