#include "tomolith/align/aligner.hpp"

#include <numbers>

#include "blobs.hpp"
#include "tomolith/align/shift.hpp"

namespace tomolith::test {
namespace {

using std::numbers::pi;

// Most tests share this size and count, since OpenCL compiles a transform for each.
constexpr Shape frame{1, 53, 61};
constexpr Index batch = 5;

void add_noise(std::vector<float>& frames, double share) {
  double sum = 0;
  double squares = 0;
  for (const double value : frames) {
    sum += value / frames.size();
    squares += value * value / frames.size();
  }
  std::mt19937 random(7);
  std::normal_distribution<double> normal(0, share * std::sqrt(squares - sum * sum));
  for (float& value : frames) value += static_cast<float>(normal(random));
}

std::vector<Motion> random_motions(Index count, double reach, double turn) {
  const std::vector<float> unit = noise(3 * count, 4);
  std::vector<Motion> motions(count);
  for (Index k = 0; k < count; ++k)
    motions[k] = {reach * unit[3 * k], reach * unit[3 * k + 1], turn * unit[3 * k + 2]};
  return motions;
}

/// The errors are RMS.
void expect_near(const std::vector<Match>& matches, const std::vector<Motion>& truth, double pixels,
                 double degrees = 0) {
  ASSERT_EQ(matches.size(), truth.size());
  double shifts = 0;
  double angles = 0;
  for (std::size_t k = 0; k < truth.size(); ++k) {
    const Motion& found = matches[k].motion;
    shifts += std::pow(std::hypot(found.x - truth[k].x, found.y - truth[k].y), 2) / truth.size();
    angles += std::pow(std::remainder(found.angle - truth[k].angle, 2 * pi), 2) / truth.size();
    EXPECT_LT(matches[k].uncertainty, 0.3);
  }
  EXPECT_LE(std::sqrt(shifts), pixels);
  EXPECT_LE(std::sqrt(angles) * 180 / pi, degrees);
}

void expect_hopeless(const Match& match) {
  EXPECT_LT(std::abs(match.score), 0.2);
  EXPECT_EQ(match.uncertainty, INFINITY);
  EXPECT_EQ(std::hypot(match.motion.x, match.motion.y, match.motion.angle), 0);
}

class Alignment : public DeviceTest {
 protected:
  Blobs blobs{frame, 1};

  /// OpenCL on a CPU, which takes a second for each plan.
  bool is_emulated() const { return device.info().rank == 0; }

  Array<float> put(const std::vector<float>& frames, Shape shape = frame) const {
    return to_device(device, frames, {std::ssize(frames) / shape.size(), shape.y, shape.x});
  }

  /// The left third of the frames shows something brighter that moves otherwise. Returns a mask for the rest.
  static std::vector<float> add_clutter(std::vector<float>& reference, std::vector<float>& images) {
    const Blobs clutter(frame, 9);
    const std::vector<float> still = clutter.moved({{}}, 10);
    const std::vector<float> moving = clutter.moved({{-2, 7}}, 10);
    std::vector<float> mask(frame.size());
    for (Index i = 0; i < std::ssize(images); ++i) {
      const Index pixel = i % frame.size();
      mask[pixel] = pixel % frame.x > 23 ? 1 : 0;
      if (pixel % frame.x > 12) continue;
      reference[pixel] = still[pixel];
      images[i] = moving[pixel];
    }
    return mask;
  }
};
INSTANTIATE_TEST_SUITE_P(, Alignment, ::testing::ValuesIn(device_names()), device_label);

TEST_P(Alignment, FindsShiftsBetweenCropsThatAreNotPeriodic) {
  const std::vector<Motion> truth{{5, 3}, {-5, -3}, {0, 0}, {14.6, -12.3}, {-0.5, 7.25}};
  const auto images = put(blobs.moved(truth, 3, 3e4));
  const std::vector<Match> matches = find_shifts(put(blobs.moved({{}})), images);
  for (Index k = 0; k < batch; ++k) {
    expect_near({matches[k]}, {truth[k]}, 0.1);
    EXPECT_THAT(matches[k].score, ::testing::AllOf(::testing::Gt(0.99), ::testing::Le(1)));
  }
  expect_near(find_shifts(put(blobs.moved({{}})), images, {.refine = true}), truth, 0.01);
}

TEST_P(Alignment, TakesAReferenceForEachImageInChunks) {
  const std::vector<Motion> truth = random_motions(13, 9, 0);
  std::vector<float> references;
  std::vector<float> images;
  for (unsigned k = 0; k < truth.size(); ++k) {
    const Blobs own(frame, k);
    std::ranges::copy(own.moved({{}}, k % 2 == 0 ? 1e-6 : 1e6), std::back_inserter(references));
    std::ranges::copy(own.moved({truth[k]}), std::back_inserter(images));
  }
  const ShiftSearch search(device, {batch, frame.y, frame.x});
  expect_near(search.find(put(references), put(images)), truth, 0.1);
  expect_near(search.find(put(references), put(images), put(noise(frame.size(), 1, 0.5, 1))), truth, 0.1);
  EXPECT_ERROR(search.find(put(references).frames(0, 2), put(images)), InputError,
               "2 references for 13 images");
  add_noise(images, 0.5);
  expect_near(find_shifts(put(references), put(images), {.refine = true, .memory = 1}), truth, 0.1);
}

TEST_P(Alignment, KeepsWithinTheLargestShifts) {
  const auto reference = put(blobs.moved({{}}));
  const std::vector<Match> matches =
      find_shifts(reference, put(blobs.moved({{3.8, 0}, {6, 0}})), {.max_x = 4, .max_y = 0, .refine = true});
  expect_near({matches[0]}, {{3.8, 0}}, 0.02);
  EXPECT_EQ(matches[0].motion.y, 0);
  EXPECT_EQ(matches[1].motion.x, 4);
  EXPECT_EQ(matches[1].uncertainty, INFINITY);
  EXPECT_ERROR(find_shifts(reference, reference, {.max_x = -1}), InputError, "largest shift");
}

TEST_P(Alignment, FlagsHopelessMatchesAndInventsNoMotion) {
  std::vector<float> images = blobs.moved({{}, {}, {}, {}, {}});
  const auto image = [&](Index k) { return images.begin() + k * frame.size(); };
  std::ranges::copy(noise(frame.size(), 1), image(1));
  std::ranges::copy(noise(frame.size(), 2, 999.999, 1000.001), image(2));
  std::fill(image(3), image(4), 7);
  *image(4) = NAN;
  for (const Freedom motion : {Freedom::shift, Freedom::rotation, Freedom::both}) {
    const std::vector<Match> matches = Aligner(put(blobs.moved({{}})), batch, {motion}).find(put(images));
    expect_near({matches[0]}, {{}}, 0.01, 0.01);
    EXPECT_THAT(matches[0].score, ::testing::AllOf(::testing::Gt(0.9999), ::testing::Le(1)));
    for (const Index k : {1, 2, 3}) expect_hopeless(matches[k]);
    EXPECT_EQ(matches[3].score, 0);
    EXPECT_TRUE(std::isnan(matches[4].score));
  }
}

TEST_P(Alignment, FindsShiftsAndTurnsUnderNoise) {
  for (const Freedom motion : {Freedom::shift, Freedom::rotation, Freedom::both}) {
    std::vector<Motion> truth =
        random_motions(40, motion == Freedom::rotation ? 0 : 9, motion == Freedom::shift ? 0 : pi);
    if (motion != Freedom::shift) truth[0].angle = pi;
    std::vector<float> images = blobs.moved(truth, 2, 1e4);
    add_noise(images, 0.5);
    expect_near(Aligner(put(blobs.moved({{}})), batch, {motion}).find(put(images)), truth,
                motion == Freedom::rotation ? 0 : 0.1, motion == Freedom::shift ? 0 : 0.3);
  }
}

TEST_P(Alignment, FollowsOnlyWhatTheMaskShows) {
  if (is_emulated()) GTEST_SKIP() << "too slow to compile";
  for (const Freedom motion : {Freedom::shift, Freedom::both}) {
    const std::vector<Motion> truth = random_motions(batch, 4, motion == Freedom::shift ? 0 : 0.2);
    std::vector<float> reference = blobs.moved({{}});
    std::vector<float> images = blobs.moved(truth);
    const std::vector<float> mask = add_clutter(reference, images);
    EXPECT_NEAR(Aligner(put(reference), batch, {motion}).find(put(images))[0].motion.y, 7, 1);
    reference[3] = NAN;
    expect_near(Aligner(put(reference), batch, {motion}, put(mask)).find(put(images)), truth, 0.05, 0.1);
  }
}

TEST_P(Alignment, MovesImagesBackAndAveragesThem) {
  const std::vector<Motion> truth = random_motions(batch, 3, 1);
  const std::vector<float> reference = blobs.moved({{}});
  const auto images = put(blobs.moved(truth));
  std::vector<Match> matches =
      is_emulated() ? std::vector<Match>{{truth[0]}, {truth[1]}, {truth[2]}, {truth[3]}, {truth[4]}}
                    : Aligner(put(reference), batch, {.max_angle = 1}).find(images);
  const Array<float> aligned(device, images.shape());
  undo_motions(images, matches, aligned);
  upload(noise(frame.size(), 1).data(), aligned.frames(1, 1));
  matches[1].score = NAN;
  Average average(device, frame);
  average.add(aligned.frames(0, 2), std::span(matches).first(2));
  average.add(aligned.frames(2, 3), std::span(matches).last(3));
  const Array<float> mean(device, frame);
  average.write(mean);
  const std::vector<float> found = to_host(mean);
  for (Index y = 12; y < 41; ++y) {
    for (Index x = 16; x < 45; ++x) ASSERT_NEAR(found[y * frame.x + x], reference[y * frame.x + x], 0.01);
  }
}

TEST(AlignmentOnCpu, TakesAnySize) {
  const Device device = Device::cpu();
  for (const Index height : {1, 2, 3, 17, 64}) {
    for (const Index width : {1, 2, 3, 17, 545}) {
      const Array<float> image = to_device(device, noise(height * width, 1), {1, height, width});
      for (const Freedom motion : {Freedom::shift, Freedom::rotation, Freedom::both}) {
        const Match match = Aligner(image, 1, {motion}).find(image)[0];
        EXPECT_LT(std::hypot(match.motion.x, match.motion.y, match.motion.angle), 0.1)
            << height << " x " << width;
        EXPECT_NEAR(match.score, height * width > 1 ? 1 : 0, 0.01) << height << " x " << width;
      }
    }
  }
}

TEST(AlignmentOnCpu, FindsSharpPeaksAtTheEndsOfTheRange) {
  const std::vector<float> field = noise(70 * 70, 1);
  std::vector<float> frames(3 * 64 * 64);
  for (Index i = 0; i < 64 * 64; ++i) {
    frames[i] = frames[3 * 64 * 64 - 1 - i] = field[i / 64 * 70 + i % 64];
    frames[64 * 64 + i] = field[(i / 64 + 5) * 70 + i % 64 + 5];
  }
  const Array<float> all = to_device(Device::cpu(), frames, {3, 64, 64});
  expect_near(find_shifts(all.frames(0, 1), all.frames(1, 1), {5, 5}), {{-5, -5}}, 0.05);
  expect_near(Aligner(all.frames(0, 1), 1, {Freedom::rotation}).find(all.frames(2, 1)), {{0, 0, pi}}, 0,
              0.01);
}

TEST(AlignmentOnCpu, SettlesBetweenThePixelsOfWhiteTexture) {
  const Array<float> field = to_device(Device::cpu(), noise(70 * 70, 1), {1, 70, 70});
  const std::vector<Motion> truth{{0, 0}, {-2.5, -3.5}, {-0.4, -5.6}};
  const Array<float> all(field.device(), {3, 60, 60});
  resample(field, std::array{Affine::shift(2, 2), Affine::shift(4.5, 5.5), Affine::shift(2.4, 7.6)}, all);
  expect_near(Aligner(all.frames(0, 1), 3, {Freedom::shift}).find(all), truth, 0.05);
}

TEST(AlignmentOnCpu, HoldsWithANoisyReferenceAndOnAStrip) {
  constexpr Shape strip{1, 45, 160};
  const Blobs blobs(strip, 2);
  std::vector<Motion> truth = random_motions(12, 9, pi);
  truth.emplace_back();
  std::vector<float> frames = blobs.moved(truth);
  truth.pop_back();
  add_noise(frames, 0.5);
  const Array<float> all = to_device(Device::cpu(), frames, {13, strip.y, strip.x});
  expect_near(Aligner(all.frames(12, 1), 4).find(all.frames(0, 12)), truth, 0.1, 0.3);
}

TEST(AlignmentOnCpu, FindsLargeShiftsOfFineTextureInLargeFrames) {
  constexpr Shape large{4, 301, 530};
  const std::vector<float> field = noise(400 * 700, 1);
  std::vector<float> frames = noise(large.size(), 2, -0.5, 0.5);
  const std::vector<Motion> truth{{0, 0}, {-101, -2}, {-6, -67}};
  for (Index i = 0; i < 3 * large.frame_size(); ++i) {
    const Motion& motion = truth[i / large.frame_size()];
    frames[i] +=
        field[(i / large.x % large.y - std::lround(motion.y)) * 700 + i % large.x - std::lround(motion.x)];
  }
  const Array<float> all = to_device(Device::cpu(), frames, large);
  std::vector<Match> matches = Aligner(all.frames(0, 1), 4, {Freedom::shift}).find(all);
  expect_hopeless(matches.back());
  matches.pop_back();
  expect_near(matches, truth, 0.02);
}

// Halving leaves it a dot, whose angle only the spectrum shows.
TEST(AlignmentOnCpu, TurnsASmallObjectInAWideField) {
  constexpr Shape wide{1, 300, 320};
  const std::vector<Motion> truth = random_motions(4, 30, pi);
  const std::vector<float> spots = noise(60, 3);
  std::vector<float> frames((truth.size() + 1) * wide.size());
  for (std::size_t k = 0; k <= truth.size(); ++k) {
    const Affine map = (k < truth.size() ? truth[k] : Motion{}).map(wide);
    for (std::size_t j = 0; j < spots.size(); j += 2) {
      const Point p = map({170 + 8 * spots[j] * std::cos(j), 140 + 8 * spots[j] * std::sin(j)});
      for (Index y = std::lround(p.y) - 5; y < p.y + 5; ++y) {
        for (Index x = std::lround(p.x) - 5; x < p.x + 5; ++x)
          frames[k * wide.size() + y * wide.x + x] +=
              spots[j + 1] * std::exp(-std::pow(std::hypot(x - p.x, y - p.y), 2) / 3);
      }
    }
  }
  const Array<float> all = to_device(Device::cpu(), frames, {5, wide.y, wide.x});
  expect_near(Aligner(all.frames(4, 1), 4).find(all.frames(0, 4)), truth, 0.1, 0.3);
}

}  // namespace
}  // namespace tomolith::test
