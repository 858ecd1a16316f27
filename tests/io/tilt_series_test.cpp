#include <fmt/format.h>

#include "io/mrc_file.hpp"
#include "tomolith/io/imod.hpp"

namespace tomolith::test {
namespace {

using testing::DoubleNear;
using testing::Optional;
using testing::Pair;
using testing::Pointwise;

auto degrees_are(std::vector<double> angles) {
  for (double& angle : angles) angle *= degree;
  return Pointwise(DoubleNear(1e-6), angles);
}

class TiltSeries : public testing::Test {
 protected:
  TiltSeries() {
    save_stack({9, 6, 8});
    write_text(mdoc, described());
  }

  /// Dose-symmetric, across midnight at the end of a month.
  std::string described(const std::string& title = "  Tilt axis angle = 85.3, binning = 4",
                        double rotation = 175.3, bool sort = false) const {
    std::string text = fmt::format(
        "PixelSpacing = 5.4\nImageFile = D:\\Data\\Raw.mrc\nImageSize = 8 6\n\n[T = SerialEM: Krios]\n[T = "
        "{}]\n",
        title);
    for (int z = 0; z < 9; ++z) {
      const Index time = sort ? order[z] : z;
      text += fmt::format(
          "\n[ZValue = {}]\nTiltAngle = {}\nExposureDose = 2.5\nRotationAngle = {}\nBinning = 4\n"
          "MinMaxMean = 0 999 {}\nDateTime = {}:0{}\n",
          z, taken[time], rotation, brightness(taken[time]),
          time < 4 ? "30-Nov-15  23:59" : "01-Dec-15  00:00", time);
    }
    return text;
  }

  static float brightness(double tilt) { return static_cast<float>(600 * std::cos(tilt * degree)); }

  void save_stack(Shape shape, float pixel = 1, const std::vector<double>& tilts = {}) const {
    std::vector<float> values(shape.size());
    for (Index i = 0; !tilts.empty() && i < shape.size(); ++i)
      values[i] = brightness(tilts[i / shape.frame_size()]);
    MrcFile file(shape, 2);
    file.set<float>(40, {pixel * shape.x, pixel * shape.y, pixel * shape.z}).set<int>(88, {1});
    file.save(stack, file.ordered(values));
  }

  fs::path list(const char* name, const std::vector<double>& angles, double offset = 0) const {
    std::string text;
    for (const double angle : angles) text += fmt::format("{:7.2f}\n", angle + offset);
    write_text(scratch / name, text);
    return scratch / name;
  }

  Scratch scratch;
  fs::path stack = scratch / "TS.mrc";
  fs::path mdoc = scratch / "TS.mrc.mdoc";
  std::vector<double> taken{0, 3, -3, -6, 6, 9, -9, -12, 12};
  std::vector<double> sorted{-12, -9, -6, -3, 0, 3, 6, 9, 12};
  std::vector<Index> order{7, 6, 3, 2, 0, 1, 4, 5, 8};
};

TEST_F(TiltSeries, TheMdocIsFoundNamedOrOpened) {
  const auto check = [&](const Scan& scan) {
    EXPECT_THAT(scan.metadata.angles, degrees_are(taken));
    EXPECT_THAT(scan.metadata.acquisition_order, ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8));
    EXPECT_THAT(scan.metadata.prior_doses, ElementsAre(0, 2.5, 5, 7.5, 10, 12.5, 15, 17.5, 20));
    EXPECT_THAT(scan.metadata.axis_angle, Optional(DoubleNear(85.3 * degree, 1e-12)));
    EXPECT_THAT(scan.metadata.pixel_size, Optional(DoubleNear(5.4e-7, 1e-18)));
    EXPECT_EQ(scan.metadata.values, Values::tem);
    for (const char* field :
         {"angles", "axis angle", "pixel size", "values", "prior doses", "acquisition order"})
      EXPECT_THAT(scan.sources, Contains(Pair(field, mdoc.string())));
  };
  for (const char* name : {"TS.mrc.mdoc", "TS.mdoc", "TS.MDOC"}) {
    fs::rename(mdoc, scratch / name);
    mdoc = scratch / name;
    check(open_scan(stack));
    check(open_scan(mdoc));
  }
  fs::rename(stack, scratch / "other.mrc");
  check(open_scan(scratch / "other.mrc", {.mdoc = mdoc}));
  check(open_scan(scratch / "other.mrc", {.angles = mdoc}));
  EXPECT_ERROR(open_scan(mdoc), FileError, "is not beside it as Raw.mrc");
  fs::rename(scratch / "other.mrc", scratch / "Raw.mrc");
  check(open_scan(mdoc));

  std::string windows = "\xef\xbb\xbf";
  for (const char letter : described())
    windows += letter == '\n' ? " \r\n" : letter == '.' ? "," : std::string(1, letter);
  write_text(mdoc, windows);
  check(open_scan(scratch / "Raw.mrc", {.mdoc = mdoc}));
}

TEST_F(TiltSeries, OptionsComeFirst) {
  const Scan scan = open_scan(stack, {.values = Values::linear, .pixel_size = 2, .axis_angle = -1});
  EXPECT_EQ(scan.metadata.axis_angle, -1);
  EXPECT_EQ(scan.metadata.pixel_size, 2);
  EXPECT_EQ(scan.metadata.values, Values::linear);
  EXPECT_THAT(scan.sources, Contains(Pair("axis angle", "--axis-angle")));
}

TEST_F(TiltSeries, AListAloneMakesATiltSeries) {
  fs::remove(mdoc);
  EXPECT_FALSE(open_scan(stack, {.angles = list("other.txt", sorted)}).metadata.values);
  EXPECT_EQ(open_scan(stack, {.angles = list("other.tlt", sorted)}).metadata.values, Values::tem);
  list("TS.rawtlt", sorted);
  const Metadata metadata = open_scan(stack).metadata;
  EXPECT_THAT(metadata.angles, degrees_are(sorted));
  EXPECT_EQ(metadata.values, Values::tem);
  EXPECT_THAT(metadata.acquisition_order, IsEmpty());
  EXPECT_FALSE(metadata.axis_angle);
}

TEST_F(TiltSeries, ViewsOfASortedStackKeepTheirTimeAndDose) {
  const auto check = [&](const ScanOptions& options, double first) {
    const Metadata metadata = open_scan(stack, options).metadata;
    EXPECT_NEAR(metadata.angles.front(), first * degree, 1e-9);
    ASSERT_EQ(metadata.acquisition_order, order);
    for (Index view = 0; view < 9; ++view) EXPECT_EQ(metadata.prior_doses.at(view), 2.5 * order[view]);
  };
  // An offset of about one step makes the nearest angle the wrong one.
  list("TS.tlt", sorted, 2.9);
  check({}, -9.1);
  check({.angles = mdoc}, -12);
  list("TS.rawtlt", sorted);
  check({}, -9.1);
  fs::remove(scratch / "TS.tlt");
  check({}, -12);
  fs::remove(scratch / "TS.rawtlt");
  write_text(mdoc, described("", 0, true));
  check({}, -12);
}

TEST_F(TiltSeries, BrightnessBetraysASortedStackWithoutAList) {
  save_stack({9, 6, 8}, 1, sorted);
  EXPECT_ERROR(open_scan(stack), InputError, "the stack is sorted by angle");
  save_stack({9, 6, 8}, 1, taken);
  EXPECT_THAT(open_scan(stack).metadata.angles, degrees_are(taken));
}

TEST_F(TiltSeries, RemovedViewsNeedAList) {
  save_stack({7, 6, 8});
  EXPECT_ERROR(open_scan(stack), InputError, "TS.mrc.mdoc has 9 angles, but there are 7 views");
  list("TS.rawtlt", {-9, -6, -3, 0, 3, 9, 12});
  EXPECT_THAT(open_scan(stack).metadata.acquisition_order, ElementsAre(6, 3, 2, 0, 1, 5, 8));
  EXPECT_THAT(open_scan(stack).metadata.prior_doses, ElementsAre(15, 7.5, 5, 0, 2.5, 12.5, 20));
  list("TS.rawtlt", {-50, -6, -3, 0, 3, 9, 12});
  EXPECT_THAT(open_scan(stack).metadata.prior_doses, IsEmpty());
  EXPECT_THAT(open_scan(stack).notes, Contains(HasSubstr("do not fit")));
  EXPECT_ERROR(open_scan(mdoc), InputError, "do not fit those of the 7 views");
}

TEST_F(TiltSeries, ThePixelFollowsTheBinning) {
  const auto pixel = [&](Shape shape, float cell) {
    std::string text = described();
    write_text(mdoc, text.replace(text.find("8 6"), 3, "80 61"));
    save_stack(shape, cell);
    return open_scan(stack).metadata.pixel_size.value_or(0) * 1e7;
  };
  EXPECT_DOUBLE_EQ(pixel({9, 30, 40}, 1), 10.8);
  EXPECT_DOUBLE_EQ(pixel({9, 122, 160}, 0), 2.7);
  EXPECT_DOUBLE_EQ(pixel({9, 61, 50}, 1), 0);
  EXPECT_DOUBLE_EQ(pixel({9, 30, 40}, 11), 11);
  EXPECT_THAT(open_scan(stack).notes, Contains(HasSubstr("makes them")));
  EXPECT_DOUBLE_EQ(pixel({9, 80, 61}, 1), 5.4);
  EXPECT_FALSE(open_scan(stack).metadata.axis_angle);
}

TEST_F(TiltSeries, ThermosAxisIsTranslatedOrAskedFor) {
  const auto axis = [&](const char* title, double rotation) {
    write_text(mdoc, described(title, rotation));
    return open_scan(stack).metadata.axis_angle.value_or(0) / degree;
  };
  EXPECT_NEAR(axis("TiltAxisAngle = -174.10  Binning = 1", 84.1), 84.1, 1e-9);
  EXPECT_NEAR(axis("TiltAxisAngle = 84.10  Binning = 1", 174.1), 84.1, 1e-9);
  EXPECT_NEAR(axis("TiltAxisAngle = -84.10  Binning = 1", 174.1), 84.1, 1e-9);
  EXPECT_EQ(axis("no axis", 174.1), 0);
  EXPECT_EQ(axis("TiltAxisAngle = -174.10", 30), 0);
  EXPECT_THAT(open_scan(stack).notes, Contains(HasSubstr("give --axis-angle")));

  MrcFile({9, 6, 8}, 0).text(104, "FEI2").set<int>(108, {20140}).save(stack, std::string(432, '\0'));
  EXPECT_NEAR(axis("TiltAxisAngle = -174.10", 84.1), 95.9, 1e-9);
  EXPECT_THAT(open_scan(stack).notes, Contains(HasSubstr("IMOD reverses")));
}

TEST_F(TiltSeries, NamesakesAreNotMistakenForTheRawStack) {
  fs::rename(mdoc, scratch / "TS.mdoc");
  list("TS.tlt", sorted);
  for (const char* name : {"TS.ali", "TS_ali.mrc"}) {
    fs::copy(stack, scratch / name);
    EXPECT_THAT(open_scan(scratch / name).metadata.angles, degrees_are(sorted));
    EXPECT_EQ(open_scan(scratch / name).metadata.axis_angle, 0);
  }
  Sample part = random_stack({2, 6, 8});
  part.info.metadata.angles = {1, 2};
  save(scratch / "TS.h5", part);
  EXPECT_THAT(open_scan(scratch / "TS.h5").metadata.angles, Pointwise(testing::DoubleEq(), {1, 2}));
  EXPECT_FALSE(open_scan(scratch / "TS.h5").metadata.axis_angle);
  save_stack({30, 6, 8}, 5);
  fs::copy(stack, scratch / "TS.rec");
  for (const char* name : {"TS.mrc", "TS.rec"}) EXPECT_TRUE(is_volume(open_scan(scratch / name).metadata));
}

TEST_F(TiltSeries, AFaultyMdocIsRefusedWithTheLine) {
  const auto open_with = [&](const std::string& from, const char* to) {
    std::string text = described();
    write_text(mdoc, text.replace(text.find(from), from.size(), to));
    open_scan(stack);
  };
  EXPECT_ERROR(open_with("TiltAngle = 3", "TiltAngle = nan"), InputError, "line 16 of");
  EXPECT_ERROR(open_with("ZValue = 2", "ZValue = 1"), InputError, "ZValue = 1 occurs twice");
  EXPECT_ERROR(open_with("ZValue = 2", "ZValue = two"), InputError, "'two' is no ZValue");
}

TEST_F(TiltSeries, ReadsRealSideFiles) {
  REQUIRE_DATA();
  const fs::path formats = data_folder() / "formats";
  save_stack({41, 239, 231});
  const Metadata metadata = open_scan(stack, {.mdoc = formats / "mdoc_teamtomo/tilt_series.mdoc"}).metadata;
  EXPECT_DOUBLE_EQ(metadata.angles.at(39), -59.9986 * degree);
  EXPECT_EQ(metadata.acquisition_order, (Range{0, 41}.indices()));
  EXPECT_THAT(metadata.prior_doses, IsEmpty());
  EXPECT_THAT(metadata.axis_angle, Optional(DoubleNear(85.3 * degree, 1e-12)));
  EXPECT_THAT(metadata.pixel_size, Optional(DoubleNear(21.6e-7, 1e-18)));
  EXPECT_ERROR(open_scan(stack, {.mdoc = formats / "mdoc_teamtomo/frame_set_single.mdoc"}), InputError,
               "has no ZValue section");

  const fs::path real = formats / "imod_etomo/TS_001.xf";
  const std::vector<ImodTransform> transforms = read_transforms(real);
  EXPECT_EQ(transforms.size(), read_angle_list(formats / "imod_etomo/TS_001.tlt").size());
  write_transforms(scratch / "a.xf", transforms, false);
  EXPECT_EQ(read_text(scratch / "a.xf"), read_text(real));
}

TEST(Imod, TransformsAndTiltsAreWrittenInItsColumns) {
  const Scratch scratch;
  write_transforms(scratch / "a.xf", std::vector<ImodTransform>{{0.1, 0.9, -0.8, 0.2, 2.3954, -12345678.5}},
                   false);
  EXPECT_EQ(read_text(scratch / "a.xf"),
            "   0.1000000   0.9000000  -0.8000000   0.2000000       2.395 -12345678.500\n");
  const ImodTransform t = read_transforms(scratch / "a.xf").at(0);
  EXPECT_THAT((std::array{t.a11, t.a12, t.a21, t.a22, t.dx, t.dy}),
              ElementsAre(0.1, 0.9, -0.8, 0.2, 2.395, -12345678.5));
  EXPECT_ERROR(write_transforms(scratch / "a.xf", {}, false), FileError, "exists already");
  write_tilts(scratch / "a.tlt", std::array{-1.125 * degree, 3 * degree}, false);
  EXPECT_EQ(read_text(scratch / "a.tlt"), "   -1.1250\n    3.0000\n");
  EXPECT_THAT(read_angle_list(scratch / "a.tlt"), degrees_are({-1.125, 3}));
}

TEST(Imod, FaultyTransformsAreRefusedWithTheLine) {
  const Scratch scratch;
  const auto read = [&](const std::string& second) {
    write_text(scratch / "a.xf", "1 0 0 1 0 0\r\n\r\n" + second);
    read_transforms(scratch / "a.xf");
  };
  EXPECT_ERROR(read("1 0 0 1 0"), InputError, "line 3 of");
  EXPECT_ERROR(read("1 0 0 1 nan 0"), InputError, "has 'nan' for a number");
  EXPECT_ERROR(read("1 2 2 4 0 0"), InputError, "cannot be inverted");
}

}  // namespace
}  // namespace tomolith::test
