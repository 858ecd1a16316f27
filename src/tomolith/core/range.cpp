#include "tomolith/core/range.hpp"

#include <fmt/format.h>

#include "tomolith/core/error.hpp"

namespace tomolith {

Range Range::within(Index count, std::string_view what) const {
  const Range closed{begin, end == open ? count : end, step};
  if (begin < 0 || step < 1 || closed.end > count || closed.end <= begin) {
    throw InputError(fmt::format("{0} {1} are not a part of the {2} {0} that exist; choose within 0:{2}",
                                 what, to_string(*this), count));
  }
  return closed;
}

std::vector<Index> Range::indices() const {
  std::vector<Index> all(size());
  for (Index i = 0; i < std::ssize(all); ++i) all[i] = begin + i * step;
  return all;
}

std::string to_string(Range range) {
  return fmt::format("{}:{}{}", range.begin, range.end == Range::open ? "" : std::to_string(range.end),
                     range.step == 1 ? "" : fmt::format(":{}", range.step));
}

}  // namespace tomolith
