#include "io/mrc_file.hpp"

namespace tomolith::test {
namespace {

using testing::DoubleNear;
using testing::Optional;
using testing::Pointwise;

constexpr int imod_stamp = 1146047817;

template <class T>
Sample sample_of(Shape shape, DataType type, const std::vector<T>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {{shape, type}, {bytes.begin(), bytes.end()}};
}

template <class T>
std::vector<T> values_of(const Sample& sample) {
  std::vector<T> values(sample.bytes.size() / sizeof(T));
  std::memcpy(values.data(), sample.bytes.data(), sample.bytes.size());
  return values;
}

class Mrc : public testing::Test {
 protected:
  Metadata metadata_of(const MrcFile& file) const {
    return open_stack(file.save(path, std::string(105, '\0')))->info().metadata;
  }

  Scratch scratch;
  fs::path path = scratch / "a.mrc";
  Shape shape{3, 5, 7};
};

TEST_F(Mrc, ReadsEitherByteOrderWhateverTheStampSays) {
  for (const auto& [mode, type] :
       {std::pair{0, DataType::int8}, {1, DataType::int16}, {2, DataType::float32}, {6, DataType::uint16}}) {
    for (const bool big : {false, true}) {
      for (const std::string stamp : {"MAP DD", "MAP DA", "MAP \x11\x11", "      "}) {
        const Sample sample = random_stack({3, 256, 7}, type, mode);
        MrcFile file(sample.info.shape, mode, big);
        file.text(208, stamp).text(1024, "an extended header of odd length.");
        if (stamp.front() == ' ') file.set<int>(64, {0, 0, 0});
        file.save(path, visit(type, [&]<class T>(T) { return file.ordered(values_of<T>(sample)); }));
        expect_same(*open_stack(path), sample);
      }
    }
  }
}

TEST_F(Mrc, IsKnownByAnyOfItsNamesOrItsContent) {
  const Sample sample = random_stack(shape);
  for (const char* name : {"a.MRC", "a.mrcs", "a.St", "a.ali", "a.rec", "a.map", "a.preali"}) {
    save(scratch / name, sample);
    fs::rename(scratch / name, scratch / "other.dat");
    expect_same(*open_stack(scratch / "other.dat"), sample);
  }
}

TEST_F(Mrc, BytesAreSignedUnlessImodOrTheRangeSaysOtherwise) {
  const auto value = [&](int stamp, int flags, float least, float most) {
    MrcFile({1, 1, 1}, 0).set<int>(152, {stamp, flags}).set<float>(76, {least, most}).save(path, "\xc8");
    return all_floats(*open_stack(path)).front();
  };
  EXPECT_EQ(value(0, 0, 0, 0), -56);
  EXPECT_EQ(value(0, 0, -100, 100), -56);
  EXPECT_EQ(value(0, 1, 3, 200), 200);
  EXPECT_EQ(value(imod_stamp, 0, 0, 0), 200);
  EXPECT_EQ(value(imod_stamp, 1, 3, 200), -56);
}

TEST_F(Mrc, WidensEveryHalfFloat) {
  std::vector<std::uint16_t> halves;
  std::vector<float> truth;
  for (int i = 0; i < 3 * 65536; ++i) {
    const int exponent = i >> 10 & 31;
    const int fraction = exponent == 31 ? 0 : i & 1023;
    halves.push_back((i & 0xfc00) | fraction);
    const double size = exponent == 31  ? INFINITY
                        : exponent == 0 ? std::ldexp(fraction, -24)
                                        : std::ldexp(1024 + fraction, exponent - 25);
    truth.push_back(static_cast<float>((i & 0x8000) != 0 ? -size : size));
  }
  for (const bool big : {false, true}) {
    const MrcFile file({2, 96, 1024}, 12, big);
    expect_same(*open_stack(file.save(path, file.ordered(halves))),
                sample_of({2, 96, 1024}, DataType::float32, truth));
  }
  EXPECT_TRUE(std::isnan(all_floats(*open_stack(MrcFile({1, 1, 1}, 12).save(path, "\x01\x7e"))).front()));
}

TEST_F(Mrc, SplitsNibblesInRowsOfOddLength) {
  const Sample packed = random_stack({3, 5, 4}, DataType::uint8);
  std::vector<std::uint8_t> truth;
  for (const std::uint8_t byte : values_of<std::uint8_t>(packed)) {
    truth.push_back(byte % 16);
    if (truth.size() % 7 != 0) truth.push_back(byte / 16);
  }
  expect_same(*open_stack(MrcFile(shape, 101).save(path, as_text(packed.bytes))),
              sample_of(shape, DataType::uint8, truth));
}

TEST_F(Mrc, PermutedAxesKeepEachVoxelAndSoTheHandedness) {
  const std::array<int, 3> sizes{7, 5, 3};
  std::vector axes{1, 2, 3};
  do {
    const Shape stored{sizes.at(axes[2] - 1), sizes.at(axes[1] - 1), sizes.at(axes[0] - 1)};
    std::vector<float> values(stored.size());
    for (Index i = 0; i < stored.size(); ++i) {
      std::array<Index, 3> at{};
      at.at(axes[0] - 1) = i % stored.x;
      at.at(axes[1] - 1) = i / stored.x % stored.y;
      at.at(axes[2] - 1) = i / stored.frame_size();
      values[i] = static_cast<float>(at[0] + 7 * at[1] + 35 * at[2]);
    }
    MrcFile file(stored, 2);
    file.set(64, axes).set<int>(28, {7, 5, 3}).set<float>(40, {14, 15, 12}).set<int>(88, {1});
    const auto stack = open_stack(file.save(path, file.ordered(values)));
    expect_same(*stack, counting_stack(shape));
    EXPECT_THAT(stack->info().metadata.voxel_size,
                Optional(Pointwise(DoubleNear(1e-18), {4e-7, 3e-7, 2e-7})));
  } while (std::ranges::next_permutation(axes).found);
}

TEST_F(Mrc, RefusesAbsurdHeaders) {
  const auto open = [&](Index offset, const std::vector<int>& values) {
    metadata_of(MrcFile(shape, 0).set(offset, values));
  };
  EXPECT_ERROR(open(0, {8}), FileError, "a.mrc is cut off or damaged: it has 1129 bytes, but promises 120");
  EXPECT_ERROR(open(0, {0}), FileError, "holds no samples");
  EXPECT_ERROR(open(4, {-5}), FileError, "impossible shape");
  EXPECT_ERROR(open(0, {0x7f7f7f7f, 0x7f7f7f7f, 0x7f7f7f7f}), FileError, "impossible shape");
  EXPECT_ERROR(open(12, {5}), FileError, "5 is no MRC mode");
  EXPECT_ERROR(open(12, {4}), FileError, "complex samples");
  EXPECT_ERROR(open(12, {16}), FileError, "colours");
  EXPECT_ERROR(open(92, {-8}), FileError, "extended header of -8 bytes");
  EXPECT_ERROR(open(92, {0x7fffffff}), FileError, "cut off");
}

TEST_F(Mrc, TakesTiltsFromEachKindOfExtendedHeader) {
  const auto tilts = Pointwise(DoubleNear(1e-7), {-30.25 * degree, 0.0, 45.5 * degree});
  for (const bool big : {false, true}) {
    MrcFile serialem(shape, 0, big);
    serialem.set<std::int16_t>(128, {4, 9}).set<std::int16_t>(1024, {-3025, 810, 0, 810, 4550, 810});
    serialem.set<int>(220, {2}).text(304, "    Tilt axis angle = -85.3, binning = 4  spot = 8");
    EXPECT_THAT(metadata_of(serialem).angles, tilts);
    EXPECT_THAT(open_scan(path).metadata.axis_angle, Optional(DoubleNear(-85.3 * degree, 1e-12)));
    EXPECT_EQ(open_scan(path).metadata.values, Values::tem);

    MrcFile old(shape, 0, big);
    MrcFile thermo(shape, 0, big);
    old.set<std::int16_t>(128, {0, 32}).set<float>(40, {14, 10, 6});
    thermo.text(104, "FEI2");
    for (int view = 0; view < 3; ++view) {
      const float tilt = std::array{-30.25F, 0.0F, 45.5F}.at(view);
      old.set<float>(1024 + 128 * view, {tilt}).set<float>(1068 + 128 * view, {2.5e-10});
      const Index at = 1024 + 888 * view;
      thermo.set<int>(at, {888})
          .text(at + 8, "\xc1\x40")
          .set<double>(at + 12, {45000 + std::abs(tilt) / 1e4});
      thermo.set<double>(at + 92, {3e20, tilt}).set<double>(at + 156, {5e-10}).text(at + 887, " ");
    }
    for (const MrcFile& file : {old, thermo}) {
      EXPECT_THAT(metadata_of(file).angles, tilts);
      EXPECT_THAT(metadata_of(file).pixel_size, Optional(DoubleNear(5e-7, 1e-13)));
    }
    EXPECT_THAT(metadata_of(thermo).acquisition_order, ElementsAre(1, 0, 2));
    EXPECT_THAT(metadata_of(thermo).prior_doses, Pointwise(DoubleNear(1e-12), {3, 0, 6}));
    EXPECT_THAT(metadata_of(serialem.set<std::int16_t>(1024, {7, 0, 7, 0, 7, 0})).angles, IsEmpty());
  }
}

TEST_F(Mrc, TheCellIsThePixelOfAScanUnlessItIsMeaningless) {
  for (const int space_group : {0, 1}) {
    for (const float side : {0.0F, 1.0F, 5.4F}) {
      metadata_of(
          MrcFile(shape, 0).set<float>(40, {7 * side, 5 * side, 3 * side}).set<int>(88, {space_group}));
      const Metadata metadata = open_scan(path, {.arc = 1}).metadata;
      EXPECT_EQ(metadata.pixel_size, side > 1 ? std::optional(5.4 * 1e-7) : std::nullopt);
      EXPECT_FALSE(metadata.voxel_size);
      EXPECT_EQ(is_volume(open_scan(path).metadata), side > 1 && space_group == 1);
    }
  }
}

TEST_F(Mrc, StatisticsAreTrueForFramesInAnyOrder) {
  const std::vector<float> values = noise(Index{3} * 35, 5, 9999, 10001);
  const Sample sample = sample_of(shape, DataType::float32, values);
  const auto writer = create_stack(path, sample.info);
  writer->write(2, 1, Bytes(140).data());
  for (const Index frame : {2, 0, 1}) writer->write(frame, 1, &sample.bytes[140 * frame]);
  writer->commit();
  const auto field = [&](Index offset) {
    float value = 0;
    std::memcpy(&value, &read_text(path)[offset], sizeof value);
    return value;
  };
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / 105;
  double variance = 0;
  for (const float value : values) variance += (value - mean) * (value - mean) / 105;
  EXPECT_EQ(field(76), std::ranges::min(values));
  EXPECT_EQ(field(80), std::ranges::max(values));
  EXPECT_FLOAT_EQ(field(84), mean);
  EXPECT_FLOAT_EQ(field(216), std::sqrt(variance));

  save(path, sample_of<float>({1, 1, 3}, DataType::float32, {1, NAN, 3}), {.overwrite = true});
  EXPECT_LT(field(80), field(76));
  EXPECT_LT(field(216), 0);
}

TEST_F(Mrc, WidensUnsignedBytesAndRefusesTypesWithoutAMode) {
  const Sample sample = random_stack({2, 300, 301}, DataType::uint8);
  save(path, sample);
  EXPECT_EQ(open_stack(path)->info().type, DataType::uint16);
  EXPECT_TRUE(all_floats(*open_stack(path)) == all_floats(*sample.reader()));
  EXPECT_ERROR(create_stack(scratch / "b.mrc", {shape, DataType::float64}), InputError,
               "no mode for float64");
  EXPECT_THAT(names_in(scratch.path()), ElementsAre("a.mrc"));
}

TEST_F(Mrc, ReadsRealMapsAndTheirPackedCopies) {
  REQUIRE_DATA();
  const fs::path folder = data_folder() / "formats/mrc_ccpem";
  const auto plain = open_stack(folder / "EMD-3197.map");
  EXPECT_THAT(plain->info().metadata.voxel_size, Optional(testing::Each(DoubleNear(11.4e-7, 1e-18))));
  for (const char* name : {"EMD-3197.map.bz2", "emd_3197.map.gz"})
    expect_same(*open_stack(folder / name), {plain->info(), all_bytes(*plain)});
  const auto permuted = open_stack(folder / "EMD-3001.map");
  EXPECT_EQ(permuted->info().shape, (Shape{73, 25, 43}));
  EXPECT_THAT(permuted->notes(), ElementsAre(HasSubstr("skewed"), HasSubstr("stored as (y, x, z)")));
}

}  // namespace
}  // namespace tomolith::test
