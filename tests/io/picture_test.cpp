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
  int at(Index y, Index x) const { return pixels.at(3 * (y * width + x)); }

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
