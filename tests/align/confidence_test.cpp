#include <array>

#include "align/scene.hpp"
#include "support/support.hpp"

namespace tomolith::test {
namespace {

constexpr std::array arcs{180.0, 250.0, 360.0};

TEST(Confidence, IsZeroForBlankData) {
  for (const double arc : arcs) {
    for (const double level : std::array<double, 4>{0, 1e-30, 3, NAN}) {
      Scene scene({}, even_angles(90, arc), 2, 100, 0);
      const Center found =
          scene.change([&](double, Index view, Index, Index) { return level * view; }).search();
      EXPECT_EQ(found.column, 49.5);
      EXPECT_EQ(found.confidence, 0);
    }
  }
}

TEST(Confidence, IsLowForASmoothBackground) {
  for (const double arc : arcs) {
    Scene scene({}, even_angles(90, arc), 2, 200, 0);
    scene.change([](double, Index, Index, Index u) { return 1 + 0.013 * u; });
    EXPECT_LT(scene.search().confidence, Center::trusted) << arc;
    scene.change([](double, Index, Index, Index u) { return std::exp(u / 150.0); });
    EXPECT_LT(scene.search().confidence, Center::trusted) << arc;
  }
}

TEST(Confidence, IsLowForNoiseAndStripes) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    const Scene blank({}, even_angles(60, arcs.at(seed % 3)), 1 + seed % 4, 40 + 9 * seed, 0);
    EXPECT_LT(Scene(blank).add_noise(1, seed).search().confidence, Center::trusted) << seed;
    Scene striped = Scene(blank).add_stripes(1, seed);
    EXPECT_LT(striped.search().confidence, Center::trusted) << seed;
    EXPECT_LT(striped.add_noise(0.05, seed).search().confidence, Center::trusted) << seed;
  }
}

TEST(Confidence, IsLowForALoneStripe) {
  for (const double arc : arcs) {
    for (const Index width : {1, 2, 5}) {
      Scene scene({}, even_angles(90, arc), 2, 200, 0);
      scene.change([&](double, Index, Index, Index u) { return u >= 80 && u < 80 + width ? 1 : 0; });
      EXPECT_LT(scene.search().confidence, Center::trusted) << width;
      EXPECT_LT(scene.add_noise(0.01, 1).search().confidence, Center::trusted) << width;
    }
  }
}

TEST(Confidence, IsLowWithTheAxisOutsideTheDetector) {
  std::mt19937 random(1);
  for (const double arc : arcs) {
    for (const double center : {-40.0, -5.0, 133.0, 170.0}) {
      for (const Object& object : {ball(150), inserts(150), grains(160, 40, 20, random)}) {
        const Scene scene(object, even_angles(180, arc), 2, 128, center);
        EXPECT_LT(scene.search().confidence, Center::trusted) << arc << " degrees, axis at " << center;
      }
    }
  }
}

TEST(Confidence, IsLowOrRightForShortArcs) {
  for (const double arc : {10, 60, 120, 135, 160}) {
    const Center found = Scene(inserts(50), even_angles(120, arc), 2, 128, 60.2).search();
    EXPECT_TRUE(found.confidence < Center::trusted || std::abs(found.column - 60.2) < 1)
        << arc << " degrees: " << found.column << " with confidence " << found.confidence;
  }
}

/// Noise runs from slight to overwhelming, so some of these must fail, and say so.
TEST(Confidence, TellsRightFromWrongOnRandomScenes) {
  constexpr int scenes = 100;
  int wrong = 0;
  for (unsigned seed = 0; seed < scenes; ++seed) {
    std::mt19937 random(seed);
    const auto between = [&](double low, double high) {
      return std::uniform_real_distribution(low, high)(random);
    };
    const auto columns = static_cast<Index>(between(100, 260));
    const auto views = static_cast<Index>(between(90, 240));
    const double center = between(0.3, 0.7) * columns;
    const double radius = between(0.2, 0.5) * columns;
    const double arc = seed % 2 == 0 ? between(177, 182) : between(182, 362);
    const double deviation = std::pow(10, between(-2.5, 1));
    Object object = grains(radius, 12, radius / 4, random);
    object.push_back(ball(radius).front());

    Scene scene(object, even_angles(views, arc, between(-180, 180)), 2, columns, center);
    const Center found = scene.add_noise(deviation, seed).add_stripes(0.2, seed).search();
    if (std::abs(found.column - center) > 1) {
      ++wrong;
      EXPECT_LT(found.confidence, Center::trusted) << seed;
    }
    if (deviation < 0.03) {
      EXPECT_NEAR(found.column, center, 0.25) << seed;
      EXPECT_GT(found.confidence, Center::trusted) << seed;
    }
  }
  EXPECT_GT(wrong, scenes / 20);
}

}  // namespace
}  // namespace tomolith::test
