#include "tomolith/io/picture.hpp"

#include <png.h>

#include "io/files.hpp"

namespace tomolith::test {
namespace {

struct Image {
  explicit Image(const fs::path& path) {
    png_image png{.version = PNG_IMAGE_VERSION};
    png_image_begin_read_from_file(&png, path.c_str());
    png.format = PNG_FORMAT_RGB;
    height = png.height;
    width = png.width;
    pixels.resize(3 * height * width);
    png_image_finish_read(&png, nullptr, pixels.data(), 0, nullptr);
  }
  int at(Index y, Index x, Index channel = 0) const { return pixels.at(3 * (y * width + x) + channel); }
  /// The middle row of the blue in a column, or NaN.
  double blue_row(Index x, Index top, Index bottom) const {
    double sum = 0;
    double count = 0;
    for (Index y = top; y < bottom; ++y) {
      if (at(y, x, 2) - at(y, x) > 50) sum += y, ++count;
    }
    return sum / count;
  }

  Index height = 0;
  Index width = 0;
  std::vector<std::uint8_t> pixels;
};

class Picture : public testing::Test {
 protected:
  std::array<double, 2> draw(const std::vector<Panel>& panels,
                             std::optional<std::array<double, 2>> window = {}) const {
    return write_picture(path, panels, window, true);
  }

  Scratch scratch;
  fs::path path = scratch / "a.png";
};

TEST_F(Picture, EnlargesATinyImageByAWholeFactorTheRightWayUp) {
  EXPECT_THAT(draw({{"", 2, 3, {0, 1, 2, 3, 9, -9}}}, {{0, 5}}), ElementsAre(0, 5));
  const Image image(path);
  ASSERT_EQ(image.height, 2 * 86);
  ASSERT_EQ(image.width, 3 * 86);
  const std::array greys{0, 51, 102, 153, 255, 0};
  for (Index y = 0; y < image.height; ++y) {
    for (Index x = 0; x < image.width; ++x) ASSERT_EQ(image.at(y, x), greys.at(y / 86 * 3 + x / 86));
  }
  EXPECT_ERROR(open_stack(path), FileError, "colour image");
}

TEST_F(Picture, TheWindowIgnoresOutliersAndWhatIsNoNumber) {
  Panel panel{"", 100, 100, noise(10000, 1, 2, 3)};
  std::ranges::copy(std::array{NAN, INFINITY, -INFINITY, 1e9F}, panel.pixels.begin());
  EXPECT_THAT(draw({panel}), ElementsAre(testing::DoubleNear(2, 0.01), testing::DoubleNear(3, 0.01)));
  EXPECT_THAT(draw({{"", 1, 2, {NAN, NAN}}}), ElementsAre(0, 1));
  EXPECT_THAT(draw({{"", 1, 2, {4, 4}}}), ElementsAre(0, 8));
}

TEST_F(Picture, PanelsFillAGridUnderTheirLabels) {
  std::vector<Panel> panels;
  for (const float level : {1.F, 2.F, 3.F, 4.F, 5.F})
    panels.push_back({level == 1 ? "bad \xff" : "center 2.5", 1, 1, {level}});
  draw(panels, {{0, 5}});
  const Image image(path);
  ASSERT_EQ(image.width, 3 * 260 - 4);
  for (Index i = 0; i < 5; ++i) EXPECT_EQ(image.at(i / 3 * 278 + 100, i % 3 * 260 + 100), 51 * (i + 1));
  int ink = 0;
  for (Index i = 0; i < 18 * 256; ++i) ink += image.at(i / 256, 260 + i % 256) > 128 ? 1 : 0;
  EXPECT_GT(ink, 30);
}

TEST_F(Picture, ThinsAnImageThatIsTooLongToDraw) {
  draw({{"", 70000, 3, noise(210000, 1)}});
  EXPECT_EQ(Image(path).height, 23334);
}

TEST_F(Picture, KeepsColoursAndCrossesTheMarks) {
  Panel panel{"", 6, 9, std::vector<float>(3 * 54, 10), {{7, 1}}};
  std::fill_n(&panel.pixels[2 * 54], 54, 30);
  write_picture(path, {&panel, 1}, {{0, 255}}, false, 1);
  const Image image(path);
  ASSERT_EQ(image.width, 9);
  for (Index y = 0; y < 6; ++y) {
    for (Index x = 0; x < 9; ++x) {
      const bool marked = (x == 7 && y <= 3) || (y == 1 && x >= 5);
      EXPECT_EQ(std::pair(image.at(y, x), image.at(y, x, 2)), marked ? std::pair(255, 0) : std::pair(10, 30));
    }
  }
}

TEST_F(Picture, ChartsShareALinearAxisAndBreakAtWhatIsNoNumber) {
  const std::vector<Chart> charts{{"a", {{"", {0, 100}, {-5, 5}}}},
                                  {"b", {{"", {0, 20, 30, 40, 50}, {1, 1, NAN, 2, 2}}}}};
  write_charts(path, charts, false);
  const Image image(path);
  const auto column = [](double x) { return static_cast<Index>(72 + 6.24 * x); };
  const auto upper = [&](double x) { return image.blue_row(column(x), 0, image.height / 2); };
  const auto lower = [&](double x) { return image.blue_row(column(x), image.height / 2, image.height); };
  EXPECT_LT(upper(90), upper(10) - 100);
  EXPECT_NEAR(upper(50), (upper(10) + upper(90)) / 2, 1);
  EXPECT_LT(lower(45), lower(10) - 100);
  EXPECT_THAT((std::array{lower(25), lower(35), lower(55)}), testing::Each(testing::IsNan()));
}

TEST_F(Picture, ChartsTakeAnyValuesButRefuseUnequalCounts) {
  for (const std::vector<double>& y :
       {std::vector<double>{0, 0}, {0.1, 0.1}, {-1e308, 1e308}, {0, 5e-324}, {1e17, 1e17 + 16}}) {
    write_charts(path, std::vector<Chart>{{"", {{"", {0, 1}, y}}}}, true);
    const Image image(path);
    EXPECT_GT(image.blue_row(380, 0, image.height), 0) << y[1];
  }
  write_charts(path, std::vector<Chart>{{"empty"}}, true);
  EXPECT_ERROR(write_charts(path, {}, true), InputError, "not 0");
  EXPECT_ERROR(write_charts(path, std::vector<Chart>{{"", {{"", {1, 2}, {1}}}}}, true), InputError,
               "2 values of x, but 1 of y");
}

TEST_F(Picture, RefusesBadInputAndKeepsAnExistingFile) {
  const std::vector<Panel> panels{{"", 1, 1, {1}}};
  EXPECT_ERROR(draw({}), InputError, "at least one panel");
  EXPECT_ERROR(draw({{"", 2, 2, {1}}}), InputError, "has 1 pixels");
  EXPECT_ERROR(draw(panels, {{1, 1}}), InputError, "grey window");
  EXPECT_ERROR(write_picture(scratch / "a.jpg", panels, {}, false), InputError, ".png");
  write_text(path, "mine");
  EXPECT_ERROR(write_picture(path, panels, {}, false), FileError, "--overwrite");
  EXPECT_EQ(read_text(path), "mine");
}

}  // namespace
}  // namespace tomolith::test
