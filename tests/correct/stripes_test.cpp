#include "tomolith/correct/stripes.hpp"

#include <algorithm>
#include <cmath>

#include "support/devices.hpp"

namespace tomolith {
namespace {

DEVICE_SUITE(StripeRemoval);

/// The shuffled views take every column from 0 to 1, above a slope.
std::vector<float> ramps(Shape shape) {
  std::vector<float> values(shape.size());
  for (Index i = 0; i < shape.size(); ++i) {
    const Index view = i / shape.frame_size();
    values[i] = static_cast<float>(view * 11 % shape.z) / static_cast<float>(shape.z) +
                1e-4F * static_cast<float>(i % shape.frame_size());
  }
  return values;
}

// Only the right means of the sorted bands undo an error that grows with the value.
TEST_P(StripeRemoval, WorkGroupsSortColumnsOfAnyLength) {
  for (const Shape shape : {Shape{61, 2, 19}, Shape{263, 1, 17}}) {
    const std::vector<float> clean = ramps(shape);
    std::vector<float> striped = clean;
    for (Index i = 9; i < shape.size(); i += shape.x) striped[i] += 0.1F + 0.1F * clean[i];
    const Array<float> values = to_device(device, striped, shape);
    remove_stripes(values, {Rings::full, 21, 3});
    const std::vector<float> result = to_host(values);
    for (Index i = 0; i < shape.size(); ++i) {
      // Beyond the outer bands' means the offset is constant.
      const bool is_outer = std::abs(clean[i] - 0.5) > 0.42;
      ASSERT_NEAR(result[i], clean[i], is_outer ? 0.008 : 5e-4) << i;
    }
  }
}

TEST_P(StripeRemoval, FlatSinogramsOfAnySizeStay) {
  for (const Shape shape :
       {Shape{1, 1, 1}, Shape{1, 2, 8}, Shape{2, 1, 9}, Shape{7, 3, 65}, Shape{1025, 1, 8}}) {
    for (const Rings mode : {Rings::fast, Rings::full}) {
      for (const float level : {0.0F, 3e-20F, -7e12F, 3e38F}) {
        const Array<float> values = to_device(device, std::vector(shape.size(), level), shape);
        remove_stripes(values, {mode, 301, -4});
        for (const float value : to_host(values)) ASSERT_NEAR(value, level, 1e-5 * std::abs(level));
      }
    }
  }
}

}  // namespace
}  // namespace tomolith
