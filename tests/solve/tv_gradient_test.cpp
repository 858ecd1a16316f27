#include "tomolith/solve/tv_gradient.hpp"

#include "support/host_operator.hpp"

namespace tomolith {
namespace {

using namespace test;

DEVICE_SUITE(TvGradient);

template <class T>
Doubles gradient_of(const Device& device, const Doubles& x, Shape shape, double smoothing) {
  const Vector<T> gradient = filled(Vector<T>(device, shape), NAN);
  const double length = tv_gradient(vector_of<T>(device, x, shape), gradient, smoothing);
  EXPECT_NEAR(length, norm(gradient), 1e-12 * length);
  return values_of(gradient);
}

double variation(const Doubles& x, Shape shape, double smoothing) {
  double total = 0;
  for (Index i = 0; i < shape.size(); ++i) {
    const double dx = i % shape.x > 0 ? x[i] - x[i - 1] : 0;
    const double dy = i % shape.frame_size() >= shape.x ? x[i] - x[i - shape.x] : 0;
    const double dz = i >= shape.frame_size() ? x[i] - x[i - shape.frame_size()] : 0;
    total += std::hypot(smoothing, std::hypot(dx, dy, dz));
  }
  return total;
}

TEST_P(TvGradient, OfALoneOneAndOfAConstant) {
  Doubles x(35);
  x[17] = 1;
  Doubles expected(35);
  expected[17] = 2 + std::sqrt(2);
  expected[16] = expected[10] = -1 / std::sqrt(2);
  expected[18] = expected[24] = -1;
  for_each_type([&]<class T>(T) {
    for (const double smoothing : {0.0, 1e-4}) {
      EXPECT_THAT(gradient_of<T>(device, x, {1, 5, 7}, smoothing),
                  ::testing::Pointwise(::testing::DoubleNear(1e-6), expected));
      EXPECT_THAT(gradient_of<T>(device, Doubles(105, 3), {3, 5, 7}, smoothing), ::testing::Each(0));
    }
  });
}

TEST_P(TvGradient, MatchesFiniteDifferences) {
  for (const Shape shape : {Shape{3, 5, 19}, {1, 7, 5}, {5, 1, 2}, {4, 3, 1}, {1, 1, 1027}}) {
    Doubles x = doubles(noise(shape.size(), 1));
    Doubles expected;
    for (double& value : x) {
      const double middle = std::exchange(value, value + 1e-5);
      const double above = variation(x, shape, 0.1);
      value = middle - 1e-5;
      expected.push_back((above - variation(x, shape, 0.1)) / 2e-5);
      value = middle;
    }
    for_each_type([&]<class T>(T) {
      EXPECT_LT(relative_error(gradient_of<T>(device, x, shape, 0.1), expected), 1e-6) << to_string(shape);
    });
  }
}

TEST_P(TvGradient, RefusesBadInputByName) {
  const Vector<float> x = filled(device, {1, 2, 3}, 0);
  EXPECT_ERROR(tv_gradient(x, x.like({1, 3, 2}), 0), InputError, "1 x 3 x 2");
  EXPECT_ERROR(tv_gradient(x, x.like(), -1), InputError, "smoothing");
}

}  // namespace
}  // namespace tomolith
