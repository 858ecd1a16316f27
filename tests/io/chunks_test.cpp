#include "tomolith/io/chunks.hpp"

#include <atomic>
#include <future>

#include "io/files.hpp"
#include "tomolith/io/decoders.hpp"

namespace tomolith::test {
namespace {

class Chunks : public testing::Test {
 protected:
  io::SharedReader in_chunks(Shape chunk) {
    return io::read_chunks({sample.info}, chunk, [this, chunk](Shape corner, std::byte* out) {
      if (is_broken) throw FileError("broken");
      ++decoded;
      for (Index z = corner.z; z < std::min(corner.z + chunk.z, shape.z); ++z) {
        for (Index y = corner.y; y < std::min(corner.y + chunk.y, shape.y); ++y) {
          std::memcpy(out + 2 * ((z - corner.z) * chunk.y + y - corner.y) * chunk.x,
                      &sample.bytes[2 * ((z * shape.y + y) * shape.x + corner.x)],
                      2 * std::min(chunk.x, shape.x - corner.x));
        }
      }
    });
  }

  /// A thread for each view, as in a reconstruction.
  void read_in_slabs(const Reader& stack) const {
    std::vector<std::future<void>> threads(shape.z);
    for (Index view = 0; view < shape.z; ++view) {
      threads[view] = std::async(std::launch::async, [&, view] {
        Bytes row(2 * shape.x);
        for (Index y = 0; y < shape.y; ++y) {
          stack.read({&view, 1}, {y, y + 1}, {0, shape.x}, row.data());
          EXPECT_EQ(std::memcmp(row.data(), &sample.bytes[(view * shape.y + y) * row.size()], row.size()), 0);
        }
      });
    }
    for (std::future<void>& thread : threads) thread.get();
  }

  Shape shape{7, 11, 13};
  Sample sample = random_stack(shape);
  std::atomic<Index> decoded = 0;
  bool is_broken = false;
};

TEST_F(Chunks, AreDecodedOnceBySlabsOnManyThreads) {
  for (const Shape chunk : {Shape{1, 11, 13}, {7, 1, 13}, {3, 4, 5}, {9, 16, 16}}) {
    decoded = 0;
    const io::SharedReader stack = in_chunks(chunk);
    read_in_slabs(*stack);
    expect_same(*stack, sample);
    EXPECT_EQ(decoded, io::chunk_counts(shape, chunk).size()) << to_string(chunk);
    expect_same(*in_chunks(chunk), sample, 2);
  }
}

TEST_F(Chunks, AFailureReachesEveryThreadAndIsNotKept) {
  const io::SharedReader stack = in_chunks({7, 11, 13});
  is_broken = true;
  EXPECT_ERROR(read_in_slabs(*stack), FileError, "broken");
  is_broken = false;
  read_in_slabs(*stack);
}

TEST_F(Chunks, AreDecodedAgainWithoutAFolderToKeepThemIn) {
  const std::string folder = fs::temp_directory_path();
  setenv("TMPDIR", "/no/such/folder", 1);
  read_in_slabs(*in_chunks({1, 11, 13}));
  setenv("TMPDIR", folder.c_str(), 1);
  EXPECT_EQ(decoded, shape.z * shape.y);
}

TEST(Decoders, BitshuffleFollowsItsDefinition) {
  for (const Index bytes : {1, 2, 3, 4, 8}) {
    // Two whole blocks, a short one, and 5 samples that stay as they are.
    constexpr Index block = 88;
    constexpr Index count = 2 * block + 16 + 5;
    const Bytes plain = random_stack({1, count, bytes}, DataType::uint8).bytes;
    Bytes stored = plain;
    std::fill_n(stored.begin(), (count - 5) * bytes, std::byte{});
    for (Index i = 0; i < count - 5; ++i) {
      const Index first = i / block * block;
      for (Index bit = 0; bit < 8 * bytes; ++bit) {
        const Index place = bit * std::min(block, count - 5 - first) + i - first;
        stored[first * bytes + place / 8] |= (plain[i * bytes + bit / 8] >> bit % 8 & std::byte{1})
                                             << place % 8;
      }
    }
    Bytes out(plain.size());
    io::decoders::decode(std::array{io::decoders::bitshuffle(bytes, block, io::decoders::Packing::none)},
                         stored, out);
    EXPECT_TRUE(out == plain) << bytes;
  }
}

TEST(Stores, HoldWhatWasWrittenInAnyOrder) {
  const Scratch scratch;
  Sample sample = random_stack({35, 3, 259}, DataType::int16);
  sample.info.metadata = {
      .voxel_size = {{1.1e-3, 0.69e-3, 0.7e-3}}, .sample_range = {{-0.1, 0.3}}, .settings = {{"a", "=\"\n"}}};
  std::vector<Index> order = Range{0, 35}.indices();
  std::ranges::shuffle(order, std::mt19937(1));
  for (const char* name : {"a.zarr", "b.mhd", "c.raw", "d.mha"}) {
    SCOPED_TRACE(name);
    const auto writer = create_stack(scratch / name, sample.info);
    for (const Index frame : order) writer->write(frame, 1, &sample.bytes[frame * 2 * 3 * 259]);
    EXPECT_FALSE(fs::exists(scratch / name));
    writer->commit();
    const auto stack = open_stack(scratch / name);
    expect_same(*stack, sample);
    EXPECT_EQ(stack->info().metadata.voxel_size, sample.info.metadata.voxel_size);
    EXPECT_EQ(stack->info().metadata.sample_range, sample.info.metadata.sample_range);
    EXPECT_EQ(stack->info().metadata.settings, sample.info.metadata.settings);
    EXPECT_ERROR(save(scratch / name, sample), FileError, "exists already");
  }
  save(scratch / "in_order.zarr", sample);
  EXPECT_TRUE(all_bytes(*open_stack(scratch / "a.zarr", "2")) ==
              all_bytes(*open_stack(scratch / "in_order.zarr/2")));
  fs::remove(scratch / "a.zarr/0/1/0/1");
  EXPECT_ERROR(open_stack(scratch / "a.zarr"), FileError, "1 of its 4 chunks are missing");
  fs::resize_file(scratch / "b.raw", 100);
  EXPECT_ERROR(open_stack(scratch / "b.mhd"), FileError, "b.raw is cut off");
}

TEST(Stores, OnlyAStoreIsReplaced) {
  const Scratch scratch;
  save(scratch / "a.zarr", random_stack({40, 2, 2}));
  const Sample small = random_stack({1, 2, 3});
  save(scratch / "a.zarr/", small, {.overwrite = true});
  expect_same(*open_stack(scratch / "a.zarr"), small);
  EXPECT_FALSE(fs::exists(scratch / "a.zarr/1"));
  fs::create_directories(scratch / "b.zarr/mine");
  EXPECT_ERROR(save(scratch / "b.zarr", small, {.overwrite = true}), FileError, "is no Zarr store");
}

TEST(Raw, NeedsALayoutThatFitsTheFile) {
  const Scratch scratch;
  const Sample sample = random_stack({4, 3, 5});
  std::string swapped = as_text(sample.bytes);
  for (std::size_t i = 0; i < swapped.size(); i += 2) std::swap(swapped[i], swapped[i + 1]);
  const fs::path path = scratch / "scan.raw";
  write_text(path, "abc" + swapped);
  write_text(scratch / "flat.dat", "abc" + swapped.substr(0, 30));
  const auto open = [&](Shape shape) {
    return open_scan(path, {.flats = scratch / "flat.dat", .raw = {shape, DataType::uint16, 3, true}});
  };
  expect_same(*open({4, 3, 5}).projections, sample);
  expect_same(*open({1, 3, 5}).projections, sample);
  EXPECT_EQ(open({4, 3, 5}).flats->info().shape, (Shape{1, 3, 5}));
  for (const Shape shape : {Shape{2, 3, 5}, {1, 3, 7}, {100000, 100000, 100000}})
    EXPECT_ERROR(open(shape), InputError, "has 120 bytes after the first 3");
  EXPECT_ERROR(open_scan(path), InputError, "give --raw-shape and --raw-type");
  EXPECT_ERROR(open_scan(path, {.raw = {.type = DataType::uint8}}), InputError, "needs both");
  save(scratch / "a.npy", sample);
  EXPECT_ERROR(open_scan(scratch / "a.npy", {.raw = {Shape{4, 3, 5}, DataType::uint16}}), InputError,
               "header of its own");
}

}  // namespace
}  // namespace tomolith::test
