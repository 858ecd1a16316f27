#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/align/center_cone.hpp"
#include "tomolith/tomo/angles.hpp"

namespace tomolith {
namespace {

using std::numbers::pi;

constexpr double least_arc = 170 * pi / 180;
constexpr double least_fan = 1 * pi / 180;
constexpr int most_rounds = 4;
constexpr double settled_step = 0.05;  ///< In columns. The error after such a step is far smaller.

double ordinary_gap(std::span<const double> angles) {
  return covered_arc(angles) / static_cast<double>(angles.size());
}

/// The half angle of the fan whose rays cover the arc that the search takes.
double usable_fan(std::span<const double> angles) {
  return is_full_turn(angles) ? pi / 2 : (covered_arc(angles) - least_arc - 2 * ordinary_gap(angles)) / 2;
}

/// Fans as a function of a parallel view's angle and the distance from the axis in it.
class ParallelRays {
 public:
  ParallelRays(const View<const float>& fans, std::span<const double> angles, double sign,
               const Scanner& scanner, double center)
      : fans_(fans),
        pose_(scanner.pose(center)),
        per_distance_(1 / scanner.setup.source_axis_distance.value_or(INFINITY)) {
    for (const double angle : angles) views_.emplace_back(wrapped(sign * angle), std::ssize(views_));
    std::ranges::sort(views_);
    views_.emplace_back(views_.front().first + 2 * pi, views_.front().second);
    const std::vector<double> weights = angle_weights(angles, 2 * pi);
    widest_gap_ = 2.01 * std::ranges::max(weights);
  }

  /// The distance from the axis of the ray to `column`.
  double distance_at(double column) const {
    const Vec3 pixel = pose_.point_at({column, pose_.place_of({}).row});
    const Vec3 ray = pose_.ray_through(pixel);
    return -cross(pixel, ray).z / std::hypot(ray.x, ray.y);
  }
  double fan_angle(double distance) const { return std::asin(distance * per_distance_); }
  double column_at(double distance) const {
    return pose_.column_of(
        {distance * std::cos(fan_angle(distance)), distance * std::sin(fan_angle(distance)), 0});
  }

  /// Sets one value for each line, or returns false if the ray was not measured.
  bool sample(double angle, double distance, std::span<float> values) const {
    const Shape shape = fans_.shape();
    const double column = column_at(distance);
    if (!(std::abs(column - middle_of(shape.x)) < middle_of(shape.x) + 1e-3)) return false;
    double view = wrapped(angle + fan_angle(distance));
    if (view < views_.front().first) view += 2 * pi;
    const auto after = std::upper_bound(views_.begin() + 1, views_.end() - 1, std::pair(view, Range::open));
    const auto before = after - 1;
    const double gap = after->first - before->first;
    const double share = gap > 0 ? (view - before->first) / gap : 0;
    if (gap > widest_gap_ && gap * std::min(share, 1 - share) > 1e-9) return false;
    const Index left = std::clamp<Index>(static_cast<Index>(column), 0, shape.x - 2);
    for (Index line = 0; line < shape.y; ++line) {
      const auto along = [&](Index frame) {
        const float* pixels = fans_.data() + (frame * shape.y + line) * shape.x + left;
        return std::lerp(pixels[0], pixels[1], column - left);
      };
      values[line] = static_cast<float>(std::lerp(along(before->second), along(after->second), share));
    }
    return true;
  }

 private:
  static double wrapped(double angle) { return angle - 2 * pi * std::floor(angle / (2 * pi)); }

  View<const float> fans_;
  Pose pose_;
  double per_distance_;
  std::vector<std::pair<double, Index>> views_;  ///< In the order of their angles, and the first again.
  double widest_gap_;
};

/// One search in the parallel rays that follow from `center`.
Center search_about(const View<const float>& fans, std::span<const double> angles, double sign,
                    const Scanner& scanner, double center, Monitor& monitor) {
  const Shape shape = fans.shape();
  const ParallelRays rays(fans, angles, sign, scanner, center);
  const double reach = scanner.setup.source_axis_distance
                           ? *scanner.setup.source_axis_distance * std::sin(std::max(0.0, usable_fan(angles)))
                           : INFINITY;
  const double step = scanner.pose(center).pitch();
  const double first = std::max(rays.distance_at(0), -reach);
  const auto count =
      static_cast<Index>((std::min(rays.distance_at(shape.x - 1.0), reach) - first) / step + 1 + 1e-6);
  if (count < 4) return {center};

  std::vector<float> sorted(shape.z * shape.y * count);
  std::vector<char> is_whole(shape.z, 1);
  fans.device().parallel_for(shape.z, [&](Index view) {
    std::vector<float> values(shape.y);
    for (Index k = 0; k < count && is_whole[view] != 0; ++k) {
      is_whole[view] = static_cast<char>(rays.sample(sign * angles[view], first + k * step, values));
      for (Index line = 0; line < shape.y; ++line) sorted[(view * shape.y + line) * count + k] = values[line];
    }
  });
  std::vector<double> kept;
  for (Index view = 0, size = shape.y * count; view < shape.z; ++view) {
    if (is_whole[view] == 0) continue;
    if (std::ssize(kept) < view)
      std::copy_n(sorted.begin() + view * size, size, sorted.begin() + std::ssize(kept) * size);
    kept.push_back(sign * angles[view]);
  }
  if (kept.empty() || !shows_center(kept)) return {center};
  return find_center({fans.device(), sorted.data(), {std::ssize(kept), shape.y, count}}, kept, monitor)
      .on_columns([&](double ray) { return rays.column_at(first + ray * step); });
}

Center search_from(const View<const float>& fans, std::span<const double> angles, double sign,
                   const Scanner& scanner, double start, Monitor& monitor) {
  Center center{start};
  for (int round = 0; round < most_rounds; ++round) {
    const double before = center.column;
    center = search_about(fans, angles, sign, scanner, before, monitor);
    if (!scanner.setup.source_axis_distance || std::abs(center.column - before) < settled_step) break;
  }
  return center;
}

/// The mean square of the differences between opposite rays, and that of the rays. Nothing if there are few.
std::optional<std::array<double, 2>> opposite_misfit(const View<const float>& fans,
                                                     std::span<const double> angles, double sign,
                                                     const Scanner& scanner, double center) {
  constexpr Index fewest_pairs = 100;
  constexpr Index run = 4;  // Neighbouring rays are averaged against the noise.
  const Shape shape = fans.shape();
  const ParallelRays rays(fans, angles, sign, scanner, center);
  const double step = scanner.pose(center).pitch();
  const double reach = std::min(-rays.distance_at(0), rays.distance_at(shape.x - 1.0));
  std::vector<float> one(shape.y);
  std::vector<float> other(shape.y);
  double misfit = 0;
  double energy = 0;
  Index pairs = 0;
  for (const double angle : angles) {
    for (Index first = 0; (first + run) * step < reach; first += run) {
      double difference = 0;
      double sum = 0;
      bool is_measured = true;
      for (Index k = first; k < first + run && is_measured; ++k) {
        is_measured =
            rays.sample(sign * angle, k * step, one) && rays.sample(sign * angle + pi, -k * step, other);
        for (Index line = 0; line < shape.y; ++line) difference += one[line] - other[line], sum += one[line];
      }
      if (is_measured) misfit += difference * difference, energy += sum * sum, ++pairs;
    }
  }
  if (pairs < fewest_pairs) return {};
  return std::array{misfit / pairs, energy / pairs};
}

}  // namespace

Pose Scanner::pose(double center, std::optional<double> roll) const {
  Detector moved = detector;
  moved.center = center;
  Setup turned = setup;
  if (roll) turned.detector_roll = roll;
  return orbit_poses(std::array{0.0}, moved, turned).front();
}

bool shows_fan_center(std::span<const double> angles) { return usable_fan(angles) >= least_fan; }

std::optional<bool> fits_reversed(const View<const float>& fans, std::span<const double> angles,
                                  const Scanner& scanner, double center) {
  if (!scanner.setup.source_axis_distance || fans.shape().x < 2) return {};
  const auto given = opposite_misfit(fans, angles, 1, scanner, center);
  const auto reversed = opposite_misfit(fans, angles, -1, scanner, center);
  if (!given || !reversed) return {};
  // A round object on the axis fits both but for rounding.
  const double floor = 1e-6 * (*given)[1];
  const double ratio = ((*reversed)[0] + floor) / ((*given)[0] + floor);
  constexpr double clear = 1.5;
  return ratio > clear || ratio < 1 / clear ? std::optional(ratio < 1) : std::nullopt;
}

Center find_fan_center(const View<const float>& fans, std::span<const double> angles, const Scanner& scanner,
                       double start, Monitor& monitor) {
  if (fans.shape().x < 2) return {start};
  Center center = search_from(fans, angles, 1, scanner, start, monitor);
  center.is_reversed = fits_reversed(fans, angles, scanner, center.column);
  if (!scanner.setup.source_axis_distance ||
      (center.confidence >= Center::trusted && center.is_reversed == false))
    return center;
  Center other = search_from(fans, angles, -1, scanner, start, monitor);
  other.is_reversed = fits_reversed(fans, angles, scanner, other.column);
  if (other.confidence >= Center::trusted &&
      (other.is_reversed == true || center.confidence < Center::trusted))
    return other;
  if (center.confidence < Center::trusted) center.is_reversed.reset();
  return center;
}

}  // namespace tomolith
