#include "tomolith/io/image.hpp"

#include <png.h>
#include <tiffio.h>

#include "io/files.hpp"

namespace tomolith::test {
namespace {

class ColourImage : public testing::Test {
 protected:
  /// Through libpng's own simple writer.
  void save_png(png_uint_32 format, const std::vector<std::uint8_t>& pixels,
                const std::vector<std::uint8_t>& palette = {}) const {
    png_image png{.version = PNG_IMAGE_VERSION, .width = 2, .height = 1, .format = format};
    png.colormap_entries = palette.size() / PNG_IMAGE_SAMPLE_CHANNELS(format);
    ASSERT_NE(png_image_write_to_file(&png, path.c_str(), 0, pixels.data(), 0, palette.data()), 0);
  }

  Scratch scratch;
  fs::path path = scratch / "a.png";
};

TEST_F(ColourImage, ReadsChannelsAndPalettes) {
  save_png(PNG_FORMAT_RGB, {1, 2, 3, 4, 5, 6});
  EXPECT_THAT(read_image(path).samples, ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(to_grey(read_image(path)).samples,
              ElementsAre(testing::FloatNear(1.8149, 1e-6), testing::FloatNear(4.8146, 1e-6)));
  save_png(PNG_FORMAT_RGBA_COLORMAP, {1, 0}, {1, 2, 3, 4, 5, 6, 7, 255});
  EXPECT_THAT(read_image(path).samples, ElementsAre(5, 1, 6, 2, 7, 3, 255, 4));
}

TEST_F(ColourImage, KeepsEveryValue) {
  for (const DataType type : {DataType::uint8, DataType::uint16}) {
    for (const Index channels : {1, 2, 3, 4}) {
      Image image{{channels, 5, 7}, type, noise(channels * 35, 1, 0, type == DataType::uint8 ? 255 : 65535)};
      for (float& sample : image.samples) sample = std::floor(sample);
      write_image(path, image, true);
      const Image found = read_image(path);
      EXPECT_EQ(found.shape, image.shape);
      EXPECT_EQ(found.type, type);
      EXPECT_EQ(found.samples, image.samples);
    }
  }
}

TEST_F(ColourImage, RoundsAndClipsOnlyIntegers) {
  Image image{{1, 1, 4}, DataType::uint8, {-3, 1.75, 300, NAN}};
  write_image(path, image, false);
  EXPECT_THAT(read_image(path).samples, ElementsAre(0, 2, 255, 0));
  image.type = DataType::float32;
  write_image(scratch / "a.tif", image, false);
  EXPECT_THAT(read_image(scratch / "a.tif").samples, ElementsAre(-3, 1.75, 300, testing::IsNan()));
}

/// Two pages of 20 x 18 in tiles of 16, where each sample is its position in `(page, channel, row, column)`.
void save_tiled_colours(const fs::path& path, Index planes) {
  TIFF* tiff = TIFFOpen(path.c_str(), "wb");
  for (Index page = 0; page < 2; ++page) {
    for (const auto& [tag, value] :
         {std::pair(TIFFTAG_IMAGEWIDTH, 18),
          {TIFFTAG_IMAGELENGTH, 20},
          {TIFFTAG_TILEWIDTH, 16},
          {TIFFTAG_TILELENGTH, 16},
          {TIFFTAG_BITSPERSAMPLE, 16},
          {TIFFTAG_SAMPLESPERPIXEL, 3},
          {TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_RGB},
          {TIFFTAG_COMPRESSION, COMPRESSION_LZW},
          {TIFFTAG_PLANARCONFIG, planes == 3 ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG}})
      TIFFSetField(tiff, tag, value);
    const Index together = 3 / planes;
    for (Index tile = 0; tile < 4 * planes; ++tile) {
      std::vector<std::uint16_t> samples(256 * together);
      for (Index i = 0; i < std::ssize(samples); ++i) {
        const Index channel = tile / 4 + i % together;
        samples[i] = ((page * 3 + channel) * 20 + tile / 2 % 2 * 16 + i / together / 16) * 18 +
                     tile % 2 * 16 + i / together % 16;
      }
      TIFFWriteEncodedTile(tiff, tile, samples.data(), 2 * std::ssize(samples));
    }
    TIFFWriteDirectory(tiff);
  }
  TIFFClose(tiff);
}

TEST_F(ColourImage, ReadsThePagesOfAColourTiff) {
  std::vector<float> second(3 * 20 * 18);
  std::iota(second.begin(), second.end(), 3 * 20 * 18);
  for (const Index planes : {1, 3}) {
    save_tiled_colours(scratch / "a.tif", planes);
    const Images images = open_images(scratch / "a.tif");
    EXPECT_EQ(images.read(1).samples, second);
    ASSERT_EQ(images.grey->info().shape, (Shape{2, 20, 18}));
    EXPECT_NEAR(all_floats(*images.grey)[361], 0.2989 * 1081 + 0.5870 * 1441 + 0.1140 * 1801, 1e-3);
  }
}

TEST_F(ColourImage, RefusesStacksAndKeepsAnExistingFile) {
  save(scratch / "b.tif", counting_stack({2, 3, 4}));
  EXPECT_ERROR(read_image(scratch / "b.tif"), InputError, "2 frames");
  const Image image{{3, 1, 1}, DataType::uint8, {1, 2, 3}};
  EXPECT_ERROR(write_image(scratch / "a.npy", image, false), InputError, "colours need a .png");
  EXPECT_ERROR(write_image(path, {{3, 2, 2}}, false), InputError, "all their samples");
  write_text(path, "mine");
  EXPECT_ERROR(write_image(path, image, false), FileError, "--overwrite");
  EXPECT_EQ(read_text(path), "mine");
}

}  // namespace
}  // namespace tomolith::test
