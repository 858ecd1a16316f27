#pragma once

#include <memory>
#include <vector>

#include "tomolith/core/shape.hpp"

namespace tomolith {

class Ranks;

/// A part of an array.
struct Box {
  Shape corner;
  Shape shape;

  /// What it has in common with `other`, which may be nothing.
  Box overlap(const Box& other) const;
  /// Its corner, counted from that of `outer`.
  Shape within(const Box& outer) const;
};

/// How ranks share a vector: each holds a run along one axis, which may be empty.
struct Share {
  Ranks& ranks;
  Shape whole;
  std::vector<Box> parts;

  const Box& own() const;

  /// Each rank gets an even part of `axis`. Null for a rank that is alone.
  static std::shared_ptr<const Share> even(Ranks& ranks, Shape whole, Index Shape::* axis);
  /// Collective. The ranks' parts, of shape `own`, follow one another along `axis`.
  static std::shared_ptr<const Share> joined(Ranks& ranks, Shape own, Index Shape::* axis);
};

}  // namespace tomolith
