#include "tomolith/tasks/orbit.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/core/error.hpp"
#include "tomolith/io/scan.hpp"
#include "tomolith/tomo/angles.hpp"
#include "tomolith/tomo/geometry.hpp"

namespace tomolith {

void OrbitOptions::declare(Options& options) {
  options.group("Geometry");
  options.add("views", views, codec::integer(1, Geometry::most_views),
              "How many views (default: one for each column in a half turn)");
  options.add("arc", arc, codec::degrees(), "Spread the views evenly over this angle, from 0 (default: 180)");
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

}  // namespace tomolith
