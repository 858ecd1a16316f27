#include "tomolith/tomo/fbp/orbit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/tomo/angles.hpp"
#include "tomolith/tomo/fbp/method.hpp"
#include "tomolith/tomo/fbp/padded_lines.hpp"

namespace tomolith::analytic {
namespace {

using std::numbers::pi;
constexpr double degree = pi / 180;

template <class Function>
std::ranges::minmax_result<double> range_over(const Geometry& geometry, Function function) {
  std::vector<double> values;
  for (const Pose& pose : geometry.views()) values.push_back(function(pose));
  return std::ranges::minmax(values);
}

double radius_of(const Pose& pose) { return std::hypot(pose.source->x, pose.source->y); }

double elevation(Vec3 direction) { return std::asin(normalized(direction).z); }

void require_circle(const Geometry& geometry) {
  const double columns = static_cast<double>(geometry.projection_shape().x);
  const double pitch = geometry.views().front().pitch();
  const auto require_steady = [&](const char* what, double most, const auto& function) {
    const auto [low, high] = range_over(geometry, function);
    if (high - low > most)
      refuse(
          fmt::format("its views lie neither on a circle round the axis nor evenly on a helix, as {} runs "
                      "from {:.4g} to {:.4g}",
                      what, low, high));
  };
  if (geometry.is_cone()) {
    require_steady("the source's height", std::max(8.0, columns / 50) * pitch,
                   [](const Pose& pose) { return pose.source->z; });
    require_steady("the source's distance from the axis", radius_of(geometry.views().front()) / 10,
                   radius_of);
  } else {
    require_steady("the beam's tilt in degrees", 2,
                   [](const Pose& pose) { return elevation(pose.ray) / degree; });
    require_steady("the row of z = 0", std::max(8.0, columns / 4),
                   [](const Pose& pose) { return pose.place_of({}).row; });
  }
}

double slope_of(const Pose& pose) {
  const double slope = roll_slope(pose);
  if (!(std::abs(slope) <= 1))
    refuse(fmt::format("a detector's rows are turned by {:.3g} degrees from the orbit, which is over 45",
                       std::abs(std::atan(slope)) / degree));
  return slope;
}

/// How far to the side of the axis the ray of `column` passes in the pivot's row, as `Orbit::focal` measures
/// it.
double sideways(const Pose& pose, double column, double focal) {
  const Pose own = ViewFrame(pose)(pose);
  const Vec3 point = own.point_at({column, pose.place_of(pose.pivot()).row});
  const Vec3 ray = own.ray_through(point);
  return pose.source ? focal * ray.x / ray.y : point.x / pose.pitch();
}

/// The columns from the axis to the detector's two edges that every view has. `behind` is against the orbit.
struct Sides {
  Sides(const Geometry& geometry, double focal) {
    const Index columns = geometry.projection_shape().x;
    for (const Pose& pose : geometry.views()) {
      const double first = sideways(pose, -0.5, focal);
      const double last = sideways(pose, columns - 0.5, focal);
      behind = std::min(behind, -std::min(first, last));
      ahead = std::min(ahead, std::max(first, last));
      if (narrow() < 0) require_axis_on_detector(pose.column_of(pose.pivot()), columns);
    }
  }

  double narrow() const { return std::min(behind, ahead); }
  double wide() const { return std::max(behind, ahead); }

  double behind = INFINITY;
  double ahead = INFINITY;
};

/// The tilt of a beam that never runs along the same line twice, or else 0.
double lamino_angle(const Pose& pose) {
  const double tilt = std::abs(elevation(pose.source ? cross(pose.column, pose.row) : pose.ray));
  return tilt > (pose.source ? 10 : 1) * degree ? std::abs(elevation(pose.ray)) : 0;
}

void weigh_short_scan(Orbit& orbit, const Geometry& geometry, const Sides& sides) {
  const std::vector<double> angles = geometry.angles();
  const std::vector<Index> order = angle_order(angles, 2 * pi);
  const Index count = std::ssize(order);
  const auto gap_before = [&](Index place) {
    const double gap =
        std::remainder(angles[order[place % count]] - angles[order[(place + count - 1) % count]] - pi,
                       2 * pi) +
        pi;
    return gap > 2 * pi - 1e-4 ? 0 : gap;
  };
  const Index start = std::ranges::max(Range{0, count}.indices(), {}, gap_before);
  std::vector<double> gaps;
  double span = 0;
  for (Index place = 1; place < count; ++place) span += gaps.emplace_back(gap_before(start + place));
  orbit.arc = covered_arc(angles);

  const Grid& grid = geometry.volume();
  const std::array<Vec3, 8> corners = grid.corners();
  const double reach = std::max({-corners[0].x, -corners[0].y, corners[7].x, corners[7].y}) /
                       radius_of(geometry.views().front());
  const double needed =
      pi + 2 * std::min(std::atan(sides.narrow() / orbit.focal), std::asin(std::min(1.0, reach)));
  if (orbit.arc < needed - degree / 2)
    refuse(fmt::format("its views cover {:.4g} degrees, and half a turn plus the fan takes {:.4g}",
                       orbit.arc / degree, needed / degree));
  if (const double widest = std::ranges::max(gaps); widest > std::max(15 * degree, 4 * span / count))
    refuse(fmt::format("its views have a gap of {:.3g} degrees within their {:.4g}", widest / degree,
                       orbit.arc / degree));

  gaps.insert(gaps.begin(), orbit.arc - span);
  gaps.push_back(gaps.front());
  orbit.intervals.resize(count);
  orbit.angles.resize(count);
  double angle = -gaps.front() / 2;
  for (Index place = 0; place < count; ++place) {
    const Index view = order[(start + place) % count];
    orbit.angles[view] = angle += gaps[place];
    orbit.intervals[view] = (gaps[place] + gaps[place + 1]) / 2;
  }
  orbit.phrase = fmt::format("short-scan weights over {:.4g} degrees", orbit.arc / degree);
}

}  // namespace

double roll_slope(const Pose& pose) {
  const Pose own = ViewFrame(pose)(pose);
  const Vec3 normal = cross({0, own.ray.y, own.ray.z}, {1, 0, 0});
  const double slope = -dot(own.column, normal) / dot(own.row, normal);
  return std::abs(slope) < 1e-9 ? 0 : slope;
}

Orbit::Orbit(const Geometry& geometry) {
  require_circle(geometry);
  const Pose& first = geometry.views().front();
  const double columns = static_cast<double>(geometry.projection_shape().x);
  double steepest = 0;
  for (const Pose& pose : geometry.views())
    steepest = std::max(steepest, std::abs(slopes.emplace_back(slope_of(pose))));
  focal = first.source ? radius_of(first) / first.pitch() : 1e9;
  const Sides sides(geometry, focal);
  const std::vector<double> all = geometry.angles();
  const bool is_full = is_full_turn(all);
  const double tilt = lamino_angle(first);

  if (tilt > 0 && !is_full)
    refuse(fmt::format("laminography needs a full turn, and its views cover {:.4g} degrees",
                       covered_arc(all) / degree));
  if ((tilt > 0 || (first.source && !is_full)) && sides.narrow() < sides.wide() / 2) {
    refuse(
        fmt::format("its detector has {:.4g} columns on one side of the axis and {:.4g} on the other, which "
                    "takes a level full turn",
                    sides.narrow(), sides.wide()));
  }

  if (is_full && tilt == 0 && sides.wide() - sides.narrow() >= 2) {
    // A rolled edge comes nearer the axis in some rows.
    const double width = std::max(1e-3, sides.narrow() - std::min(steepest * columns, sides.narrow()) / 2);
    overlap = sides.ahead > sides.behind ? width : -width;
    intervals = angle_weights(all, 2 * pi);
    phrase =
        fmt::format("offset-detector weights over a full turn, with {:.3g} columns seen twice", 2 * width);
  } else if (is_full) {
    intervals = angle_weights(all, 2 * pi);
    for (double& interval : intervals) interval /= 2;
    phrase = tilt > 0 ? fmt::format("laminographic weights for a tilt of {:.3g} degrees", tilt / degree)
                      : "even weights over a full turn";
  } else if (first.source) {
    weigh_short_scan(*this, geometry, sides);
  } else {
    intervals = angle_weights(all, pi);
    phrase = "each view weighted by its interval";
  }
  if (steepest > 0)
    phrase += fmt::format(", filtered along a roll of {:.3g} degrees", std::atan(steepest) / degree);
}

}  // namespace tomolith::analytic
