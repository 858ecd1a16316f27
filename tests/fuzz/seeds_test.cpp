#include <fstream>

#include "fuzz/targets.hpp"
#include "support/support.hpp"

namespace tomolith::fuzz {
namespace {

// A seed named bad_* once showed a fault. All others are sound, so that fuzzing starts deep in each parser.
TEST(FuzzSeeds, AreReadOrRefusedAsTheyAreNamed) {
  for (const auto& [name, target] : targets()) {
    int sound = 0;
    for (const auto& seed :
         std::filesystem::directory_iterator(std::filesystem::path(TOMOLITH_SEEDS) / name)) {
      SCOPED_TRACE(seed.path());
      std::string bytes(seed.file_size(), '\0');
      std::ifstream(seed.path(), std::ios::binary).read(bytes.data(), std::ssize(bytes));
      if (seed.path().filename().string().starts_with("bad_")) {
        EXPECT_THROW(target(bytes), Error);
      } else {
        EXPECT_NO_THROW(target(bytes));
        ++sound;
      }
    }
    EXPECT_GT(sound, 0) << name;
  }
}

}  // namespace
}  // namespace tomolith::fuzz
