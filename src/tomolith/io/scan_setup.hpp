#pragma once

#include <map>

#include "tomolith/io/geometry_file.hpp"
#include "tomolith/io/scan.hpp"

namespace tomolith {

/// The first two options of `declare_setup`.
void declare_distances(Options& options, Setup& setup);

namespace io {

/// Puts free poses in place of all else that says where the rays are, and derives the angles and the pixel
/// size.
void use_poses(std::vector<Pose> poses, Metadata& metadata);

/// Gives the scan the poses of `file`, if there is one, or else checks its own. Returns whether it has any.
bool settle_poses(const ScanOptions& options, const std::optional<GeometryFile>& file, Scan& scan);

/// Applies the options to the scan's setup, and lists where each field came from.
void settle_setup(const ScanOptions& options, const std::map<std::string, std::string>& sources, Scan& scan);

}  // namespace io
}  // namespace tomolith
