#include <thread>

#include "io/files.hpp"

namespace tomolith::test {
namespace {

Metadata full_metadata(Index views) {
  Metadata metadata{
      .voxel_size = {{2e-3, 0.69e-3, 5.4e-7}},
      .pixel_size = 0.2,
      .center = 3.25,
      .values = Values::linear,
      .axis_angle = 1.4887,
      .settings = {{"title", "two\nlines\nimages=9\n\"quoted\" \\ µ 歯"}, {"empty", ""}, {"a=b", "'"}}};
  for (Index view = 0; view < views; ++view) {
    metadata.angles.push_back(0.1 + 0.37 * view);
    metadata.acquisition_order.push_back(2 * (views - view));
    metadata.prior_doses.push_back(3.1 * view);
  }
  return metadata;
}

void expect_metadata(const Metadata& found, const Metadata& truth) {
  EXPECT_EQ(found.voxel_size, truth.voxel_size);
  EXPECT_EQ(found.pixel_size, truth.pixel_size);
  EXPECT_EQ(found.center, truth.center);
  EXPECT_EQ(found.values, truth.values);
  EXPECT_EQ(found.axis_angle, truth.axis_angle);
  EXPECT_EQ(found.acquisition_order, truth.acquisition_order);
  EXPECT_EQ(found.prior_doses, truth.prior_doses);
  EXPECT_EQ(found.settings, truth.settings);
  EXPECT_THAT(found.angles, testing::Pointwise(testing::DoubleEq(), truth.angles));
}

class EveryFormat : public testing::TestWithParam<std::string> {
 protected:
  Scratch scratch;
  fs::path path = scratch / GetParam();
};

INSTANTIATE_TEST_SUITE_P(Files, EveryFormat, testing::Values("a.h5", "a.tif", "a.npy", "a.mrc", "slices"));

TEST_P(EveryFormat, KeepsEveryTypeAndItsMetadata) {
  for (int type = 0; type <= static_cast<int>(DataType::float64); ++type) {
    Sample sample = random_stack({5, 7, 9}, static_cast<DataType>(type), type);
    sample.info.metadata = full_metadata(5);
    // MRC widens or refuses the others.
    constexpr std::array modes{DataType::int8, DataType::int16, DataType::uint16, DataType::float32};
    if (path.extension() == ".mrc" && std::ranges::count(modes, sample.info.type) == 0) continue;
    save(path, sample, {.overwrite = true});
    const auto stack = open_stack(path);
    expect_same(*stack, sample, type);
    expect_metadata(stack->info().metadata, sample.info.metadata);
    EXPECT_THAT(stack->notes(), IsEmpty());
  }
}

TEST_P(EveryFormat, KeepsThinAndWideShapesAndInventsNoMetadata) {
  for (const Shape shape :
       {Shape{1, 1, 1}, {1, 17, 3}, {2, 1, 65}, {3, 64, 1}, {3, 5, 4100}, {4, 300, 545}}) {
    const Sample sample = random_stack(shape);
    save(path, sample, {.overwrite = true});
    expect_same(*open_stack(path), sample, shape.x);
    expect_metadata(open_stack(path)->info().metadata, {});
  }
}

TEST_P(EveryFormat, KeepsTheHandednessOfFourBeads) {
  const Shape shape{5, 7, 9};
  Sample sample{{shape, DataType::uint8}, Bytes(shape.size())};
  const auto at = [&](Index z, Index y, Index x) { return (z * shape.y + y) * shape.x + x; };
  const std::array beads{at(1, 1, 1), at(1, 1, 7), at(1, 5, 1), at(3, 1, 1)};
  for (int i = 0; i < 4; ++i) sample.bytes[beads.at(i)] = static_cast<std::byte>(i + 1);
  save(path, sample);
  const std::vector<float> values = all_floats(*open_stack(path));
  for (int i = 0; i < 4; ++i) EXPECT_EQ(std::ranges::find(values, i + 1) - values.begin(), beads.at(i));
}

TEST_P(EveryFormat, TakesManyThreadsInAnyOrder) {
  const Sample sample = random_stack({64, 33, 47});
  const Index frame_bytes = std::ssize(sample.bytes) / 64;
  const auto on_threads = [](const auto& work) {
    std::vector<std::jthread> threads;
    threads.reserve(8);
    for (Index thread = 0; thread < 8; ++thread) {
      threads.emplace_back([&, thread] {
        for (Index frame = 63 - thread; frame >= 0; frame -= 8) work(frame);
      });
    }
  };
  const auto writer = create_stack(path, sample.info);
  on_threads([&](Index frame) { writer->write(frame, 1, &sample.bytes[frame * frame_bytes]); });
  writer->commit();
  const auto stack = open_stack(path);
  Bytes found(sample.bytes.size());
  on_threads([&](Index frame) { stack->read({&frame, 1}, {0, 33}, {0, 47}, &found[frame * frame_bytes]); });
  EXPECT_TRUE(found == sample.bytes);
}

TEST_P(EveryFormat, RefusesRegionsOutsideTheStack) {
  save(path, random_stack({2, 3, 4}));
  const auto stack = open_stack(path);
  Bytes out(100);
  EXPECT_ERROR(stack->read(std::array<Index, 1>{2}, {0, 3}, {0, 4}, out.data()), InputError, "no frame 2");
  EXPECT_ERROR(stack->read(std::array<Index, 1>{0}, {0, 4}, {0, 4}, out.data()), InputError, "rows 0:4");
  EXPECT_ERROR(stack->read(std::array<Index, 1>{0}, {0, 3}, {}, out.data()), InputError, "need an end");
}

TEST_P(EveryFormat, SlowMarkerBeyondFourGibibytesSurvives) {
  const StackInfo info{{33, 8192, 8193}, DataType::uint16};
  const Index frame_bytes = 2 * info.shape.frame_size();
  ASSERT_GT(info.shape.size(), Index{1} << 31);
  Bytes frame(frame_bytes);
  const auto writer = create_stack(path, info);
  for (Index z = 0; z < 33; ++z) {
    frame[frame_bytes - 2] = static_cast<std::byte>(z + 1);
    writer->write(z, 1, frame.data());
  }
  writer->commit();
  const auto stack = open_stack(path);
  EXPECT_EQ(stack->info().shape, info.shape);
  EXPECT_EQ(stack->description() == "BigTIFF", path.extension() == ".tif");
  std::array<float, 4> corners{};
  stack->read_float(std::array<Index, 2>{0, 32}, {8191, 8192}, {8191, 8193}, corners.data());
  EXPECT_THAT(corners, ElementsAre(0, 1, 0, 33));
}

TEST(Stack, MarkerAtTheEndOfAHugeSparseFileIsRead) {
  const Scratch scratch;
  const std::string header =
      npy_header("{'descr': '|u1', 'fortran_order': False, 'shape': (3, 40000, 40001), }");
  write_text(scratch / "huge.npy", header);
  fs::resize_file(scratch / "huge.npy", header.size() + Index{3} * 40000 * 40001 - 1);
  std::ofstream(scratch / "huge.npy", std::ios::app) << '\7';
  std::array<float, 2> last{};
  open_stack(scratch / "huge.npy")
      ->read_float(std::array<Index, 1>{2}, {39999, 40000}, {39999, 40001}, last.data());
  EXPECT_THAT(last, ElementsAre(0, 7));
}

TEST(Stack, EveryCutOfAFileIsRefusedInSilence) {
  const Scratch scratch;
  for (const std::string extension : {".h5", ".tif", ".npy", ".png", ".mrc"}) {
    Sample sample = random_stack({extension == ".png" ? 1 : 3, 7, 9});
    sample.info.metadata = full_metadata(sample.info.shape.z);
    const fs::path path = scratch / ("cut" + extension);
    save(path, sample);
    testing::internal::CaptureStderr();
    for (Index size = fs::file_size(path) - 1; size >= 0; size -= size > 4000 && extension != ".h5" ? 1 : 7) {
      fs::resize_file(path, size);
      // Without all of its metadata, this is a whole file as NumPy writes it.
      if (extension == ".npy" && size == 4096 + std::ssize(sample.bytes)) continue;
      EXPECT_ERROR(open_stack(path), FileError, "cut" + extension + " is cut off") << size << " bytes";
    }
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  }
}

TEST(Stack, DamagedBytesGiveAnErrorOrAStackThatFitsTheFile) {
  const Scratch scratch;
  std::mt19937 random(5);
  for (const std::string extension : {".tif", ".npy", ".png"}) {
    const fs::path path = scratch / ("a" + extension);
    save(path, random_stack({extension == ".png" ? 1 : 3, 4, 5}));
    const std::string whole = read_text(path);
    int refused = 0;
    for (int trial = 0; trial < 1500; ++trial) {
      std::string damaged = whole;
      const std::size_t reach = random() % std::min<std::size_t>(whole.size(), trial % 2 == 0 ? 80 : 800);
      damaged[trial % 2 == 0 ? reach : whole.size() - 1 - reach] = static_cast<char>(random());
      write_text(path, damaged);
      try {
        const auto stack = open_stack(path);
        ASSERT_LE(stack->info().shape.size(), 8 * std::ssize(whole));
        all_bytes(*stack);
      } catch (const FileError&) {
        ++refused;
      }
    }
    EXPECT_GT(refused, 100) << extension;
  }
}

TEST(Stack, AFileCutAfterOpeningIsNotReadAsZeros) {
  const Scratch scratch;
  for (const char* name : {"a.h5", "a.tif", "a.npy"}) {
    save(scratch / name, random_stack({4, 100, 100}));
    const auto stack = open_stack(scratch / name);
    fs::resize_file(scratch / name, 40000);
    EXPECT_ERROR(all_bytes(*stack), FileError, "cut off");
  }
}

TEST(Stack, TheContentDecidesTheFormatInAnyLetterCase) {
  const Scratch scratch;
  const Sample sample = random_stack({2, 3, 4});
  save(scratch / "a.TIFF", sample);
  fs::rename(scratch / "a.TIFF", scratch / "a[1].dat");
  expect_same(*open_stack(scratch / "a[1].dat"), sample);
}

TEST(Stack, UnusableNamesAreExplained) {
  const Scratch scratch;
  write_text(scratch / "notes.txt", "hello");
  save(scratch / "a.npy", random_stack({1, 2, 2}));
  EXPECT_ERROR(open_stack(scratch / "none.h5"), FileError,
               "none.h5: no such file or directory; check the path");
  EXPECT_ERROR(open_stack(scratch / "notes.txt"), FileError, "TIFF (.tif)");
  EXPECT_ERROR(open_stack(scratch / "a.npy", "/x"), InputError, "leave out --dataset");
  EXPECT_ERROR(create_stack(scratch / "a.jpg", {{1, 2, 2}}), InputError, ".jpg is no known format");
  EXPECT_ERROR(create_stack(scratch / "a.tif", {{0, 2, 2}}), InputError, "0 x 2 x 2");
}

TEST(Stack, OnlyHdf5HoldsFlats) {
  const Scratch scratch;
  const Sample sample = random_stack({2, 3, 4});
  EXPECT_TRUE(holds_flats(scratch / "a.h5"));
  EXPECT_FALSE(holds_flats(scratch / "a.h5/"));
  EXPECT_ERROR(save(scratch / "a.tif", sample, {.flats = sample.reader()}), InputError,
               "write to an .h5 file");
  EXPECT_ERROR(save(scratch / "a.h5", sample, {.darks = random_stack({1, 4, 3}).reader()}), InputError,
               "the darks");
}

TEST(Stack, MemoryIsReadAndConverted) {
  expect_same(*random_stack({5, 7, 9}).reader(), random_stack({5, 7, 9}));
  const auto values = std::make_shared<std::vector<std::int32_t>>(5 * 300 * 400);
  std::iota(values->begin(), values->end(), -1000);
  const auto stack = memory_stack({{5, 300, 400}, DataType::int32}, {values, values->data()});
  EXPECT_TRUE(all_floats(*stack) == std::vector<float>(values->begin(), values->end()));
}

TEST(Stack, MetadataOfALaterFormatIsRefused) {
  const Scratch scratch;
  save(scratch / "a.npy", random_stack({1, 2, 2}));
  std::string text = read_text(scratch / "a.npy");
  write_text(scratch / "a.npy", text.replace(text.find("\"format\":1"), 10, "\"format\":2"));
  EXPECT_ERROR(open_stack(scratch / "a.npy"), FileError, "update Tomolith");
}

TEST(Png, KeepsOneFrameOfIntegers) {
  const Scratch scratch;
  for (const DataType type : {DataType::uint8, DataType::uint16}) {
    Sample sample = random_stack({1, 17, 9}, type);
    sample.info.metadata = full_metadata(1);
    save(scratch / "a.png", sample, {.overwrite = true});
    expect_same(*open_stack(scratch / "a.png"), sample);
    expect_metadata(open_stack(scratch / "a.png")->info().metadata, sample.info.metadata);
  }
  EXPECT_ERROR(save(scratch / "b.png", random_stack({2, 3, 3})), InputError, "tomolith preview");
  EXPECT_ERROR(save(scratch / "b.png", counting_stack({1, 3, 3})), InputError, "tomolith preview");
}

TEST(Npy, ReadsEveryVersionByteOrderAndLayout) {
  const Scratch scratch;
  for (const char version : {1, 2, 3}) {
    for (const Shape shape : {Shape{5, 7, 9}, {1, 7, 9}, {2100, 2, 3}}) {
      const Sample sample = random_stack(shape);
      Bytes stored;
      for (Index x = 0; x < shape.x; ++x) {
        for (Index i = 0; i < shape.y * shape.z; ++i) {
          const Index at = 2 * ((i % shape.z * shape.y + i / shape.z) * shape.x + x);
          stored.insert(stored.end(), {sample.bytes[at + 1], sample.bytes[at]});
        }
      }
      const std::string extents = (shape.z == 1 ? "" : std::to_string(shape.z) + "L, ") +
                                  std::to_string(shape.y) + "," + std::to_string(shape.x);
      write_text(scratch / "a.npy",
                 npy_header("{\"shape\": (" + extents + "), 'fortran_order':True, 'descr': '>u2'}", version) +
                     as_text(stored));
      expect_same(*open_stack(scratch / "a.npy"), sample, version);
    }
  }
}

TEST(Npy, RefusesWhatItCannotHoldOrRead) {
  const Scratch scratch;
  const auto open = [&](const std::string& type, const std::string& shape, char version = 1) {
    write_text(
        scratch / "a.npy",
        npy_header("{'descr': " + type + ", 'fortran_order': False, 'shape': " + shape + "}", version) +
            "12345678");
    open_stack(scratch / "a.npy");
  };
  EXPECT_ERROR(open("'<f4'", "(1000, 1000, 1000)"), FileError, "promises 4000000000");
  EXPECT_ERROR(open("'<f8'", "(2147483648, 2147483648, 4)"), FileError, "impossible shape");
  EXPECT_ERROR(open("'<f4'", "(-1, 2)"), FileError, "impossible shape");
  EXPECT_ERROR(open("'<f4'", "(99999999999999999999, 2)"), FileError, "whole numbers");
  EXPECT_ERROR(open("'<f4'", "(0, 2)"), FileError, "holds no samples");
  EXPECT_ERROR(open("'<f4'", "(2,)"), FileError, "1-D");
  EXPECT_ERROR(open("'<c8'", "(1, 1)"), FileError, "'<c8'");
  EXPECT_ERROR(open("'|O'", "(1, 1)"), FileError, "'|O'");
  EXPECT_ERROR(open("[('a', '<f4')]", "(1, 1)"), FileError, "records");
  EXPECT_ERROR(open("'<f4'", "(1, 1)", 4), FileError, "version 4");
}

}  // namespace
}  // namespace tomolith::test
