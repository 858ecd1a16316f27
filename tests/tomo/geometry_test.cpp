#include "tomolith/tomo/geometry.hpp"

#include <numeric>

#include "support/scenes.hpp"
#include "tomolith/tomo/footprint.hpp"
#include "tomolith/tomo/tuned/tensor_tiling.hpp"

namespace tomolith {
namespace {

using namespace test;
using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::ElementsAre;

constexpr double degree = pi / 180;

TEST(Geometry, APointFallsWhereTheConventionSays) {
  const Geometry geometry = Geometry::parallel(std::vector{0.3}, {4, 100, 0.5, 47.25});
  const Vec3 point{3, 7, 0};
  const double offset = (3 * std::cos(0.3) - 7 * std::sin(0.3)) / 0.5;
  EXPECT_NEAR(geometry.views()[0].column_of(point), 47.25 + offset, 1e-12);
  EXPECT_NEAR(geometry.flip_columns().views()[0].column_of(point), 47.25 - offset, 1e-12);
  EXPECT_NEAR(geometry.crop({}, {10, 90}).bin(2, 3).views()[0].column_of(point),
              (47.25 + offset - 10 - 1) / 3, 1e-12);
  EXPECT_NEAR(geometry.angles()[0], 0.3, 1e-15);
}

TEST(Geometry, RefusesBadValuesByName) {
  EXPECT_ERROR(Geometry::parallel(std::vector<double>{0, NAN}, {1, 9}), InputError, "view 1 is nan");
  EXPECT_ERROR(Geometry::parallel(even_angles(721, 180), {1, 9}), InputError, "looks like degrees");
  EXPECT_ERROR(Geometry::parallel(even_angles(61, 122), {1, 9}), InputError, "from 0 to 120");
  EXPECT_ERROR(Geometry::parallel({}, {1, 9}), InputError, "views, not 0");
  EXPECT_ERROR(Geometry::parallel(std::vector{0.0}, {1, 9, -1}), InputError, "pixel size");
  EXPECT_ERROR(Geometry::parallel(std::vector{0.0}, {1, 1 << 20}), InputError, "131072 columns");
}

TEST(Angles, ViewsAreWeightedByTheirInterval) {
  EXPECT_THAT(angle_weights(std::vector{2.0, 0.0, 0.5, 1.5}, 3),
              ElementsAre(DoubleNear(0.75, 1e-12), DoubleNear(0.75, 1e-12), DoubleNear(0.75, 1e-12),
                          DoubleNear(0.75, 1e-12)));
  EXPECT_THAT(angle_weights(std::vector{0.0, 1.0, 1.5}, 3),
              ElementsAre(DoubleNear(1.25, 1e-12), DoubleNear(0.75, 1e-12), DoubleNear(1, 1e-12)));
  EXPECT_THAT(angle_weights(std::vector{0.4}, pi), ElementsAre(DoubleNear(pi, 1e-12)));
}

TEST(Angles, DuplicatesShareAndGapsAreCapped) {
  const std::vector<double> weights = angle_weights(even_angles(361, 361 * degree), pi);
  for (Index view = 0; view <= 360; ++view)
    EXPECT_NEAR(weights[view], degree / (view % 180 == 0 ? 3 : 2), 1e-12);
  EXPECT_THAT(angle_weights(even_angles(136, 136 * degree), pi), Each(DoubleNear(degree, 1e-12)));
  std::vector<double> two_wedges = even_angles(45, 45 * degree);
  for (int k = 90; k < 135; ++k) two_wedges.push_back(k * degree);
  EXPECT_THAT(angle_weights(two_wedges, pi), Each(DoubleNear(degree, 1e-12)));
}

TEST(Angles, RandomAnglesKeepTheirWholeArc) {
  double total = 0;
  for (unsigned seed = 0; seed < 50; ++seed) {
    const std::vector<float> angles = noise(300, seed, 0, static_cast<float>(pi));
    const std::vector<double> weights = angle_weights(std::vector<double>(angles.begin(), angles.end()), pi);
    total += std::accumulate(weights.begin(), weights.end(), 0.0) / 50;
  }
  EXPECT_NEAR(total / pi, 1, 0.005);
}

TEST(Angles, ArcsAreMeasured) {
  EXPECT_NEAR(covered_arc(even_angles(180, pi)), pi, 1e-12);
  EXPECT_NEAR(covered_arc(even_angles(24, -pi)), pi, 1e-12);
  EXPECT_NEAR(covered_arc(even_angles(100, 4 * pi)), 2 * pi, 1e-9);
  EXPECT_EQ(covered_arc(std::vector{1.0, 1.0}), 0);
  EXPECT_TRUE(is_full_turn(even_angles(361, 361 * degree)));
  EXPECT_FALSE(is_full_turn(even_angles(340, 340 * degree)));
  EXPECT_FALSE(is_full_turn(even_angles(3, pi)));
}

TEST(TensorTiling, EveryWindowFitsItsStage) {
  for (const auto& [views, voxel] : {std::pair{700, 1.0}, {30, 1.0}, {200, 0.25}, {200, 4.0}}) {
    const auto side = static_cast<Index>(500 / voxel);
    const Geometry geometry = Geometry::parallel(even_angles(views, 2 * pi), {100, 500})
                                  .with_volume(Grid::centered({100, side, side}, {voxel, voxel, 1}));
    for (const GatherPlan& plan : plan_projection(geometry)) {
      const auto tiled = tensor::tile(plan, 101'376);
      ASSERT_TRUE(tiled);
      const tensor::Tiling& tiling = tiled->tiling;
      EXPECT_LE(tiling.shared_bytes(), 101'376);
      EXPECT_EQ(std::ranges::count_if(tiled->plan.footprints, [](const auto& f) { return f.view >= 0; }),
                plan.gather.rows);
      for (const float place : noise(300, 1, 0, 1)) {
        const int row =
            static_cast<int>(place * tiled->plan.gather.rows) / tiling.block_rows() * tiling.block_rows();
        const int column =
            static_cast<int>(place * 7919) % 500 / tiling.block_columns() * tiling.block_columns();
        std::vector<int> ends;
        for (int k = 0; k < 2 * tiling.block_rows(); ++k) {
          const auto span = dialect::span_at(tiled->plan.footprints[row + k / 2],
                                             static_cast<int>(place * 104'729) % plan.gather.terms,
                                             column + k % 2 * (tiling.block_columns() - 1));
          for (const float reach : {1 - span.reach, span.reach})
            ends.push_back(std::clamp(span.base + static_cast<int>(std::floor(span.fraction + reach)), 0,
                                      plan.gather.samples + 15));
        }
        ASSERT_LT(std::ranges::max(ends) - std::ranges::min(ends) / 8 * 8, tiling.pitch);
      }
    }
  }
}

}  // namespace
}  // namespace tomolith
