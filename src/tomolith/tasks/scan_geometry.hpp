#pragma once

// From what is known of a scan to its geometry.

#include "tomolith/io/stack.hpp"
#include "tomolith/tomo/geometry.hpp"

namespace tomolith {

/// The views of projections of `shape`, without their shifts, round a volume of one voxel. `center` stands in
/// place of the scan's. Throws for lengths that are missing or impossible.
Geometry rays_of(const Metadata& scan, Shape shape, std::optional<double> center = {});

/// The same with the shifts and the volume, checked.
Geometry geometry_of(const Metadata& scan, Shape shape);

/// The column of the axis in the first view.
double center_of(const Geometry& geometry);

/// Whether the scan is known to be a level parallel beam without looking at its poses.
bool is_plain_beam(const Metadata& scan);

/// "parallel", "fan", "cone", "helical cone", "parallel laminography", "free cone" and so on.
std::string beam_name(const Metadata& scan, Shape shape);

void save_geometry(const std::filesystem::path& path, const Geometry& geometry, bool overwrite);
/// Checked.
Geometry load_geometry(const std::filesystem::path& path);

/// Draws the source's path, the first view and the volume as a PNG, from above and from the side.
void plot_geometry(const std::filesystem::path& path, const Geometry& geometry, bool overwrite);

}  // namespace tomolith
