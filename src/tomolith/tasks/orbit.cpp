#include "tomolith/tasks/orbit.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/core/error.hpp"
#include "tomolith/io/scan_setup.hpp"
#include "tomolith/tasks/scan_geometry.hpp"
#include "tomolith/tomo/angles.hpp"
#include "tomolith/tomo/geometry.hpp"

namespace tomolith {

void OrbitOptions::declare(Options& options) {
  options.group("Geometry");
  options.add("views", views, codec::integer(1, Geometry::most_views),
              "How many views (default: one for each column in a half turn)");
  options.add(
      "arc", arc, codec::degrees(),
      "Spread the views evenly over this angle, from 0 (default: 180; in cone beam or with tilts, 360)");
  options.add("endpoint", endpoint, codec::flag(), "The last view lies at the end of the arc");
  options.add("angles", angles, codec::text("FILE"), "One angle per view in degrees, as text or .npy");
  options.add("center", center, codec::real(), "The detector column of the axis (default: the middle)")
      .aliases = {"rotation-axis"};
}

std::vector<double> OrbitOptions::list_angles(Index columns) const {
  if (!angles.empty()) {
    if (views || arc || endpoint)
      throw InputError("--angles sets all the views; leave out --views, --arc and --endpoint");
    return read_angle_list(angles);
  }
  const double span = arc.value_or(std::numbers::pi);
  const Index count = views.value_or(
      std::clamp<double>(std::round(columns * std::abs(span) / std::numbers::pi), 1, Geometry::most_views));
  return even_angles(count, endpoint && count > 1 ? span * count / (count - 1) : span);
}

void ScannerOptions::declare(Options& options) {
  OrbitOptions::declare(options);
  options.add("geometry", geometry, codec::text("FILE"), "The detector and the pose of each view, as JSON");
  declare_setup(options, setup);
}

StackInfo ScannerOptions::describe(Index rows, Index columns, std::optional<double> pixel_size) const {
  Metadata scan{.pixel_size = pixel_size, .center = center.value_or(middle_of(columns)), .setup = setup};
  if (geometry.empty()) {
    OrbitOptions orbit = *this;
    if (!arc && angles.empty() && !is_plain_beam(scan)) orbit.arc = 2 * std::numbers::pi;
    // It is known, so nothing need search for it.
    if (!is_plain_beam(scan)) scan.setup.detector_roll = setup.detector_roll.value_or(0);
    scan.angles = orbit.list_angles(columns);
    return {{std::ssize(scan.angles), rows, columns}, DataType::float32, scan};
  }
  if (views || arc || endpoint || center || pixel_size || !angles.empty() || setup != Setup{})
    throw InputError(
        "--geometry gives the pose of each view; leave out the options for views, the center, distances, "
        "tilts and the pixel size");
  const io::GeometryFile file = io::read_geometry_file(geometry);
  io::use_poses(file.views, scan);
  scan.volume = file.volume;
  return {{std::ssize(file.views), file.rows, file.columns}, DataType::float32, scan};
}

}  // namespace tomolith
