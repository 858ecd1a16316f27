#include "tomolith/core/options.hpp"

#include <numbers>

#include "support/support.hpp"
#include "tomolith/core/values.hpp"

namespace tomolith {
namespace {

struct Fields {
  Index count = 3;
  std::optional<double> pixel_size;
  Values values = Values::counts;

  void declare(Options& options) {
    options.add("count", count, codec::integer(1, 9), "").aliases = {"number"};
    options.add("pixel-size", pixel_size, codec::length(), "");
    options.add("values", values, values_codec(), "");
  }
};

TEST(Options, SetFieldsByNameOrAlias) {
  Fields fields;
  const Options options(&fields);
  options.set("number", " +7 ");
  options.set("pixel_size", "0.69 um");
  options.set("values", "Linear");
  EXPECT_EQ(fields.count, 7);
  EXPECT_DOUBLE_EQ(fields.pixel_size.value_or(0), 0.00069);
  EXPECT_EQ(fields.values, Values::linear);
  options.set("pixel-size", "auto");
  EXPECT_FALSE(fields.pixel_size);
}

TEST(Options, ErrorsNameTheOptionAndTheValue) {
  Fields fields;
  const Options options(&fields);
  EXPECT_ERROR(options.set("count", "10"), InputError, "--count: '10' is not a whole number from 1 to 9");
  EXPECT_ERROR(options.set("count", "2.5"), InputError, "'2.5'");
  EXPECT_ERROR(options.set("pixel-size", "0.69"), InputError, "with its unit");
  EXPECT_ERROR(options.set("values", "x"), InputError, "counts|transmission|attenuation|linear");
  EXPECT_ERROR(options.set("pixelsize", "1mm"), InputError, "did you mean --pixel-size?");
}

TEST(Options, FieldsSetInCodeAreCheckedToo) {
  EXPECT_ERROR(validated(Fields{.count = 0}), InputError, "--count");
  EXPECT_ERROR(validated(Fields{.pixel_size = NAN}), InputError, "--pixel-size");
}

TEST(Codec, ReadsUnits) {
  EXPECT_DOUBLE_EQ(codec::length().parse("5.4A"), 5.4e-7);
  EXPECT_DOUBLE_EQ(codec::length().parse("2µm"), 0.002);
  EXPECT_DOUBLE_EQ(codec::length().parse("1e-3m"), 1);
  EXPECT_DOUBLE_EQ(codec::degrees().parse("180"), std::numbers::pi);
  EXPECT_EQ(codec::bytes().parse("512MiB"), Index{512} << 20);
  EXPECT_EQ(codec::bytes().parse("1.5gb"), 1'500'000'000);
  EXPECT_ERROR(codec::bytes().parse("512"), InputError, "unit");
  EXPECT_ERROR(codec::real().parse("nan"), InputError, "not a number");
  EXPECT_ERROR(codec::real().parse("295,75"), InputError, "295,75");
}

TEST(Codec, LengthsSurviveBeingWritten) {
  for (const float exponent : test::noise(200, 1, -9, 4)) {
    const double length = std::pow(10.0, exponent);
    EXPECT_NEAR(codec::length().parse(codec::length().format(length)) / length, 1, 1e-14);
  }
}

TEST(Codec, ReadsRanges) {
  EXPECT_EQ(codec::range().parse("7"), (Range{7, 8}));
  EXPECT_EQ(codec::range().parse(":5"), (Range{0, 5}));
  EXPECT_EQ(codec::stepped_range().parse("2::3").within(10, "views").indices(),
            (std::vector<Index>{2, 5, 8}));
  EXPECT_EQ(codec::ranges().parse("1, 4:6"), (std::vector<Range>{{1, 2}, {4, 6}}));
  EXPECT_EQ(codec::box().parse("1:2,3:4")[2], Range{});
  EXPECT_ERROR(codec::range().parse("5:5"), InputError, "excludes B");
  EXPECT_ERROR(codec::range().parse("0:9:2"), InputError, "A:B");
  EXPECT_ERROR(Range({0, 11}).within(10, "rows"), InputError, "rows 0:11 are not a part of the 10 rows");
}

}  // namespace
}  // namespace tomolith
