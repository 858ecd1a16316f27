#include <sys/resource.h>

#include <csignal>

#include "io/files.hpp"

namespace tomolith::test {
namespace {

/// Stands in for a disk that fills up.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() { setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};

class EveryOutput : public testing::TestWithParam<std::string> {
 protected:
  Scratch scratch;
  fs::path path = scratch / GetParam();
  Sample sample = random_stack({path.extension() == ".png" ? 1 : 3, 200, 300});
  Sample other = random_stack(sample.info.shape, DataType::uint16, 2);

  std::unique_ptr<Writer> filled(const WriterOptions& options = {}) const {
    auto writer = create_stack(path, sample.info, options);
    writer->write(0, sample.info.shape.z, sample.bytes.data());
    return writer;
  }
};

INSTANTIATE_TEST_SUITE_P(Files, EveryOutput, testing::Values("a.h5", "a.tif", "a.npy", "a.png", "slices"));

TEST_P(EveryOutput, LeavesNothingWithoutACommit) {
  auto writer = filled();
  EXPECT_FALSE(fs::exists(path));
  writer.reset();
  EXPECT_THAT(names_in(scratch.path()), IsEmpty());
}

TEST_P(EveryOutput, RefusesACommitWithAFrameMissing) {
  const auto writer = create_stack(path, sample.info);
  writer->write(1, sample.info.shape.z - 1, sample.bytes.data());
  EXPECT_ERROR(writer->commit(), FileError, "frame 0");
  EXPECT_ERROR(writer->write(3, 1, sample.bytes.data()), InputError, "frames 3:4");
  EXPECT_FALSE(fs::exists(path));
}

TEST_P(EveryOutput, ReplacesAnOutputOnlyWhenAskedAndWhole) {
  save(path, other);
  EXPECT_ERROR(create_stack(path, sample.info), FileError, "--overwrite");
  const auto writer = filled({.overwrite = true});
  expect_same(*open_stack(path), other);
  writer->commit();
  expect_same(*open_stack(path), sample);
}

TEST_P(EveryOutput, KeepsAnOutputThatAppearedMeanwhile) {
  const auto writer = filled();
  save(path, other);
  EXPECT_ERROR(writer->commit(), FileError, "exists already");
  expect_same(*open_stack(path), other);
}

TEST_P(EveryOutput, RefusesAMissingFolderAtOnce) {
  EXPECT_ERROR(create_stack(scratch / "none" / GetParam(), sample.info), FileError, "create it first");
}

TEST_P(EveryOutput, ExplainsAFailedWriteAndWorksTheNextTime) {
  {
    const auto writer = create_stack(path, sample.info);
    const FileSizeLimit limit(50000);
    EXPECT_ERROR(writer->write(0, sample.info.shape.z, sample.bytes.data()), FileError,
                 "file too large; raise the limit");
    EXPECT_ERROR(writer->commit(), FileError, "not whole");
    EXPECT_ERROR(filled(), FileError, "file too large");
  }
  EXPECT_THAT(names_in(scratch.path()), IsEmpty());
  filled()->commit();
  expect_same(*open_stack(path), sample);
}

TEST_P(EveryOutput, LeavesNothingThatLooksFinishedWhenKilled) {
  const auto die = [&] {
    const auto writer = filled();
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(die(), testing::KilledBySignal(SIGKILL), "");
  using testing::AllOf, testing::EndsWith, testing::StartsWith;
  EXPECT_THAT(names_in(scratch.path()),
              AllOf(testing::Not(IsEmpty()), testing::Each(AllOf(StartsWith("."), EndsWith(".partial")))));
  filled()->commit();
  expect_same(*open_stack(path), sample);
}

TEST(Output, RefusesWhatTheDiskCannotHoldAtOnce) {
  const Scratch scratch;
  for (const char* name : {"a.h5", "a.tif", "a.npy", "slices"}) {
    EXPECT_ERROR(create_stack(scratch / name, {{1000, 1000000, 1000000}}), FileError, "but the disk has");
  }
  EXPECT_THAT(names_in(scratch.path()), IsEmpty());
}

TEST(Output, RecordsNoTime) {
  const Scratch scratch;
  Sample sample = random_stack({2, 3, 4});
  sample.info.metadata.angles = {0, 1};
  const std::array<std::string, 3> extensions{".h5", ".tif", ".npy"};
  for (const std::string& extension : extensions) save(scratch / ("a" + extension), sample);
  sleep(1);
  for (const std::string& extension : extensions) {
    save(scratch / ("b" + extension), sample);
    EXPECT_TRUE(read_text(scratch / ("a" + extension)) == read_text(scratch / ("b" + extension)))
        << extension;
  }
}

TEST(Folder, PartialRunsFitTogether) {
  const Scratch scratch;
  const fs::path folder = scratch / "run_1.5/";
  const auto late = create_stack(folder, {{2, 2, 3}}, {.first_number = 44, .number_step = 2});
  save(folder, counting_stack({2, 2, 3}), {.first_number = 40, .number_step = 2});
  write_text(folder / "notes.txt", "mine");
  late->write(0, 2, counting_stack({2, 2, 3}, 12).bytes.data());
  late->commit();
  expect_same(*open_stack(folder), counting_stack({4, 2, 3}));

  EXPECT_ERROR(create_stack(folder, {{2, 2, 3}}, {.first_number = 45}), FileError, "slice_00046.tif exists");
  save(folder, counting_stack({1, 2, 3}, 99), {.overwrite = true, .first_number = 42});
  EXPECT_EQ(all_floats(*open_stack(folder))[6], 99);
  EXPECT_THAT(names_in(folder), ElementsAre("notes.txt", "slice_00040.tif", "slice_00042.tif",
                                            "slice_00044.tif", "slice_00046.tif"));
}

TEST(Folder, NeverReplacesAFile) {
  const Scratch scratch;
  write_text(scratch / "name", "mine");
  EXPECT_ERROR(create_stack(scratch / "name", {{1, 2, 3}}, {.overwrite = true}), FileError, "is a file");
}

}  // namespace
}  // namespace tomolith::test
