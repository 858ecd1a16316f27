#pragma once

#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "tomolith/core/shape.hpp"

namespace tomolith {

/// The indices from `begin` up to, but without, `end`. The default is all of whatever it is applied to.
struct Range {
  static constexpr Index open = std::numeric_limits<Index>::max();

  Index begin = 0;
  Index end = open;
  Index step = 1;

  constexpr Index size() const { return end > begin ? (end - begin - 1) / step + 1 : 0; }
  constexpr bool contains(Index i) const { return i >= begin && i < end && (i - begin) % step == 0; }
  bool operator==(const Range&) const = default;

  /// This range with an open end closed at `count`. Throws if it is empty or reaches past `count`.
  /// `what` is a plural, such as "rows".
  Range within(Index count, std::string_view what) const;
  std::vector<Index> indices() const;
};

/// "10:20", "10:" or "0:90:3"
std::string to_string(Range range);

}  // namespace tomolith
