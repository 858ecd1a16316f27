#include <hdf5.h>

#include "io/files.hpp"

namespace tomolith::test {
namespace {

using Extents = std::vector<hsize_t>;
using Adjust = std::function<void(hid_t creation)>;

/// An HDF5 file as another program might write it.
class Foreign {
 public:
  explicit Foreign(const fs::path& path, hsize_t user_block = 0) {
    const hid_t creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_userblock(creation, user_block);
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fclose_degree(access, H5F_CLOSE_STRONG);
    file_ = H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, access);
    H5Pset_create_intermediate_group(links_, 1);
  }
  Foreign(const Foreign&) = delete;
  Foreign& operator=(const Foreign&) = delete;
  ~Foreign() { H5Fclose(file_); }

  /// The samples are uint16, or null to leave it unwritten.
  Foreign& array(const char* name, const Extents& extents, const void* samples, const Adjust& adjust = {},
                 hid_t type = H5T_STD_U16LE) {
    const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    if (adjust) adjust(creation);
    last_ = H5Dcreate2(file_, name, type, space(extents), links_, creation, H5P_DEFAULT);
    if (samples != nullptr) H5Dwrite(last_, H5T_NATIVE_UINT16, H5S_ALL, H5S_ALL, H5P_DEFAULT, samples);
    return *this;
  }
  Foreign& numbers(const char* name, const std::vector<double>& values, const std::string& units = "") {
    array(name, {values.size()}, nullptr, {}, H5T_IEEE_F64LE);
    H5Dwrite(last_, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data());
    return units.empty() ? *this : text("units", units);
  }
  Foreign& text(const char* name, const std::string& value) {
    const hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, value.size());
    H5Awrite(H5Acreate2(last_, name, type, H5Screate(H5S_SCALAR), H5P_DEFAULT, H5P_DEFAULT), type,
             value.data());
    return *this;
  }
  Foreign& link(const char* name, const char* file, const char* target) {
    file == nullptr ? H5Lcreate_soft(target, file_, name, links_, H5P_DEFAULT)
                    : H5Lcreate_external(file, target, file_, name, links_, H5P_DEFAULT);
    return *this;
  }
  /// Writes only the first chunk of the last array.
  void first_chunk(const Bytes& bytes) const {
    H5Dwrite_chunk(last_, H5P_DEFAULT, 0, Extents(3).data(), bytes.size(), bytes.data());
  }

  static hid_t space(const Extents& extents) {
    return H5Screate_simple(std::ssize(extents), extents.data(), nullptr);
  }

 private:
  hid_t file_;
  hid_t links_ = H5Pcreate(H5P_LINK_CREATE);
  hid_t last_ = -1;
};

Adjust chunks(const Extents& extents, bool compressed = false) {
  return [=](hid_t creation) {
    H5Pset_chunk(creation, std::ssize(extents), extents.data());
    if (compressed) H5Pset_deflate(creation, 1);
  };
}

class Hdf5 : public testing::Test {
 protected:
  void SetUp() override { testing::internal::CaptureStderr(); }
  void TearDown() override { EXPECT_EQ(testing::internal::GetCapturedStderr(), ""); }

  /// Starts a scan of five views.
  Foreign& scan(Foreign&& file) const { return file.array("/exchange/data", extents, samples); }
  Scan with_theta(const std::vector<double>& theta, const std::string& units,
                  const ScanOptions& options = {}) const {
    scan(Foreign(path)).numbers("/exchange/theta", theta, units);
    return open_scan(path, options);
  }

  Scratch scratch;
  fs::path path = scratch / "a.h5";
  Sample sample = random_stack({5, 7, 9});
  Extents extents{5, 7, 9};
  const void* samples = sample.bytes.data();
};

TEST_F(Hdf5, ReadsEveryLayoutByteOrderAndUserBlock) {
  const Adjust compact = [](hid_t creation) { H5Pset_layout(creation, H5D_COMPACT); };
  unsigned seed = 0;
  for (const hsize_t user_block : {0, 1024}) {
    for (const hid_t type : {H5T_STD_U16LE, H5T_STD_U16BE}) {
      for (const Adjust& layout : {Adjust(), compact, chunks({1, 7, 9}), chunks({2, 3, 4}), chunks({5, 1, 9}),
                                   chunks({2, 3, 4}, true)}) {
        Foreign(path, user_block).array("/x", extents, samples, layout, type);
        expect_same(*open_stack(path), sample, ++seed);
      }
    }
  }
  Foreign(path).array("/image", {35, 9}, samples, chunks({4, 4}));
  expect_same(*open_stack(path), {{{1, 35, 9}, DataType::uint16}, sample.bytes});
}

TEST_F(Hdf5, FollowsALinkToAnotherFileOrNamesIt) {
  Foreign(scratch / "raw.h5", 512).array("/raw", extents, samples);
  Foreign(path).link("/exchange/data", "raw.h5", "/raw");
  expect_same(*open_stack(path), sample);
  fs::remove(scratch / "raw.h5");
  EXPECT_ERROR(open_stack(path), FileError, "link to /raw in raw.h5, which is missing");
  Foreign(path).link("/entry", "raw.h5", "/scan");
  EXPECT_ERROR(open_stack(path, "/entry/data"), FileError, "link to /scan in raw.h5, which is missing");
  scan(Foreign(path)).link("/exchange/theta", "raw.h5", "/theta");
  EXPECT_THAT(open_scan(path).notes, ElementsAre(HasSubstr("link to /theta in raw.h5, which is missing")));
}

TEST_F(Hdf5, ReadsAVirtualDatasetOnlyWithAllItsSources) {
  Foreign(path).array("/v", extents, nullptr, [&](hid_t creation) {
    H5Pset_virtual(creation, Foreign::space(extents), "raw.h5", "/raw", Foreign::space(extents));
  });
  EXPECT_ERROR(open_stack(path), FileError, "/raw in raw.h5, which is missing");
  Foreign(scratch / "raw.h5").array("/other", extents, samples);
  EXPECT_ERROR(open_stack(path), FileError, "/raw in raw.h5, which is missing");
  Foreign(scratch / "raw.h5").array("/raw", {4, 7, 9}, samples);
  EXPECT_ERROR(open_stack(path), FileError, "too short");
  Foreign(scratch / "raw.h5").array("/raw", extents, nullptr);
  EXPECT_ERROR(open_stack(path), FileError, "/raw in raw.h5, which is empty");
  Foreign(scratch / "raw.h5").array("/raw", extents, samples);
  expect_same(*open_stack(path), sample);
}

TEST_F(Hdf5, NamesAMissingFilterAndWhatWasNeverWritten) {
  const Bytes frame(126);
  Foreign(path)
      .array("/x", extents, nullptr,
             [](hid_t creation) {
               chunks({1, 7, 9})(creation);
               H5Pset_filter(creation, 499, H5Z_FLAG_OPTIONAL, 0, nullptr);
             })
      .first_chunk(frame);
  EXPECT_ERROR(open_stack(path), FileError, "filter 499");
  Foreign(path).array("/x", {100000, 100000, 100000}, nullptr);
  EXPECT_ERROR(open_stack(path), FileError, "none were written");
  Foreign(path).array("/x", {2000000000, 7, 9}, nullptr, chunks({1, 7, 9})).first_chunk(frame);
  EXPECT_ERROR(open_stack(path), FileError, "never written");
  Foreign(path).array("/x", extents, nullptr, chunks({1, 7, 9})).first_chunk(frame);
  EXPECT_THAT(open_stack(path)->notes(), ElementsAre(HasSubstr("4 of the 5 chunks")));
  Foreign(path).array("/x", {1, 7, 9}, nullptr, chunks({1, 7, 9}, true)).first_chunk(frame);
  EXPECT_ERROR(all_bytes(*open_stack(path)), FileError, "frames 0:1 of HDF5 /x cannot be read");
}

TEST_F(Hdf5, TakesTheOnePlausibleDatasetOrListsThem) {
  Foreign(path)
      .array("/g/x", extents, samples)
      .link("/alias", nullptr, "/g/x")
      .array("/table", {2, 2}, samples);
  expect_same(*open_stack(path), sample);
  Foreign(path).array("/g/x", extents, samples).array("/y", {1, 7, 9}, samples).numbers("/list", {1, 2});
  EXPECT_ERROR(open_stack(path), InputError, "--dataset from /g/x (5 x 7 x 9), /y (1 x 7 x 9)");
  EXPECT_ERROR(open_stack(path, "/none/x"), InputError,
               "no dataset /none/x; choose with --dataset from /g/x");
  EXPECT_ERROR(open_stack(path, "/g"), InputError, "no dataset /g");
  EXPECT_THAT(all_floats(*open_stack(path, "/list")), ElementsAre(1, 2));
  expect_same(*open_stack(path, "g/x"), sample);
  Foreign(path)
      .array("/x", {5, 1, 7, 9}, samples, chunks({2, 1, 3, 4}, true))
      .array("/y", {5, 7, 3, 3}, samples);
  expect_same(*open_stack(path), sample);
  EXPECT_ERROR(open_stack(path, "/y"), FileError, "is 4-D");
}

TEST_F(Hdf5, TurnsSinogramsIntoProjections) {
  Bytes sinograms;
  for (Index i = 0; i < 35; ++i) {
    const auto row = sample.bytes.begin() + (i % 5 * 7 + i / 5) * 18;
    sinograms.insert(sinograms.end(), row, row + 18);
  }
  Foreign(path).array("/exchange/data", {7, 5, 9}, sinograms.data()).text("axes", "y:theta:x");
  expect_same(*open_stack(path), sample);
  scan(Foreign(path)).text("axes", "x:y:theta");
  EXPECT_ERROR(open_stack(path), FileError, "x:y:theta");
}

TEST_F(Hdf5, HonoursTheUnitOfTheta) {
  EXPECT_DOUBLE_EQ(with_theta({0, 30, 60, 90, 120}, "").metadata.angles[1], 30 * degree);
  EXPECT_DOUBLE_EQ(with_theta({0, 0.5, 1, 1.5, 2}, "deg").metadata.angles[1], 0.5 * degree);
  EXPECT_EQ(with_theta({0, 0.5, 1, 1.5, 2}, "Radians").metadata.angles[1], 0.5);
}

TEST_F(Hdf5, RefusesThetaThatCannotBeRight) {
  EXPECT_ERROR(with_theta({0, 45, 90, 135, 179}, "rad"), InputError, "0 to 179 and is labelled radians");
  EXPECT_THAT(open_stack(path)->info().metadata.angles, IsEmpty());
  EXPECT_ERROR(with_theta({0, 0.5, 1, 1.5, 2}, ""), InputError, "looks like radians");
  EXPECT_ERROR(with_theta({0, 30, 60, 90, 120}, "mm"), InputError, "'mm'");
  EXPECT_ERROR(with_theta({0, 30, 60, 90}, "deg"), InputError, "4 angles, but there are 5 views");
  EXPECT_ERROR(with_theta({0, 30, NAN, 90, 120}, "deg"), InputError, "view 2 in /exchange/theta is NaN");
  EXPECT_EQ(with_theta({0, NAN}, "mm", {.arc = 5.0}).metadata.angles, (std::vector<double>{0, 1, 2, 3, 4}));
}

TEST_F(Hdf5, CountsPlaceholdersAsAbsent) {
  const Bytes zeros(126);
  scan(Foreign(path))
      .array("/exchange/data_white", {1, 7, 9}, zeros.data())
      .array("/exchange/data_dark", {1, 7, 9}, nullptr)
      .numbers("/exchange/theta", {0, 0, 0, 0, 0})
      .numbers("/measurement/instrument/detector/actual_pixel_size_x", {0}, "um")
      .numbers("/measurement/instrument/detector/pixel_size_x", {6.5}, "um")
      .numbers("/process/tomo_rec/setup/rotation_center", {0});
  const Scan found = open_scan(path);
  EXPECT_THAT(found.sources, ElementsAre(testing::Key("projections")));
  EXPECT_FALSE(found.flats || found.darks || found.metadata.pixel_size || found.metadata.center ||
               found.metadata.values);
  EXPECT_THAT(found.metadata.angles, IsEmpty());
  EXPECT_THAT(found.notes, ElementsAre(HasSubstr("flats are all zero"), HasSubstr("theta are all zero")));
}

TEST_F(Hdf5, ReadsThePixelSizeAndCentreOfDataExchange) {
  const char* actual = "/measurement/instrument/detector/actual_pixel_size_x";
  const char* resolution = "/measurement/instrument/detection_system/objective/resolution";
  scan(Foreign(path)).numbers(actual, {1.2e-6}).numbers("/process/tomo_rec/setup/rotation_center", {4.5});
  EXPECT_DOUBLE_EQ(*open_scan(path).metadata.pixel_size, 1.2e-3);
  EXPECT_EQ(open_scan(path).metadata.center, 4.5);
  EXPECT_THAT(open_scan(path).sources, Contains(testing::Pair("pixel size", actual)));
  scan(Foreign(path)).numbers(resolution, {0.69}, "microns");
  EXPECT_DOUBLE_EQ(*open_scan(path).metadata.pixel_size, 0.69e-3);
  scan(Foreign(path)).numbers(actual, {0.65});
  EXPECT_EQ(open_scan(path).metadata.pixel_size, std::nullopt);
  EXPECT_THAT(open_scan(path).notes, ElementsAre(HasSubstr("0.65 without a unit")));
}

TEST_F(Hdf5, NamesARawFileThatIsCutOff) {
  const std::string raw = scratch / "samples.raw";
  Foreign(path).array("/x", extents, samples,
                      [&](hid_t creation) { H5Pset_external(creation, raw.c_str(), 8, H5F_UNLIMITED); });
  expect_same(*open_stack(path), sample);
  fs::resize_file(raw, 600);
  EXPECT_ERROR(open_stack(path), FileError, "samples.raw is cut off");
}

TEST_F(Hdf5, SlabsOfRowsDecodeEachChunkOnce) {
  Foreign(path).array("/x", extents, samples, chunks({1, 7, 9}, true));
  const auto stack = open_stack(path);
  std::vector<float> row(5 * 9);
  stack->read_float(Range{0, 5}.indices(), {3, 4}, {0, 9}, row.data());
  // The rest can now only come from what the first slab decoded.
  std::fstream(path, std::ios::in | std::ios::out) << std::string(fs::file_size(path), '\0');
  expect_same(*stack, sample);
}

TEST_F(Hdf5, ImageKeysSortTheFrames) {
  const auto frames = [&](const std::vector<Index>& numbers) {
    Sample part{{{std::ssize(numbers), 7, 9}, DataType::uint16}, Bytes(numbers.size() * 126)};
    sample.reader()->read(numbers, {0, 7}, {0, 9}, part.bytes.data());
    return part;
  };
  const auto write = [&](const std::vector<double>& keys) {
    Foreign(path)
        .array("/entry/instrument/detector/data", extents, samples)
        .numbers("/entry/instrument/detector/image_key", keys)
        .numbers("/entry/sample/rotation_angle", {NAN, 0, 0, 90, 90});
  };
  write({2, 0, 1, 0, 3});
  Scan found = open_scan(path);
  expect_same(*found.projections, frames({1, 3}));
  expect_same(*found.flats, frames({2}));
  expect_same(*found.darks, frames({0}));
  EXPECT_THAT(found.metadata.angles, ElementsAre(0, 90 * degree));
  EXPECT_THAT(found.metadata.flat_places, ElementsAre(1));
  EXPECT_THAT(found.notes, ElementsAre(HasSubstr("left out 1 frames")));
  expect_same(*open_stack(path), sample);

  found = {};
  Foreign(path).array("/data", extents, samples).numbers("/image_key", {1, 0, 0, 0, 0});
  expect_same(*open_scan(path).flats, frames({0}));
  write({2, 0, 1, 0});
  EXPECT_ERROR(open_scan(path), FileError, "has 4 keys, but /entry/instrument/detector/data has 5 frames");
  EXPECT_THAT(open_stack(path, "/entry/instrument/detector/data")->notes(),
              Contains(HasSubstr("all count as views")));
  write({2, 0, 7, 0, 0});
  EXPECT_ERROR(open_scan(path), FileError, "marks frame 2 as 7");
  write({2, 1, 1, 1, 2});
  EXPECT_ERROR(open_scan(path), InputError, "marks no frame as a view");
  expect_same(*make_scan(sample.reader(), {.flats = path}).flats, frames({1, 2, 3}));
}

}  // namespace
}  // namespace tomolith::test
