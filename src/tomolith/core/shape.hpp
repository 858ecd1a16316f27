#pragma once

#include <cstdint>
#include <string>

namespace tomolith {

using Index = std::int64_t;

/// The extent of a volume `(z, y, x)` or of projections `(view, row, column)`; `x` runs fastest.
struct Shape {
  Index z = 0;
  Index y = 0;
  Index x = 0;

  constexpr Index size() const { return z * y * x; }
  constexpr Index frame_size() const { return y * x; }
  bool operator==(const Shape&) const = default;
};

/// "181 x 2 x 640"
std::string to_string(Shape shape);

/// Throws, with both shapes, unless they are equal. `what` names the array.
void require_shape(const char* what, Shape actual, Shape expected);

constexpr Index divide_up(Index count, Index unit) { return (count + unit - 1) / unit; }
constexpr Index round_up(Index count, Index unit) { return divide_up(count, unit) * unit; }

}  // namespace tomolith
