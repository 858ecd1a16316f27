#include <tiffio.h>

#include "io/files.hpp"

namespace tomolith::test {
namespace {

/// How another program might store a stack.
struct Form {
  const char* mode = "w";
  int compression = COMPRESSION_NONE;
  int strip_rows = 4;
  bool tiled = false;
  bool backwards = false;  ///< The last strip comes first in the file.
  std::function<void(TIFF*)> adjust = [](TIFF*) {};
};

void write_tiff(const fs::path& path, const Sample& sample, const Form& form) {
  const auto [pages, height, width] = sample.info.shape;
  const Index size = size_of(sample.info.type);
  const Index block_height = form.tiled ? 16 : form.strip_rows;
  const Index block_width = form.tiled ? 32 : width;
  const Index across = divide_up(width, block_width);
  const Index blocks = divide_up(height, block_height) * across;
  TIFF* tiff = TIFFOpen(path.c_str(), form.mode);
  for (Index page = 0; page < pages; ++page) {
    const auto set = [&](int tag, Index value) { TIFFSetField(tiff, tag, static_cast<int>(value)); };
    set(TIFFTAG_IMAGEWIDTH, width);
    set(TIFFTAG_IMAGELENGTH, height);
    set(TIFFTAG_BITSPERSAMPLE, 8 * size);
    set(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    set(TIFFTAG_COMPRESSION, form.compression);
    set(form.tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, block_height);
    if (form.tiled) set(TIFFTAG_TILEWIDTH, block_width);
    form.adjust(tiff);
    for (Index i = 0; i < blocks; ++i) {
      const Index block = form.backwards ? blocks - 1 - i : i;
      const Index top = block / across * block_height;
      const Index left = block % across * block_width;
      const Index rows = std::min(block_height, height - top);
      Bytes bytes((form.tiled ? block_height : rows) * block_width * size);
      for (Index row = 0; row < rows; ++row) {
        std::memcpy(&bytes[row * block_width * size],
                    &sample.bytes[((page * height + top + row) * width + left) * size],
                    std::min(block_width, width - left) * size);
      }
      (form.tiled ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip)(tiff, block, bytes.data(),
                                                                  std::ssize(bytes));
    }
    TIFFWriteDirectory(tiff);
  }
  TIFFClose(tiff);
}

template <class Value>
Form with_tag(int tag, Value value, const char* mode = "w") {
  return {.mode = mode, .adjust = [=](TIFF* tiff) { TIFFSetField(tiff, tag, value); }};
}

/// A counter of this process, such as "rchar:" for the bytes it has read.
Index io_count(const std::string& name) {
  const std::string text = read_text("/proc/self/io");
  return text.empty() ? -1 : std::stoll(text.substr(text.find(name) + name.size()));
}

class TiffFiles : public testing::Test {
 protected:
  Scratch scratch;
  fs::path path = scratch / "a.tif";

  /// One image of 1 x 2 that starts with `value`.
  void put(const std::string& name, float value) const {
    save(scratch / name, counting_stack({1, 1, 2}, value));
  }
  static std::vector<float> firsts(const Reader& stack) {
    std::vector<float> values(stack.info().shape.z);
    stack.read_float(Range{0, std::ssize(values)}.indices(), {0, 1}, {0, 1}, values.data());
    return values;
  }
};

TEST_F(TiffFiles, ReadsStripsTilesCodecsAndByteOrders) {
  const Sample sample = random_stack({3, 37, 45});
  unsigned seed = 0;
  for (const char* mode : {"wl", "wb", "w8l", "w8b"}) {
    for (const int compression :
         {COMPRESSION_NONE, COMPRESSION_LZW, COMPRESSION_ADOBE_DEFLATE, COMPRESSION_PACKBITS}) {
      for (const Form& form : {Form{mode, compression, 37},
                               {mode, compression, 5},
                               {mode, compression, 5, false, true},
                               {mode, compression, 0, true}}) {
        write_tiff(path, sample, form);
        expect_same(*open_stack(path), sample, ++seed);
      }
    }
  }
}

TEST_F(TiffFiles, LibtiffAndImageJFindWhatTheyNeedInOurStack) {
  Sample sample = random_stack({3, 7, 9});
  sample.info.metadata.voxel_size = {2e-3, 0.25e-3, 0.5e-3};
  save(path, sample);
  TIFF* tiff = TIFFOpen(path.c_str(), "r");
  const char* description = "";
  std::array<float, 2> resolution{};
  TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &description);
  TIFFGetField(tiff, TIFFTAG_XRESOLUTION, &resolution[0]);
  TIFFGetField(tiff, TIFFTAG_YRESOLUTION, &resolution[1]);
  EXPECT_THAT(description, testing::StartsWith("ImageJ=1.11a\nimages=3\nslices=3\nunit=um\nspacing=2\n"));
  EXPECT_THAT(resolution, ElementsAre(2, 4));
  EXPECT_EQ(read_text(path).substr(TIFFGetStrileOffset(tiff, 0), sample.bytes.size()), as_text(sample.bytes));
  Bytes pages(sample.bytes.size());
  for (Index page = 0; page < 3; ++page, TIFFReadDirectory(tiff))
    TIFFReadEncodedStrip(tiff, 0, &pages[page * 126], 126);
  TIFFClose(tiff);
  EXPECT_TRUE(pages == sample.bytes);
}

TEST_F(TiffFiles, ReadsImageJsStackOfOneDirectoryWithItsScale) {
  const Sample sample = random_stack({4, 6, 5});
  // The first frame is described, and the others follow it in the same strip.
  TIFF* tiff = TIFFOpen(path.c_str(), "w");
  TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, 5);
  TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, 6);
  TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 16);
  TIFFSetField(tiff, TIFFTAG_XRESOLUTION, 4.0);
  TIFFSetField(tiff, TIFFTAG_YRESOLUTION, 2.0);
  TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, "ImageJ=1.53\nimages=4\nunit=\\u00B5m\nspacing=2.0\n");
  TIFFWriteRawStrip(tiff, 0, Bytes(sample.bytes).data(), std::ssize(sample.bytes));
  TIFFClose(tiff);
  expect_same(*open_stack(path), sample);
  EXPECT_EQ(open_stack(path)->info().metadata.voxel_size, (std::array{2e-3, 0.5e-3, 0.25e-3}));

  std::string text = read_text(path);
  write_text(path, text.replace(text.find("images=4"), 10, "images=99\n"));
  EXPECT_ERROR(open_stack(path), FileError, "promises 5940");
}

TEST_F(TiffFiles, NamesWhatItRefusesOrIgnores) {
  const Sample sample = random_stack({2, 4, 6});
  write_tiff(path, sample, with_tag(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_RGB));
  EXPECT_ERROR(open_stack(path), FileError, "colour image");
  write_tiff(path, sample, with_tag(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_COMPLEXINT));
  EXPECT_ERROR(open_stack(path), FileError, "16-bit complex");
  write_tiff(path, sample, with_tag(TIFFTAG_IMAGEDESCRIPTION, "ImageJ=1\nchannels=2\nslices=2\n"));
  EXPECT_ERROR(open_stack(path), FileError, "hyperstack");
  write_tiff(path, sample, with_tag(TIFFTAG_ORIENTATION, ORIENTATION_BOTLEFT));
  EXPECT_THAT(open_stack(path)->notes(), ElementsAre(HasSubstr("orientation")));

  write_tiff(path, sample, {});
  write_tiff(path, random_stack({1, 2, 3}), with_tag(TIFFTAG_SUBFILETYPE, FILETYPE_REDUCEDIMAGE, "a"));
  expect_same(*open_stack(path), sample);
  write_tiff(path, random_stack({1, 2, 3}), {"a"});
  EXPECT_ERROR(open_stack(path), FileError, "is 2 x 3 uint16, but page 0 is 4 x 6");
}

TEST_F(TiffFiles, RefusesACompressedStackCutAnywhere) {
  write_tiff(path, random_stack({3, 9, 5}), {.compression = COMPRESSION_LZW});
  for (Index size = fs::file_size(path) - 1; size >= 0; --size) {
    fs::resize_file(path, size);
    EXPECT_ERROR(open_stack(path), FileError, "cut off") << size << " bytes";
  }
}

TEST_F(TiffFiles, ReadsOnlyTheRowsAskedForInOneCallPerFrame) {
  if (io_count("rchar:") < 0) GTEST_SKIP() << "this kernel does not count reads";
  write_tiff(path, random_stack({10, 400, 500}), {.strip_rows = 1});
  const auto stack = open_stack(path);
  Bytes band(10 * 20 * 1000);
  const Index bytes = io_count("rchar:");
  const Index calls = io_count("syscr:");
  stack->read(Range{0, 10}.indices(), {100, 120}, {0, 500}, band.data());
  // Reading the counters counts too.
  EXPECT_LE(io_count("syscr:") - calls, 10 + 4);
  EXPECT_LE(io_count("rchar:") - bytes, std::ssize(band) + 1000);
}

TEST_F(TiffFiles, OpensThousandsOfPagesWithAFewReadsEach) {
  if (io_count("syscr:") < 0) GTEST_SKIP() << "this kernel does not count reads";
  const Sample sample = random_stack({3000, 2, 2});
  write_tiff(path, sample, {.compression = COMPRESSION_PACKBITS});
  const Index calls = io_count("syscr:");
  EXPECT_TRUE(all_bytes(*open_stack(path)) == sample.bytes);
  EXPECT_LT(io_count("syscr:") - calls, 3000 * 20);
}

TEST_F(TiffFiles, AFolderHoldsNoDescriptors) {
  save(scratch.path(), random_stack({300, 2, 2}));
  const auto descriptors = [] { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); };
  const auto before = descriptors();
  const auto stack = open_stack(scratch.path());
  expect_same(*stack, random_stack({300, 2, 2}));
  EXPECT_EQ(descriptors(), before);
}

TEST_F(TiffFiles, AFolderIsInNumericOrderAndNamesGapsAndStrays) {
  put("p_10.tif", 10);
  put("p_2.TIF", 2);
  put("p_1.tiff", 1);
  put("p_009.tif", 9);
  put("p_011.tif", 11);
  put("p.tif", 99);
  write_text(scratch / "._p_3.tif", "hidden");
  write_text(scratch / "Thumbs.db", "stray");
  fs::create_directory(scratch / "p_4.tif");
  const auto stack = open_stack(scratch.path());
  EXPECT_THAT(firsts(*stack), ElementsAre(1, 2, 9, 10, 11));
  EXPECT_THAT(stack->notes(),
              ElementsAre(HasSubstr("Thumbs.db"), "left out p.tif", HasSubstr("numbered 3 to 8")));
  EXPECT_THAT(firsts(*open_stack(scratch / "p_*.tif")), ElementsAre(2, 9, 10, 11));
}

TEST_F(TiffFiles, AFolderGivesEveryPageOfEveryFile) {
  save(scratch / "part_1.tif", counting_stack({2, 3, 4}));
  save(scratch / "part_2.tif", counting_stack({3, 3, 4}, 24));
  expect_same(*open_stack(scratch.path()), counting_stack({5, 3, 4}));
}

TEST_F(TiffFiles, AFolderThatIsUnclearIsRefusedByName) {
  EXPECT_ERROR(open_stack(scratch.path()), FileError, "found no images");
  EXPECT_ERROR(open_stack(scratch / "*.tif"), FileError, "no file matches");
  for (const char* name : {"a_1.tif", "a_2.tif", "b_1.tif", "b_2.tif"}) put(name, 0);
  EXPECT_ERROR(open_stack(scratch.path()), InputError, "a_*.tif (2 files), b_*.tif (2 files)");
  put("a_02.tif", 0);
  EXPECT_ERROR(open_stack(scratch / "a_*"), InputError, "have the same number");
  save(scratch / "b_3.tif", counting_stack({1, 2, 2}));
  EXPECT_ERROR(open_stack(scratch / "b_*"), FileError, "b_3.tif is 2 x 2 float32, but");
}

TEST_F(TiffFiles, FlatsInTheFolderNeverBecomeProjections) {
  for (const int i : {1, 2, 3}) put("scan_" + std::to_string(i) + ".tif", i);
  put("scan_flat_1.tif", 50);
  put("scan_flat_2.tif", 51);
  put("Dark.tif", 7);
  for (const fs::path& name : {scratch.path(), scratch / "*.tif"}) {
    const Scan scan = open_scan(name);
    EXPECT_THAT(firsts(*scan.projections), ElementsAre(1, 2, 3));
    EXPECT_THAT(scan.notes, ElementsAre(HasSubstr("left out scan_flat_*.tif (2 files), Dark.tif")));
  }
  const Scan whole = open_scan(scratch.path(), {.flats = scratch.path(), .darks = scratch.path()});
  EXPECT_THAT(firsts(*whole.projections), ElementsAre(1, 2, 3));
  EXPECT_THAT(firsts(*whole.flats), ElementsAre(50, 51));
  EXPECT_THAT(firsts(*whole.darks), ElementsAre(7));
  EXPECT_THAT(firsts(*open_scan(scratch.path(), {.flats = scratch / "./scan_1.tif"}).projections),
              ElementsAre(2, 3));
  EXPECT_ERROR(open_scan(scratch / "scan_?.tif", {.flats = scratch / "scan_?.tif"}), InputError,
               "leave no images");
  put("ob_1.tif", 50);
  put("ob_2.tif", 50);
  EXPECT_ERROR(open_scan(scratch.path()), InputError, "ob_*.tif (2 files)");
}

TEST_F(TiffFiles, AFolderKeepsOnlyTheMetadataOnWhichItsFilesAgree) {
  Sample sample = counting_stack({1, 1, 2});
  sample.info.metadata = {.pixel_size = 1, .center = 1, .settings = {{"rows", "0"}, {"filter", "ramp"}}};
  save(scratch / "a_1.tif", sample);
  sample.info.metadata = {.pixel_size = 1, .center = 2, .settings = {{"rows", "1"}, {"filter", "ramp"}}};
  save(scratch / "a_2.tif", sample);
  const auto stack = open_stack(scratch.path());
  EXPECT_EQ(stack->info().metadata.pixel_size, 1);
  EXPECT_EQ(stack->info().metadata.center, std::nullopt);
  EXPECT_THAT(stack->info().metadata.settings, ElementsAre(testing::Pair("filter", "ramp")));
  EXPECT_THAT(stack->notes(), ElementsAre(HasSubstr("disagree on their center")));
}

}  // namespace
}  // namespace tomolith::test
