#include "tomolith/core/ranks.hpp"

#include <gmock/gmock.h>

#include <atomic>

namespace tomolith::test {
namespace {

using testing::ElementsAre;

TEST(Ranks, PartsCoverTheItemsInOrder) {
  Ranks::run_on_threads(5, [](Ranks& ranks) {
    for (const Index count : {0, 1, 4, 5, 37}) {
      Index next = 0;
      for (const Range part : ranks.gather(ranks.part(count))) {
        EXPECT_EQ(std::exchange(next, part.end), part.begin);
        EXPECT_GE(part.size(), count / 5);
        EXPECT_LE(part.size(), ranks.part(count, 0).size());
      }
      EXPECT_EQ(next, count);
    }
  });
}

TEST(Ranks, ExchangeNumbersAndText) {
  Ranks::run_on_threads(3, [](Ranks& ranks) {
    const std::string own(ranks.rank() + 1, 'a');
    EXPECT_EQ(ranks.sum(10.0 + ranks.rank()), 33);
    EXPECT_TRUE(ranks.follow(ranks.is_first()));
    EXPECT_EQ(ranks.broadcast(own), "a");
    const std::vector<std::string> all = ranks.collect(own);
    if (ranks.is_first()) {
      EXPECT_THAT(all, ElementsAre("a", "aa", "aaa"));
    }
  });
}

TEST(Ranks, TheLowestFailureEndsAll) {
  std::atomic<int> survivors = 0;
  const auto work = [&](Ranks& ranks) {
    ranks.wait_for_all();
    if (ranks.rank() >= 2) throw FileError("rank " + std::to_string(ranks.rank()));
    ranks.broadcast("never");
    ++survivors;
  };
  EXPECT_THAT([&] { Ranks::run_on_threads(4, work); }, testing::ThrowsMessage<FileError>("rank 2"));
  EXPECT_EQ(survivors, 0);
}

}  // namespace
}  // namespace tomolith::test
