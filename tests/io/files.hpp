#pragma once

#include <cstring>
#include <fstream>
#include <numbers>
#include <numeric>
#include <sstream>

#include "support/support.hpp"
#include "tomolith/io/scan.hpp"

namespace tomolith::test {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using Bytes = std::vector<std::byte>;
inline constexpr double degree = std::numbers::pi / 180;

/// A stack and its samples.
struct Sample {
  StackInfo info;
  Bytes bytes;

  std::shared_ptr<const Reader> reader() const {
    const auto copy = std::make_shared<Bytes>(bytes);
    return memory_stack(info, {copy, copy->data()});
  }
};

/// Random bits, which show any change of type, byte order or place.
inline Sample random_stack(Shape shape, DataType type = DataType::uint16, unsigned seed = 1) {
  Sample sample{{shape, type}, Bytes(shape.size() * size_of(type))};
  std::mt19937 random(seed);
  for (std::byte& byte : sample.bytes) byte = static_cast<std::byte>(random());
  return sample;
}

/// Each sample is `first` plus its position.
inline Sample counting_stack(Shape shape, float first = 0) {
  std::vector<float> values(shape.size());
  std::iota(values.begin(), values.end(), first);
  const auto bytes = std::as_bytes(std::span(values));
  return {{shape, DataType::float32}, {bytes.begin(), bytes.end()}};
}

inline void save(const fs::path& path, const Sample& sample, const WriterOptions& options = {}) {
  const auto writer = create_stack(path, sample.info, options);
  writer->write(0, sample.info.shape.z, sample.bytes.data());
  writer->commit();
}

inline Bytes all_bytes(const Reader& stack) {
  const Shape shape = stack.info().shape;
  Bytes bytes(shape.size() * size_of(stack.info().type));
  stack.read(Range{0, shape.z}.indices(), {0, shape.y}, {0, shape.x}, bytes.data());
  return bytes;
}

inline std::vector<float> all_floats(const Reader& stack) {
  const Shape shape = stack.info().shape;
  std::vector<float> values(shape.size());
  stack.read_float(Range{0, shape.z}.indices(), {0, shape.y}, {0, shape.x}, values.data());
  return values;
}

/// Compares the whole stack, and random regions with frames in any order, to plain indexing of the truth.
inline void expect_same(const Reader& stack, const Sample& truth, unsigned seed = 1) {
  const Shape shape = truth.info.shape;
  ASSERT_EQ(to_string(stack.info().shape), to_string(shape));
  ASSERT_EQ(stack.info().type, truth.info.type);
  ASSERT_TRUE(all_bytes(stack) == truth.bytes);
  std::mt19937 random(seed);
  const auto below = [&](Index end) { return static_cast<Index>(random() % end); };
  const auto part = [&](Index count) {
    const Index begin = below(count);
    return below(4) == 0 ? Range{0, count} : Range{begin, begin + 1 + below(count - begin)};
  };
  const Index size = size_of(truth.info.type);
  for (int trial = 0; trial < 20; ++trial) {
    std::vector<Index> frames = part(shape.z).indices();
    for (Index extra = below(4); extra > 0; --extra) frames.push_back(below(shape.z));
    const Range rows = part(shape.y);
    const Range columns = part(shape.x);
    Bytes expected;
    for (const Index frame : frames) {
      for (const Index row : rows.indices()) {
        const auto start = truth.bytes.begin() + ((frame * shape.y + row) * shape.x + columns.begin) * size;
        expected.insert(expected.end(), start, start + columns.size() * size);
      }
    }
    Bytes found(expected.size());
    stack.read(frames, rows, columns, found.data());
    ASSERT_TRUE(found == expected) << "rows " << to_string(rows) << ", columns " << to_string(columns);
  }
}

inline void write_text(const fs::path& path, const std::string& text) {
  // Some file systems wait for the disk when a file is rewritten in place.
  fs::remove(path);
  std::ofstream(path, std::ios::binary) << text;
}

inline std::string read_text(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

/// Everything below `folder`, hidden or not, in order.
inline std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  for (const auto& entry : fs::recursive_directory_iterator(folder))
    names.push_back(entry.path().lexically_relative(folder));
  std::ranges::sort(names);
  return names;
}

/// The start of an .npy file with this dictionary.
inline std::string npy_header(const std::string& dictionary, char version = 1) {
  std::string header = std::string("\x93NUMPY") + version + '\0' + static_cast<char>(dictionary.size() + 1);
  return header + std::string(version == 1 ? 1 : 3, '\0') + dictionary + '\n';
}

inline std::string as_text(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace tomolith::test
