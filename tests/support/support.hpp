#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "tomolith/core/error.hpp"
#include "tomolith/core/shape.hpp"

/// Expects `statement` to throw `Type` with a message that holds `text`.
#define EXPECT_ERROR(statement, Type, text) \
  EXPECT_THAT([&] { statement; }, ::testing::ThrowsMessage<Type>(::testing::HasSubstr(text)))

/// Skips the test unless TOMOLITH_DATA names the folder of real scans and format samples.
#define REQUIRE_DATA() \
  if (::tomolith::test::data_folder().empty()) GTEST_SKIP() << "TOMOLITH_DATA is not set"

namespace tomolith::test {

inline std::filesystem::path data_folder() {
  const char* folder = std::getenv("TOMOLITH_DATA");
  return folder == nullptr ? "" : folder;
}

/// A temporary folder that goes with this object.
class Scratch {
 public:
  Scratch() {
    std::string pattern = std::filesystem::temp_directory_path() / "tomolith-XXXXXX";
    path_ = mkdtemp(pattern.data());
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(path_); }

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

inline std::vector<float> noise(Index count, unsigned seed, float low = -1, float high = 1) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> uniform(low, high);
  std::vector<float> values(count);
  for (float& value : values) value = uniform(random);
  return values;
}

/// The relative L2 distance. It is NaN, and so fails any bound, if the sizes differ or the truth is zero.
template <class A, class B>
double relative_error(const A& actual, const B& truth) {
  if (actual.size() != truth.size()) return NAN;
  double miss = 0;
  double norm = 0;
  for (std::size_t i = 0; i < truth.size(); ++i) {
    const double expected = truth[i];
    miss += (actual[i] - expected) * (actual[i] - expected);
    norm += expected * expected;
  }
  return norm > 0 ? std::sqrt(miss / norm) : NAN;
}

}  // namespace tomolith::test
