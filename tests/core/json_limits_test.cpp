#include "tomolith/core/json_limits.hpp"

#include "support/support.hpp"

namespace tomolith {
namespace {

std::string repeated(std::string_view part, int count) {
  std::string text;
  for (int k = 0; k < count; ++k) text += part;
  return text;
}

TEST(JsonLimits, CountOnlyWhatIsOutsideStringsAndComments) {
  const std::string deep = repeated("[", 17);
  for (const std::string& text :
       {repeated("[", 16), repeated("{\"a\":1},", 2000), "\"\\\"" + deep, "/*/" + deep, "//" + deep})
    EXPECT_EQ(within_json_limits(text), text);
  for (const char* before : {"", R"("\\")", "/* \" */", "//\"\r", "/**/", "]]"})
    EXPECT_ERROR(within_json_limits(before + deep), InputError, "nest at most 16");
  EXPECT_ERROR(within_json_limits("{" + repeated("\"a\":{},", 1001)), InputError, "at most 1000 members");
}

}  // namespace
}  // namespace tomolith
