#include "tomolith/pipeline/description.hpp"

#include "support/support.hpp"

namespace tomolith {
namespace {

using Properties = Description::Properties;

TEST(LaunchLines, BranchesNestAndValuesKeepTheirCommasAndBrackets) {
  const Description description =
      Description::parse("[[a p=x[0-9].tif,b q=1:2,3:4]!c, \\\n d r='e, f] !'] ! g s=a,b\tt=");
  const auto& nodes = description.nodes();
  ASSERT_EQ(nodes.size(), 5U);
  EXPECT_EQ(nodes[0].properties, (Properties{{"p", "x[0-9].tif"}}));
  EXPECT_EQ(nodes[1].properties, (Properties{{"q", "1:2,3:4"}}));
  EXPECT_EQ(nodes[2].inputs, (std::vector<Index>{0, 1}));
  EXPECT_EQ(nodes[3].properties, (Properties{{"r", "e, f] !"}}));
  EXPECT_EQ(nodes[4].inputs, (std::vector<Index>{2, 3}));
  EXPECT_EQ(nodes[4].properties, (Properties{{"s", "a,b"}, {"t", ""}}));
}

TEST(LaunchLines, AShellsWordsStayWhole) {
  const Description description = Description::parse_words({"[a", "p=it's a \"b\"!,", "c]", "!", "d"});
  ASSERT_EQ(description.nodes().size(), 3U);
  EXPECT_EQ(description.nodes()[0].properties, (Properties{{"p", "it's a \"b\"!"}}));
}

// Either the text is refused, or its graph survives a trip through JSON.
TEST(Descriptions, MutatedTextIsReadOrRefused) {
  const std::string line = "[read path='a b', [x n=1, y] ! add ! z k=1,2] ! join ! write f=[0-9].tif";
  const std::string letters = "[]{},:!='\" \\019aez-\n";
  std::mt19937 random(1);
  int accepted = 0;
  for (const std::string& seed : {line, Description::parse(line).json()}) {
    for (int trial = 0; trial < 2000; ++trial) {
      std::string text = seed;
      for (unsigned edit = 0; edit <= random() % 3; ++edit) {
        const std::size_t place = random() % text.size();
        const std::size_t removed = random() % 3;
        text.replace(place, removed, random() % 2, letters[random() % letters.size()]);
      }
      std::string json;
      try {
        json = Description::parse(text).json();
      } catch (const InputError&) {
        continue;
      }
      ASSERT_EQ(Description::parse(json).json(), json) << text;
      ++accepted;
    }
  }
  EXPECT_GT(accepted, 500);
}

}  // namespace
}  // namespace tomolith
