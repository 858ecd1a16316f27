// Files that other programs wrote. The checksums are of what tifffile reads from them.
#include "io/files.hpp"

namespace tomolith::test {
namespace {

fs::path format_sample(const std::string& name) { return data_folder() / "formats" / name; }
fs::path real_scan(const std::string& name) { return data_folder() / "scans" / name; }

/// A sum that depends on the order of the samples.
double checksum(const Reader& stack) {
  double sum = 0;
  Index position = 0;
  for (const double value : all_floats(stack)) sum += value * static_cast<double>(position++ % 97 + 1);
  return sum;
}

TEST(Samples, TiffsReadAsTifffileReadsThem) {
  REQUIRE_DATA();
  for (const auto& [name, sum] : std::vector<std::pair<std::string, double>>{
           {"flower-minisblack-12.tif", 225792991.0},
           {"flower-minisblack-16.tif", 3614664060.0},
           {"flower-minisblack-32.tif", 236899215364320.0},
           {"gradient-1c-32b-float.tiff", 5991.097284231335},
           {"gradient-1c-64b-float.tiff", 5991.097284231335},
           {"int16.tif", 13534340.0},
           {"int16_zstd.tif", 13534340.0},
           {"minisblack-1c-16b.tiff", 35879925710.0},
           {"predictor-3-gray-f32.tif", 979635.4877693057},
           {"seq-1c-16b-bigendian-68f373a0.tiff", 1527729.0},
           {"seq-1c-16b-deflate-68f373a0.tiff", 1527729.0},
           {"seq-1c-16b-lzw-68f373a0.tiff", 1527729.0},
           {"seq-1c-16b-multistrip-68f373a0.tiff", 1527729.0},
           {"seq-1c-16b-tiled-68f373a0.tiff", 1527729.0},
           {"seq-1c-32f-390fe673.tiff", 5991.094251614064},
           {"seq-1c-32f-deflate-fpredict-390fe673.tiff", 5991.094251614064},
           {"seq-1c-8b-lzw-hpredict-20f3db0c.tiff", 1527729.0},
           {"seq-1c-8b-multipage-adeefdcc.tiff", 4854372.0},
           {"seq-1c-8b-packbits-20f3db0c.tiff", 1527729.0},
           {"seq-1c-8b-tiled-20f3db0c.tiff", 1527729.0},
           {"seq-1c-8b-tiled-bigtiff-20f3db0c.tiff", 1527729.0},
           {"seq-1c-8b-tiled-deflate-20f3db0c.tiff", 1527729.0},
           {"seq-1c-8b-tiled-lzw-20f3db0c.tiff", 1527729.0},
       }) {
    EXPECT_DOUBLE_EQ(checksum(*open_stack(format_sample("tiff_image_rs/" + name))), sum) << name;
  }
  EXPECT_ERROR(open_stack(format_sample("tiff_image_rs/BigTIFFMotorola.tif")), FileError, "colour image");
}

TEST(Samples, OneArrayReadsTheSameInEveryForm) {
  REQUIRE_DATA();
  const auto expected = open_stack(format_sample("generated/expected_u16.npy"));
  ASSERT_EQ(expected->info().shape, (Shape{4, 33, 47}));
  const Sample truth{expected->info(), all_bytes(*expected)};
  for (const std::string name :
       {"imagej_stack_be.tif", "imagej_one_ifd.tif", "bigtiff_tiled_deflate.tif", "vds_part*.h5"}) {
    SCOPED_TRACE(name);
    expect_same(*open_stack(format_sample("generated/" + name)), truth);
  }
  for (const char* dataset : {"contiguous", "big_endian", "gzip_shuffle", "lzf", "lz4", "zstd", "bzip2",
                              "blosc_lz4", "blosc_zstd", "bitshuffle_lz4"}) {
    SCOPED_TRACE(dataset);
    expect_same(*open_stack(format_sample("generated/filters.h5"), dataset), truth);
  }
  expect_same(*open_stack(format_sample("generated/vds.h5"), "data"), truth);
  expect_same(*open_stack(format_sample("generated/vds.h5"), "external"), truth);
}

TEST(Samples, Hdf5LayoutsCountUp) {
  REQUIRE_DATA();
  const auto expect_counting = [](const std::string& name, const char* dataset, Shape shape) {
    const auto stack = open_stack(format_sample("hdf5_jhdf/" + name + ".hdf5"), dataset);
    EXPECT_EQ(stack->info().shape, shape) << name << dataset;
    EXPECT_EQ(all_floats(*stack), all_floats(*counting_stack(shape).reader())) << name << dataset;
  };
  for (const char* dataset : {"/float/float32", "/float/float64", "/int/int8", "/int/int16", "/int/int32"}) {
    expect_counting("test_chunked_datasets_latest", dataset, {7, 5, 3});
    expect_counting("test_compressed_chunked_datasets_earliest", dataset, {1, 7, 5});
    expect_counting("test_byteshuffle_compressed_datasets_earliest", dataset, {1, 7, 5});
    expect_counting("fletcher32_datasets_latest", dataset, {1, 7, 5});
  }
  for (const char* dataset : {"int8_bs0", "int16_bs8", "float64_bs64"}) {
    expect_counting("lz4_datasets", dataset, {1, 1, 20});
    for (const char* packing : {"_comp0", "_comp2"})
      expect_counting("bitshuffle_datasets", (std::string(dataset) + packing).c_str(), {1, 1, 20});
  }
  expect_counting("test_chunked_datasets_latest", "/float/float16", {7, 5, 3});
  EXPECT_ERROR(open_stack(format_sample("nexus_dls_i13/24888.nxs")), FileError,
               "pco1-24888.hdf, which is missing");
}

TEST(Samples, TheToothIsAWholeScan) {
  REQUIRE_DATA();
  const Scan scan = open_scan(real_scan("aps_tooth/tooth.h5"));
  EXPECT_EQ(scan.projections->info().shape, (Shape{181, 2, 640}));
  EXPECT_EQ(scan.flats->info().shape, (Shape{10, 2, 640}));
  EXPECT_EQ(scan.darks->info().shape, (Shape{10, 2, 640}));
  EXPECT_NEAR(scan.metadata.angles.back() / degree, 179, 0.01);
  EXPECT_EQ(scan.metadata.values, Values::counts);
  EXPECT_THAT(scan.notes, IsEmpty());
}

TEST(Samples, ATiffSeriesNeedsOnlyTheAnglesOfItsViews) {
  REQUIRE_DATA();
  const fs::path folder = real_scan("dls_tiff_series");
  ScanOptions options{
      .flats = folder / "flat_00001.tiff", .darks = folder / "dark_*", .angles = folder / "angles.txt"};
  EXPECT_ERROR(open_scan(folder / "tiffs", options), InputError, "111 angles, but there are 91 views");
  EXPECT_ERROR(open_scan(folder / "tiffs", options), InputError, "entries 11 to 101");
  options.angles.clear();
  const Scan scan = open_scan(folder / "tiffs", options);
  EXPECT_EQ(scan.projections->info().shape, (Shape{91, 135, 160}));
  EXPECT_EQ(scan.darks->info().shape, (Shape{1, 135, 160}));
  EXPECT_THAT(scan.notes, IsEmpty());
}

TEST(Samples, ASinogramAndAListInRadiansAreRecognised) {
  REQUIRE_DATA();
  const Scan neutron = open_scan(real_scan("sarepy_neutron_360/sinogram_360_neutron_image.tif"));
  EXPECT_EQ(neutron.projections->info().shape, (Shape{459, 1, 503}));
  const Scan cell =
      open_scan(real_scan("hl60_cell_phase/series.h5"),
                {.dataset = "qpi_0/phase/raw", .angles = real_scan("hl60_cell_phase/angles.txt")});
  EXPECT_EQ(cell.metadata.angles.front(), 1.828);
  EXPECT_THAT(cell.notes, Contains(HasSubstr("is in radians")));
}

}  // namespace
}  // namespace tomolith::test
