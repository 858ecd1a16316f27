#include "io/files.hpp"

namespace tomolith::test {
namespace {

using testing::Pair;

class Scans : public testing::Test {
 protected:
  Scans() { save(path, random_stack({4, 2, 3})); }

  /// The degrees that a list with this text gives to the four views.
  std::vector<double> listed(const std::string& text, const char* name = "angles.txt") const {
    write_text(scratch / name, text);
    std::vector<double> angles = open_scan(path, {.angles = scratch / name}).metadata.angles;
    for (double& angle : angles) angle /= degree;
    return angles;
  }
  static auto are(const std::vector<double>& degrees) {
    return testing::Pointwise(testing::DoubleEq(), degrees);
  }

  Scratch scratch;
  fs::path path = scratch / "scan.tif";
};

TEST_F(Scans, NothingIsInvented) {
  const Scan scan = open_scan(path);
  EXPECT_THAT(scan.metadata.angles, IsEmpty());
  EXPECT_FALSE(scan.flats || scan.darks || scan.metadata.values || scan.metadata.pixel_size ||
               scan.metadata.center);
  EXPECT_THAT(scan.sources, ElementsAre(Pair("projections", "TIFF")));
}

TEST_F(Scans, OptionsOverrideTheFile) {
  Sample sample = random_stack({4, 2, 3});
  sample.info.metadata = {.pixel_size = 1, .angles = {3, 2, 1, 0}, .center = 0.5, .values = Values::linear};
  save(path, sample, {.overwrite = true});
  EXPECT_THAT(open_scan(path).metadata.angles, ElementsAre(3, 2, 1, 0));
  EXPECT_EQ(open_scan(path).metadata.values, Values::linear);
  ScanOptions options;
  const Options declared(&options);
  declared.set("arc", "180");
  declared.set("pixel-size", "0.5mm");
  declared.set("values", "attenuation");
  const Scan scan = open_scan(path, options);
  EXPECT_THAT(scan.metadata.angles, are({0, 45 * degree, 90 * degree, 135 * degree}));
  EXPECT_EQ(scan.metadata.pixel_size, 0.5);
  EXPECT_EQ(scan.metadata.values, Values::attenuation);
  EXPECT_THAT(scan.sources, ElementsAre(Pair("projections", "TIFF"), Pair("angles", "--arc 180"),
                                        Pair("pixel size", "--pixel-size"),
                                        Pair("center", "the file's metadata"), Pair("values", "--values")));
  declared.set("endpoint", "true");
  EXPECT_THAT(open_scan(path, options).metadata.angles, are({0, 60 * degree, 120 * degree, 180 * degree}));
}

TEST_F(Scans, OptionsThatContradictAreRefused) {
  EXPECT_ERROR(open_scan(path, {.angles = "a.txt", .arc = 1.0}), InputError, "give one of them");
  EXPECT_ERROR(open_scan(path, {.endpoint = true}), InputError, "give --arc");
  EXPECT_ERROR(open_scan(path, {.arc = 0.0}), InputError, "--arc is 0");
  EXPECT_ERROR(open_scan(path, {.pixel_size = -1.0}), InputError, "--pixel-size");
}

TEST_F(Scans, FlatsAndDarksComeFromTheFileOrAnother) {
  const Sample flats = random_stack({3, 2, 3}, DataType::uint16, 2);
  const Sample darks = counting_stack({2, 2, 3});
  const std::string other = scratch / "other.h5";
  save(other, random_stack({4, 2, 3}), {.flats = flats.reader(), .darks = darks.reader()});
  for (const Scan& scan : {open_scan(other), open_scan(path, {.flats = other, .darks = other})}) {
    expect_same(*scan.flats, flats);
    expect_same(*scan.darks, darks);
    EXPECT_EQ(scan.metadata.values, Values::counts);
  }
  expect_same(*open_scan(path, {.flats = other + ":/exchange/data_dark"}).flats, darks);
  save(other, random_stack({4, 2, 3}), {.overwrite = true, .flats = flats.reader()});
  EXPECT_ERROR(open_scan(path, {.darks = other}), InputError, "a scan without darks");
}

TEST_F(Scans, UnusableFlatsAreRefused) {
  save(scratch / "wide.npy", random_stack({1, 2, 4}));
  save(scratch / "zero.npy", {{{2, 2, 3}, DataType::uint8}, Bytes(12)});
  EXPECT_ERROR(open_scan(path, {.flats = scratch / "wide.npy"}), InputError,
               "are 2 x 4, but the projections are 2 x 3");
  EXPECT_ERROR(open_scan(path, {.flats = scratch / "zero.npy"}), InputError, "all zero");
  EXPECT_ERROR(open_scan(path, {.darks = scratch / "none.tif"}), FileError, "none.tif");
}

TEST_F(Scans, AnImageIsASinogramUnlessItHasOneAngle) {
  Sample image = counting_stack({1, 6, 5});
  save(scratch / "image.tif", image);
  save(scratch / "flat.tif", counting_stack({1, 3, 5}, 1));
  const Scan scan = open_scan(scratch / "image.tif", {.flats = scratch / "flat.tif", .arc = 1.0});
  expect_same(*scan.projections, counting_stack({6, 1, 5}));
  expect_same(*scan.flats, counting_stack({3, 1, 5}, 1));
  EXPECT_EQ(scan.metadata.angles.size(), 6);
  image.info.metadata.angles = {0.3};
  save(scratch / "view.h5", image);
  expect_same(*open_scan(scratch / "view.h5").projections, image);
}

TEST_F(Scans, AnglesAreReadAsPeopleTypeAndSpreadsheetsSaveThem) {
  std::string wide = "\xff\xfe";
  for (const char letter : std::string("-30\r\n0.5\r\n45\r\n90.25")) wide += {letter, '\0'};
  for (const std::string& text : std::vector<std::string>{
           "-30\n0.5\n45\n90.25\n", "\ufeff-30\r\n0.5\r\n45\r\n90.25", "-30\r0.5\r45\r90.25\r", wide,
           "Scan 12\n\nAngle (deg)\n-30\n\n  0.5\t\n45 # again\n# gone\n+9.025e1\n\n", "-30,0.5,45,90.25",
           "-30, 0.5, 45, 90.25,", "-30 0.5\t45 90.25", "[-30.0, 0.5, 45.0, 90.25]", "-30;0,5;45;90,25",
           "-30\n0,5\n45\n90,25\n", "angle;\n-30;\n0,5;\n;\n45;\n90,25;\n",
           "\"-30\"\n\"0,5\"\n\"45\"\n\"90,25\"\n", "-30,,\n0.5,,\n45,,\n90.25,,\n,,\n",
           "angle,note\n-30,a\n0.5,b\n45,c\n90.25,d\n", "No.;Theta (deg)\n1;-30\n2;0,5\n3;45\n4;90,25\n",
           "Angle, measured\n-30,0\n0,5\n45,0\n90,25\n", "\u221230°\n0.5°\n45°\n90.25°\n"}) {
    EXPECT_THAT(listed(text), are({-30, 0.5, 45, 90.25})) << text;
  }
  EXPECT_THAT(listed("0,45,90,135"), are({0, 45, 90, 135}));
  EXPECT_THAT(listed("frame,angle\n7,0\n8,45\n9,90\n10,135\n"), are({0, 45, 90, 135}));
  EXPECT_THAT(listed("0,0\n1,0\n2,0\n3,0\n"), are({0, 1, 2, 3}));
  EXPECT_THAT(
      listed(npy_header("{'descr': '|i1', 'fortran_order': False, 'shape': (4,)}") + "\xf6\x0a\x14\x1e",
             "a.npy"),
      are({-10, 10, 20, 30}));
}

TEST_F(Scans, DoubtfulAnglesAreRefusedWithTheirPlace) {
  EXPECT_ERROR(listed("0\n45\n90\n"), InputError, "has 3 angles, but there are 4 views");
  EXPECT_ERROR(listed("0\n45\nNaN\n135\n"), InputError, "line 3");
  EXPECT_ERROR(listed("0\n45\n9O\n135\n"), InputError, "'9o' is not an angle");
  EXPECT_ERROR(listed("0,0\n1,45\n2,90\n3,135\n"), InputError, "ambiguous: '1,45'");
  EXPECT_ERROR(listed("0 0.0\n1 45.0\n"), InputError, "has 2 columns");
  EXPECT_ERROR(listed("set angle,true angle\n0.0,0.1\n45.0,45.1\n"), InputError, "has 2 columns");
  EXPECT_ERROR(listed("angle,time\n0.0,1\n,2\n"), InputError, "line 3");
  EXPECT_ERROR(listed("0\n45\n#N/A\n90\n135\n"), InputError, "line 3: '#n/a' is not a number");
  EXPECT_ERROR(listed("angle\n"), InputError, "holds no angles");
  EXPECT_ERROR(listed(read_text(path)), InputError, "no list of angles");
}

TEST_F(Scans, RadiansNeverPassForDegrees) {
  EXPECT_ERROR(listed("0\n0.785\n1.571\n2.356\n"), InputError, "looks like radians");
  EXPECT_ERROR(listed("# radians\n0\n60\n120\n179\n"), InputError, "looks like degrees");
  EXPECT_THAT(listed("# degrees\n0\n0.5\n1\n2\n"), are({0, 0.5, 1, 2}));
  EXPECT_THAT(listed("theta [rad]\n0\n0.5\n1\n2\n"), are({0, 0.5 / degree, 1 / degree, 2 / degree}));
}

}  // namespace
}  // namespace tomolith::test
