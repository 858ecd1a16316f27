#include "tomolith/core/grid.hpp"

namespace tomolith {

Grid Grid::centered(Shape shape, Vec3 voxel) {
  return {shape,
          voxel,
          {-middle_of(shape.x) * voxel.x, -middle_of(shape.y) * voxel.y, -middle_of(shape.z) * voxel.z}};
}

Grid Grid::part(Range z, Range y, Range x) const {
  return {{z.size(), y.size(), x.size()},
          voxel,
          origin + Vec3{x.begin * voxel.x, y.begin * voxel.y, z.begin * voxel.z}};
}

Vec3 Grid::middle() const {
  return origin +
         Vec3{middle_of(shape.x) * voxel.x, middle_of(shape.y) * voxel.y, middle_of(shape.z) * voxel.z};
}

std::array<Vec3, 8> Grid::corners(double margin) const {
  std::array<Vec3, 8> all;
  for (unsigned k = 0; k < all.size(); ++k) {
    const auto end = [&](unsigned bit, Index count) { return (k & bit) != 0 ? count - 1 + margin : -margin; };
    all[k] = origin + Vec3{end(1, shape.x) * voxel.x, end(2, shape.y) * voxel.y, end(4, shape.z) * voxel.z};
  }
  return all;
}

}  // namespace tomolith
