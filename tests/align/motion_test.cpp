#include <numbers>

#include "align/blobs.hpp"
#include "tomolith/align/blur.hpp"
#include "tomolith/align/match.hpp"
#include "tomolith/compute/frame_sums.hpp"

namespace tomolith {
namespace {

DEVICE_SUITE(Motions);

constexpr Shape frame{1, 53, 71};
constexpr Shape three{3, 53, 71};

TEST(Motion, ComposesAndInvertsLikeItsMap) {
  const Motion a{1.5, -2, 0.3};
  const Motion b{-4, 0.25, -1.1};
  const Point p{3, 17};
  const Point both = a.map(frame)(b.map(frame)(p));
  EXPECT_NEAR((a * b).map(frame)(p).x, both.x, 1e-12);
  EXPECT_NEAR((a.map(frame) * b.map(frame))(p).y, both.y, 1e-12);
  EXPECT_NEAR(a.inverse().map(frame)(a.map(frame)(p)).x, p.x, 1e-12);
  EXPECT_NEAR(a.map(frame).inverse()(a.map(frame)(p)).y, p.y, 1e-12);
}

TEST_P(Motions, ResamplingUndoesAMotion) {
  const test::Blobs blobs(frame, 1);
  const Motion motion{2.3, -1.6, 0.2};
  const Array<float> out(device, frame);
  const Array<float> covered(device, frame);
  const std::vector maps{motion.map(frame)};
  resample(to_device(device, blobs.moved({motion}), frame), maps, out);
  mark_covered(frame, maps, 2, covered);
  const std::vector<float> truth = blobs.moved({{}});
  const std::vector<float> values = to_host(out);
  const std::vector<float> inside = to_host(covered);
  for (Index i = 0; i < frame.size(); ++i) ASSERT_LT(inside[i] * std::abs(values[i] - truth[i]), 0.004) << i;
  EXPECT_NEAR(frame_sums(covered)[0], 0.8 * frame.size(), 0.05 * frame.size());
}

TEST_P(Motions, APlainShiftEqualsTheGeneralMap) {
  const Shape shape{1, 9, 150};
  const Array<float> in = to_device(device, test::noise(shape.size(), 8), shape);
  const Array<float> plain(device, shape);
  const Array<float> general(device, shape);
  for (const Point shift :
       {Point{0.25, -0.5}, {-3, 2.75}, {-70.5, 0}, {1.5, -11}, {3.75, 3.25}, {-2.25, -2.5}}) {
    resample(in, std::vector{Affine::shift(shift.x, shift.y)}, plain, 2);
    resample(in, std::vector{Affine{1, 1e-20, shift.x, 0, 1, shift.y}}, general, 2);
    EXPECT_LT(test::relative_error(to_host(plain), to_host(general)), 1e-6);
  }
}

TEST_P(Motions, DisplacementsComeBeforeTheMap) {
  const test::Blobs blobs(frame, 2);
  // Across the frame, x moves by 0 to 2 and y by -1.
  const Array<float> nodes = to_device<float>(device, {0, 2, 0, 2, -1, -1, -1, -1}, {2, 2, 2});
  const Array<float> out(device, frame);
  resample(to_device(device, blobs.moved({{}}), frame), std::vector{Affine{0.5, 0, 9, 0, 0.5, 7}},
           {nodes, {1.0 / 70, 0, 0, 0, 1.0 / 52, 0}}, out);
  EXPECT_NEAR(to_host(out)[20 * 71 + 35], blobs({0.5 * 36 + 9, 0.5 * 19 + 7}), 0.004);
}

TEST_P(Motions, AConstantStaysConstantWhenTurned) {
  const std::vector<float> constant(frame.size(), 7.3F);
  const Array<float> out(device, frame);
  const std::vector maps{Motion{0.4, 0, std::numbers::pi / 6}.map(frame)};
  resample(to_device(device, constant, frame), maps, out, 7.3F);
  EXPECT_EQ(to_host(out), constant);
  resample(to_device(device, constant, frame), maps, out, -1);
  EXPECT_EQ(to_host(out).front(), -1);
}

TEST_P(Motions, BlurIsAGaussianWithReplicatedEdges) {
  const Shape shape{2, 9, 30};
  const std::vector<float> values = test::noise(shape.size(), 3);
  const Array<float> frames = to_device(device, values, shape);
  blur(frames, 1.7, frames);
  const std::vector<float> blurred = to_host(frames);
  for (Index i = 0; i < shape.size(); i += 7) {
    double sum = 0;
    double total = 0;
    for (Index y = -12; y <= 12; ++y) {
      for (Index x = -12; x <= 12; ++x) {
        const double weight = std::exp(static_cast<double>(x * x + y * y) / (-2 * 1.7 * 1.7));
        sum += weight * values[i / 270 * 270 + std::clamp<Index>(i / 30 % 9 + y, 0, 8) * 30 +
                               std::clamp<Index>(i % 30 + x, 0, 29)];
        total += weight;
      }
    }
    ASSERT_NEAR(blurred[i], sum / total, 1e-5) << i;
  }
}

TEST_P(Motions, RefiningFindsThemWhateverTheGainAndOffset) {
  const test::Blobs blobs(frame, 4);
  const std::vector<Motion> truth{{0.6, -0.7, 0.01}, {5.2, 3.4, -0.5}, {}};
  const std::vector<Motion> starts{{}, {5, 3, -0.48}, {1, 1, 0}};
  const std::vector<Match> matches =
      refine_motions(to_device(device, blobs.moved({{}}), frame),
                     to_device(device, blobs.moved(truth, 3, 1e4), three), starts, {.rotation = true});
  for (std::size_t k = 0; k < truth.size(); ++k) {
    EXPECT_NEAR(matches[k].motion.x, truth[k].x, 0.01);
    EXPECT_NEAR(matches[k].motion.y, truth[k].y, 0.01);
    EXPECT_NEAR(matches[k].motion.angle, truth[k].angle, 5e-4);
    EXPECT_GT(matches[k].score, 0.999);
  }
}

TEST_P(Motions, TheUncertaintyIsTheScatterUnderNoise) {
  const Shape shape{100, 30, 40};
  const std::vector<float> clean = test::Blobs(shape, 5).moved({{}});
  std::vector<float> noisy = test::noise(shape.size(), 6);
  for (Index i = 0; i < shape.size(); ++i) noisy[i] = 0.3F * noisy[i] + clean[i % shape.frame_size()];
  double squares = 0;
  double expected = 0;
  for (const Match& match : refine_motions(to_device(device, clean, {1, 30, 40}),
                                           to_device(device, noisy, shape), std::vector<Motion>(100))) {
    squares += (std::pow(match.motion.x, 2) + std::pow(match.motion.y, 2)) / 2;
    expected += std::pow(match.uncertainty, 2);
  }
  EXPECT_NEAR(std::sqrt(squares / expected), 0.9, 0.3);
}

TEST_P(Motions, AFlatImageIsNotMoved) {
  const Match match = refine_motions(to_device(device, test::Blobs(frame, 7).moved({{}}), frame),
                                     to_device(device, std::vector<float>(frame.size(), 5), frame),
                                     std::vector<Motion>(1))[0];
  EXPECT_EQ(match.motion.x, 0);
  EXPECT_EQ(match.score, 0);
  EXPECT_EQ(match.uncertainty, INFINITY);
}

TEST_P(Motions, WorkGroupsSumEachFrameInDouble) {
  std::vector<float> values(2 * 16'500, 1);
  values.front() = 1e8;
  EXPECT_EQ(frame_sums(to_device(device, values, {2, 3, 5'500})),
            (std::vector<double>{1e8 + 16'499, 16'500}));
}

}  // namespace
}  // namespace tomolith
