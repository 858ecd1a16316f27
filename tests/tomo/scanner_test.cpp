#include <random>

#include "support/scenes.hpp"
#include "tomolith/tomo/geometry.hpp"
#include "tomolith/tomo/geometry_reach.hpp"

namespace tomolith {
namespace {

using namespace test;

class RandomScanner : public ::testing::TestWithParam<unsigned> {
 protected:
  double uniform(double reach) { return std::uniform_real_distribution(-reach, reach)(random_); }

  Geometry scanner() {
    tomolith::Setup setup{.center_row = 20 + uniform(5),
                          .pixel_height = 0.6,
                          .detector_roll = uniform(0.1),
                          .detector_pitch = uniform(0.1),
                          .detector_yaw = uniform(0.1)};
    if (GetParam() % 2 == 0) setup.source_axis_distance = 60, setup.source_detector_distance = 150;
    if (GetParam() % 3 == 1) setup.lamino_angle = uniform(0.6);
    if (GetParam() % 3 == 2) setup.helical_pitch = 20 + uniform(5);
    return Geometry::orbit(even_angles(23, 11.1), {41, 51, 0.5, 25 + uniform(4)}, setup);
  }

  std::mt19937 random_{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Seeds, RandomScanner, ::testing::Range(0U, 12U));

void expect_place(PixelPlace place, double column, double row) {
  EXPECT_NEAR(place.column, column, 1e-9);
  EXPECT_NEAR(place.row, row, 1e-9);
}

TEST_P(RandomScanner, APointKeepsItsPlace) {
  const Geometry geometry = scanner();
  const Vec3 point{uniform(4), uniform(4), uniform(3)};
  const Pose& pose = geometry.views()[7];
  const auto [column, row] = pose.place_of(point);
  EXPECT_LT(length(cross(pose.point_at({column, row}) - point, normalized(pose.ray_through(point)))), 1e-9);
  expect_place(geometry.crop({3, 40}, {5, 50}).bin(2, 3).views()[7].place_of(point), (column - 6) / 3,
               (row - 3.5) / 2);
  expect_place(geometry.shift_content(std::vector(23, 0.4), std::vector(23, -2.0)).views()[7].place_of(point),
               column + 0.4, row - 2);
  const Vec3 side{std::cos(pose.angle()), -std::sin(pose.angle()), 0};
  expect_place(geometry.flip_columns().views()[7].place_of(point - 2 * dot(point, side) * side), column, row);
}

TEST_P(RandomScanner, APartReachesAllThatItsVoxelsFallNear) {
  const Geometry geometry = scanner();
  const Index slice = static_cast<Index>(20 + uniform(15));
  const Grid part = geometry.volume().part({slice, slice + 2}, {20, 30}, {15, 35});
  const Range rows = geometry.rows_reached(part);
  const std::vector<Index> views = geometry.views_reached(part);
  EXPECT_TRUE(rows.size() < 41 || views.size() < 23);
  const std::array<Vec3, 8> corners = part.corners(2);
  for (Index view = 0; view < 23; ++view) {
    for (int trial = 0; trial < 50; ++trial) {
      const Vec3 half = 0.5 * (corners[7] - corners[0]);
      const PixelPlace place = geometry.views()[view].place_of(
          part.middle() + Vec3{uniform(half.x), uniform(half.y), uniform(half.z)});
      const Index row = std::llround(place.row + uniform(1.5));
      if (row < 0 || row > 40 || place.column < 0 || place.column > 50) continue;
      ASSERT_TRUE(rows.contains(row) && std::ranges::binary_search(views, view));
    }
  }
}

TEST(Cone, HasTheDocumentedSourceVoxelsAndField) {
  const Geometry cone = Geometry::cone(std::vector{0.3}, {35, 101, 0.5, 52}, 120, 300);
  EXPECT_LT(length(*cone.views()[0].source - 120 * Vec3{std::sin(0.3), std::cos(0.3), 0}), 1e-12);
  EXPECT_EQ(cone.volume().shape, (Shape{35, 101, 101}));
  EXPECT_LT(length(cone.volume().voxel - Vec3{0.2, 0.2, 0.2}) + length(cone.volume().middle()), 1e-12);
  EXPECT_NEAR(cone.field_radius(), 120 * std::sin(std::atan(52.5 * 0.5 / 300)), 1e-12);
  EXPECT_NEAR(heights_crossed(cone, 10)[1], 17 * 0.5 * 130 / 300, 1e-4);
  EXPECT_FALSE(cone.is_level_parallel());
}

TEST(Cone, APartThatNoRayMeetsCanBeMadeButIsNoScan) {
  const Geometry cone = Geometry::cone(even_angles(8, 2 * pi), {35, 101, 0.5}, 120, 300);
  const Geometry part = cone.crop({0, 4}, {}).with_volume(cone.volume().part({30, 35}, {0, 101}, {0, 101}));
  EXPECT_EQ(part.rows_reached(part.volume()).size(), 0);
  EXPECT_ERROR(part.check(), InputError, "no ray reaches the detector of 4 x 101");
}

}  // namespace
}  // namespace tomolith
