#include "tomolith/linalg/locality.hpp"

#include <array>
#include <bit>
#include <limits>

namespace tomolith {
namespace {

using Point = std::array<std::uint32_t, 3>;

void append_brick(Order& order, Shape whole, Index corner, std::array<Index, 3> size) {
  if (size[0] * size[1] == 1) {
    for (Index x = 0; x < size[2]; ++x) order.push_back(corner + x);
    return;
  }
  const Index axis = std::ranges::max_element(size) - size.begin();
  const auto half = static_cast<Index>(std::bit_floor<std::uint64_t>(size[axis] - 1));
  const Index rest = std::exchange(size[axis], half) - half;
  append_brick(order, whole, corner, size);
  size[axis] = rest;
  append_brick(order, whole, corner + half * std::array<Index, 3>{whole.frame_size(), whole.x, 1}[axis],
               size);
}

struct Line {
  std::array<float, 6> ends;
  std::uint32_t row;
};

Point point_at(std::uint32_t voxel, Shape shape) {
  const auto width = static_cast<std::uint32_t>(shape.x);
  const auto height = static_cast<std::uint32_t>(shape.y);
  return {voxel / width / height, voxel / width % height, voxel % width};
}

/// The first and the last voxel along the axis on which `row` reaches farthest.
template <class Entry>
std::array<float, 6> ends_of(std::span<Entry> row, Shape shape) {
  if (row.empty()) return {};
  // A key is a coordinate above the voxel's number.
  std::array<std::uint64_t, 3> least{};
  std::array<std::uint64_t, 3> most{};
  least.fill(std::numeric_limits<std::uint64_t>::max());
  for (const Entry& entry : row) {
    const Point point = point_at(entry.column, shape);
    for (int axis = 0; axis < 3; ++axis) {
      const std::uint64_t key = std::uint64_t{point[axis]} << 32 | entry.column;
      least[axis] = std::min(least[axis], key);
      most[axis] = std::max(most[axis], key);
    }
  }
  const int axis = std::ranges::max({0, 1, 2}, {}, [&](int k) { return most[k] - least[k]; });
  std::array<float, 6> ends{};
  std::ranges::copy(point_at(least[axis], shape), ends.begin());
  std::ranges::copy(point_at(most[axis], shape), ends.begin() + 3);
  return ends;
}

/// The coordinate in which a sample of `lines` differs most.
int widest_coordinate(std::span<const Line> lines) {
  std::array<float, 6> low = lines.front().ends;
  std::array<float, 6> high = low;
  for (std::size_t i = 0; i < lines.size(); i += (lines.size() / 256) | 1) {
    for (int k = 0; k < 6; ++k) {
      low[k] = std::min(low[k], lines[i].ends[k]);
      high[k] = std::max(high[k], lines[i].ends[k]);
    }
  }
  return std::ranges::max({0, 1, 2, 3, 4, 5}, {}, [&](int k) { return high[k] - low[k]; });
}

}  // namespace

Order brick_order(Shape shape) {
  Order order;
  order.reserve(shape.size());
  append_brick(order, shape, 0, {shape.z, shape.y, shape.x});
  return order;
}

template <class T>
Order bundle_order(const SparseRows<T>& rows, Shape shape) {
  std::vector<Line> lines(rows.size());
  parallel_runs(rows.host, rows.size(), 1024, [&](Index first, Index last) {
    for (Index row = first; row < last; ++row)
      lines[row] = {ends_of(rows[row], shape), static_cast<std::uint32_t>(row)};
  });
  // The leaves of a k-d tree, built level by level. Cuts at powers of two fall between cache lines.
  for (auto size = static_cast<Index>(std::bit_ceil(lines.size())); size > 4; size /= 2) {
    parallel_runs(rows.host, rows.size(), std::max<Index>(size, 4096), [&](Index first, Index last) {
      for (; first + size / 2 < last; first += size) {
        const std::span<Line> node(&lines[first], std::min(size, last - first));
        std::ranges::nth_element(node, node.begin() + size / 2, {},
                                 [k = widest_coordinate(node)](const Line& line) { return line.ends[k]; });
      }
    });
  }
  Order order(lines.size());
  std::ranges::transform(lines, order.begin(), &Line::row);
  return order;
}

Order places_in(const Order& order) {
  Order places(order.size());
  for (std::size_t place = 0; place < order.size(); ++place) places[order[place]] = place;
  return places;
}

template Order bundle_order(const SparseRows<float>&, Shape);
template Order bundle_order(const SparseRows<double>&, Shape);

}  // namespace tomolith
