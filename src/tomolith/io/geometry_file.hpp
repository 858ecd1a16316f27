#pragma once

#include "tomolith/core/grid.hpp"
#include "tomolith/io/file.hpp"

namespace tomolith::io {

/// What a geometry's JSON file holds. Reading checks its form, and leaves its sense to `Geometry`.
struct GeometryFile {
  Index rows = 0;
  Index columns = 0;
  std::vector<Pose> views;
  std::optional<Grid> volume;
};

GeometryFile read_geometry_file(const Path& path);
void write_geometry_file(const Path& path, const GeometryFile& geometry, bool overwrite);

}  // namespace tomolith::io
