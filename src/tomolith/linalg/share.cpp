#include "tomolith/linalg/share.hpp"

#include <algorithm>

#include "tomolith/core/ranks.hpp"

namespace tomolith {
namespace {

std::shared_ptr<const Share> of_lengths(Ranks& ranks, Shape shape, Index Shape::* axis,
                                        const std::vector<Index>& lengths) {
  if (ranks.size() == 1) return nullptr;
  Box part{{}, shape};
  std::vector<Box> parts;
  for (const Index length : lengths) {
    part.shape.*axis = length;
    parts.push_back(part);
    part.corner.*axis += length;
  }
  shape.*axis = part.corner.*axis;
  return std::make_shared<Share>(ranks, shape, std::move(parts));
}

}  // namespace

Box Box::overlap(const Box& other) const {
  Box common;
  for (Index Shape::* axis : {&Shape::z, &Shape::y, &Shape::x}) {
    common.corner.*axis = std::max(corner.*axis, other.corner.*axis);
    const Index end = std::min(corner.*axis + shape.*axis, other.corner.*axis + other.shape.*axis);
    common.shape.*axis = std::max<Index>(0, end - common.corner.*axis);
  }
  return common;
}

Shape Box::within(const Box& outer) const {
  return {corner.z - outer.corner.z, corner.y - outer.corner.y, corner.x - outer.corner.x};
}

const Box& Share::own() const { return parts[ranks.rank()]; }

std::shared_ptr<const Share> Share::even(Ranks& ranks, Shape whole, Index Shape::* axis) {
  std::vector<Index> lengths(ranks.size());
  for (Index rank = 0; rank < ranks.size(); ++rank) lengths[rank] = ranks.part(whole.*axis, rank).size();
  return of_lengths(ranks, whole, axis, lengths);
}

std::shared_ptr<const Share> Share::joined(Ranks& ranks, Shape own, Index Shape::* axis) {
  return of_lengths(ranks, own, axis, ranks.gather(own.*axis));
}

}  // namespace tomolith
