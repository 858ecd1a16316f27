#include "tomolith/align/center.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <limits>

#include "align/scene.hpp"
#include "support/support.hpp"

namespace tomolith::test {
namespace {

constexpr double clean = 0.1;
constexpr double noisy = 0.25;

::testing::AssertionResult finds(const Scene& scene, double center, double tolerance) {
  const Center found = scene.search();
  const bool right = std::abs(found.column - center) <= tolerance && found.confidence > Center::trusted &&
                     found.confidence <= 1;
  return ::testing::AssertionResult(right)
         << "found " << found.column << " for " << center << " with confidence " << found.confidence;
}

/// Half a turn, an arc between, and a full turn.
const std::vector<double> arcs{180, 250, 360};

TEST(Center, EvenArcsOfAnyLength) {
  struct Arc {
    Index views;
    double degrees;
  };
  for (const auto [views, degrees] :
       {Arc{171, 171}, Arc{176, 176}, Arc{180, 180}, Arc{181, 181}, Arc{183, 183}, Arc{150, 200},
        Arc{200, 300}, Arc{360, 360}, Arc{361, 361}, Arc{181, 360}}) {
    for (const double center : {60.0, 63.5, 66.27}) {
      EXPECT_TRUE(finds({inserts(50), even_angles(views, degrees, -37), 3, 128, center}, center, clean))
          << views << " views over " << degrees;
    }
  }
}

TEST(Center, OneOffAxisBallIsNotFollowedAcrossTheGap) {
  // Its first and last views match perfectly about a column that is 4.4 off.
  EXPECT_TRUE(finds({{{10, 50, 0, 20, 0.02}}, even_angles(171, 171), 1, 200, 97.4}, 97.4, clean));
}

TEST(Center, AnglesInAnyOrder) {
  for (const double arc : arcs) {
    EXPECT_TRUE(finds({inserts(50), even_angles(150, -arc, 90), 3, 131, 61.8}, 61.8, clean)) << arc;
    std::vector<double> golden = even_angles(150, 150 * arc / std::numbers::phi);
    EXPECT_TRUE(finds({inserts(50), golden, 3, 131, 61.8}, 61.8, clean)) << arc;
    for (double& angle : golden) angle = std::fmod(angle, arc * degree);
    EXPECT_TRUE(finds({inserts(50), golden, 3, 131, 61.8}, 61.8, clean)) << arc;
  }
}

TEST(Center, UnevenShuffledAngles) {
  std::vector<double> angles(211);
  for (Index k = 0; k < 211; ++k) angles[k] = std::numbers::pi * std::pow(k / 211.0, 1.3);
  std::ranges::shuffle(angles, std::mt19937(1));
  EXPECT_TRUE(finds({inserts(50), angles, 19, 131, 71.25}, 71.25, clean));
}

TEST(Center, RepeatedAnglesAndMissingViews) {
  EXPECT_TRUE(finds({inserts(50), even_angles(450, 5 * 360), 1, 131, 61.8}, 61.8, clean));
  for (const double arc : arcs) {
    std::vector<double> angles = even_angles(240, arc);
    angles.erase(angles.begin() + 150, angles.begin() + 180);
    EXPECT_TRUE(finds({inserts(50), angles, 1, 131, 61.8}, 61.8, clean)) << arc;
  }
}

TEST(Center, FewNoisyViews) {
  constexpr double photons = 5000;
  for (unsigned seed = 0; seed < 10; ++seed) {
    std::mt19937 random(seed);
    Scene scene(inserts(55), even_angles(24, 180), 5, 129, 64);
    scene.change([&](double value, Index, Index, Index) {
      return -std::log(std::poisson_distribution(photons * std::exp(-value))(random) / photons);
    });
    EXPECT_TRUE(finds(scene, 64, noisy)) << seed;
  }
}

TEST(Center, AxisFarFromTheMiddle) {
  for (const double arc : arcs) {
    for (const double center : {59.3, 139.6}) {
      for (const double radius : {55, 90}) {
        EXPECT_TRUE(finds({inserts(radius), even_angles(180, arc), 3, 200, center}, center, clean)) << arc;
      }
    }
  }
}

TEST(Center, HalfAcquisition) {
  for (const double center : {12.3, 114.7}) {
    for (const auto& angles : {even_angles(360, 360), even_angles(361, 361), even_angles(361, 360)}) {
      Scene scene(inserts(105), angles, 3, 128, center);
      EXPECT_TRUE(finds(scene, center, clean));
      EXPECT_TRUE(finds(scene.add_noise(0.01, 1).add_stripes(0.1, 2), center, noisy));
    }
  }
}

TEST(Center, ObjectWiderThanTheField) {
  std::mt19937 random(3);
  for (const double arc : arcs) {
    EXPECT_TRUE(finds({inserts(120), even_angles(240, arc), 3, 160, 88.4}, 88.4, clean)) << arc;
    EXPECT_TRUE(finds({grains(200, 80, 20, random), even_angles(240, arc), 1, 160, 70.1}, 70.1, clean))
        << arc;
  }
}

TEST(Center, SymmetricObjectOnTheAxis) {
  Object tube = ball(40);
  tube.push_back({0, 0, 0, 35, -tube[0].value});
  for (const Object& object : {ball(40), tube}) {
    for (const double arc : {171, 180, 360}) {
      Scene scene(object, even_angles(171, arc), 3, 128, 70.3);
      EXPECT_TRUE(finds(scene, 70.3, clean)) << arc;
      EXPECT_TRUE(finds(scene.add_noise(0.02, 4), 70.3, noisy)) << arc;
    }
  }
}

TEST(Center, ThinTubeWallsAreNotStripes) {
  Object tube = ball(40);
  tube.push_back({0, 0, 0, 37.5, -tube[0].value});
  for (const double center : {70.0, 70.15, 70.3, 70.45}) {
    EXPECT_TRUE(finds({tube, even_angles(90, 180), 3, 128, center}, center, clean));
  }
}

TEST(Center, RowsWithoutObjectOrBeam) {
  for (const double arc : arcs) {
    Scene scene(inserts(50), even_angles(180, arc), 5, 128, 66.2);
    const std::vector<float> garbage = noise(scene.shape.size(), 5, -20, 20);
    scene.change([&](double value, Index view, Index row, Index u) {
      const std::array<double, 5> rows{0, 7, value, garbage[view * 128 + u], NAN};
      return rows.at(row);
    });
    EXPECT_TRUE(finds(scene, 66.2, clean)) << arc;
  }
}

TEST(Center, StrongStripes) {
  for (const double arc : arcs) {
    for (unsigned seed = 0; seed < 5; ++seed) {
      Scene scene(inserts(80), even_angles(180, arc), 4, 200, 92.6);
      EXPECT_TRUE(finds(scene.add_noise(0.01, seed).add_stripes(0.5, seed), 92.6, noisy)) << arc;
    }
  }
}

TEST(Center, DeadColumnsAndInvalidValues) {
  for (const double arc : arcs) {
    Scene scene(inserts(50), even_angles(180, arc), 2, 128, 66.2);
    scene.change([](double value, Index, Index, Index u) { return u == 40 ? 12 : u == 90 ? NAN : value; });
    scene.values[70] = std::numeric_limits<float>::infinity();
    EXPECT_TRUE(finds(scene, 66.2, clean)) << arc;
  }
}

TEST(Center, TiltedDriftingBackground) {
  for (const double arc : arcs) {
    Scene scene(inserts(50), even_angles(180, arc), 3, 128, 58.7);
    scene.change([](double value, Index view, Index, Index u) {
      return value + 3 + 0.005 * view + 0.002 * u * std::cos(view / 10.0);
    });
    EXPECT_TRUE(finds(scene, 58.7, clean)) << arc;
  }
}

TEST(Center, SignAndUnitDoNotMatter) {
  for (const double arc : arcs) {
    const Scene scene = Scene(inserts(50), even_angles(120, arc), 2, 128, 58.7).add_noise(0.02, 6);
    const Center expected = scene.search();
    for (const double factor : {-1.0, 1e-30, -1e37}) {
      const Center found =
          Scene(scene).change([&](double value, Index, Index, Index) { return factor * value; }).search();
      EXPECT_NEAR(found.column, expected.column, 1e-3) << factor;
      EXPECT_NEAR(found.confidence, expected.confidence, 1e-3) << factor;
    }
  }
}

TEST(Center, WideDetector) {
  for (const double arc : {171, 180, 360}) {
    EXPECT_TRUE(finds({inserts(850), even_angles(171, arc), 1, 2049, 1100.4}, 1100.4, clean)) << arc;
  }
}

TEST(Center, SameBytesOnAnyThreadCount) {
  for (const double arc : arcs) {
    const Scene scene = Scene(inserts(50), even_angles(120, arc), 8, 131, 58.7).add_noise(0.05, 7);
    const Center expected = scene.search(Device::cpu(1));
    for (const Index threads : {1, 2, 8}) {
      const Center found = scene.search(Device::cpu(threads));
      EXPECT_EQ(found.column, expected.column);
      EXPECT_EQ(found.confidence, expected.confidence);
    }
  }
}

TEST(Center, TinyInputsGiveTheMiddle) {
  for (const Shape shape : {Shape{90, 2, 1}, Shape{90, 2, 2}, Shape{90, 1, 3}, Shape{1, 1, 64},
                            Shape{2, 3, 65}, Shape{1, 1, 1}, Shape{0, 1, 64}, Shape{90, 0, 64}}) {
    for (const double arc : arcs) {
      const Center found =
          Scene(inserts(20), even_angles(shape.z, arc), shape.y, shape.x, 0.4 * shape.x).search();
      EXPECT_EQ(found.column, (shape.x - 1) / 2.0) << to_string(shape);
      EXPECT_EQ(found.confidence, 0) << to_string(shape);
    }
  }
}

TEST(Center, AnySmallInputGivesAColumnOfTheDetector) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const Index views = 1 + random() % 20;
    const Index columns = 1 + random() % 40;
    const double arc = std::array{0.0, 180.0, 360.0, 1e300}.at(seed % 4);
    Scene scene(inserts(0.4 * columns), even_angles(views, arc), 1 + seed % 3, columns, random() % columns);
    scene.values[random() % scene.values.size()] = std::array{0.0F, 3e38F, NAN, 1e9F, 1.0F}.at(seed % 5);
    const Center found = scene.search();
    EXPECT_TRUE(found.column >= 0 && found.column <= columns - 1) << seed << ": " << found.column;
    EXPECT_TRUE(found.confidence >= 0 && found.confidence <= 1) << seed << ": " << found.confidence;
  }
}

TEST(Center, RefusesBadAngles) {
  Scene scene(inserts(20), even_angles(30, 180), 1, 64, 30);
  scene.angles[7] = NAN;
  EXPECT_ERROR(scene.search(), InputError, "view 7 is nan");
  scene.angles.pop_back();
  EXPECT_ERROR(scene.search(), InputError, "30 views but 29 angles");
}

TEST(Center, StopsWhenAsked) {
  struct Countdown : Monitor {
    std::atomic<Index> left = 0;
    bool cancelled() override { return --left < 0; }
  };
  const Scene scene(inserts(20), even_angles(60, 360), 2, 64, 30);
  Countdown whole;
  whole.left = std::numeric_limits<Index>::max();
  scene.search(Device::cpu(), whole);
  const Index checks = std::numeric_limits<Index>::max() - whole.left;
  for (const Index allowed : {Index{0}, checks / 2, checks - 1}) {
    Countdown monitor;
    monitor.left = allowed;
    EXPECT_THROW(scene.search(Device::cpu(), monitor), Cancelled) << allowed;
  }
}

}  // namespace
}  // namespace tomolith::test
