#include "tomolith/pipeline/shares.hpp"

#include <thread>

#include "support/support.hpp"

namespace tomolith {
namespace {

TEST(Shares, AWorkerFarBehindLeavesTheRestToTheOther) {
  Shares shares(12, 2);
  EXPECT_EQ(shares.piece(0, 0), 0);
  EXPECT_EQ(shares.piece(1, 0), 1);
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  for (Index i = 1; i < 9; ++i) {
    shares.finish(0);
    EXPECT_EQ(shares.piece(0, i), i + 1);
  }
  // Whatever the clock says, one piece here took as long as eight there.
  shares.finish(1);
  EXPECT_EQ(shares.piece(1, 1), std::nullopt);
  EXPECT_EQ(shares.piece(1, 0), 1);
  EXPECT_EQ(shares.piece(0, 10), 11);
  EXPECT_EQ(shares.piece(0, 11), std::nullopt);
}

}  // namespace
}  // namespace tomolith
