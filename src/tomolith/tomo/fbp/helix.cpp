// A helix with even steps. See helix.kernel.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/compute/elementwise.hpp"
#include "tomolith/tomo/fbp/helix.kernel.hpp"
#include "tomolith/tomo/fbp/method.hpp"
#include "tomolith/tomo/fbp/view_filter.hpp"

namespace tomolith::analytic {
namespace {

using std::numbers::pi;
constexpr double degree = pi / 180;
/// The wedges that are filtered together.
constexpr Index chunk = 32;

/// Each view is the one before it, turned and raised by the same amounts.
struct Steps {
  double angle = 0;
  double height = 0;
};

/// Of the source or, without one, of the first pixel.
double height_of(const Pose& pose) { return pose.source.value_or(pose.detector).z; }

std::optional<Steps> even_steps(const Geometry& geometry) {
  const std::vector<Pose>& views = geometry.views();
  const Shape data = geometry.projection_shape();
  if (data.z < 2) return {};
  Steps steps{.height = (height_of(views.back()) - height_of(views.front())) / (data.z - 1)};
  for (Index view = 1; view < data.z; ++view)
    steps.angle += std::remainder(views[view].angle() - views[view - 1].angle(), 2 * pi) / (data.z - 1);
  // Less than this is a circle that drifts.
  if (std::abs(steps.height) * data.z < 8 * views.front().row_pitch() || std::abs(steps.angle) < 1e-6)
    return {};

  // No view may show the field's rim a quarter of a pixel from where the helix has it.
  const double radius = geometry.field_radius();
  const auto rim = [&](Index view, double side) {
    const double angle = views.front().angle() + view * steps.angle + side;
    return views[view].place_of(
        {radius * std::sin(angle), radius * std::cos(angle), views.front().pivot().z + view * steps.height});
  };
  for (const double side : {0.0, pi / 2, pi}) {
    const PixelPlace first = rim(0, side);
    for (Index view = 1; view < data.z; ++view) {
      const PixelPlace place = rim(view, side);
      if (!(std::hypot(place.column - first.column, place.row - first.row) < 0.25)) return {};
    }
  }
  return steps;
}

/// The map from `origin + x across + y up` to the pixels of `pose`.
dialect::Homography homography(const Pose& pose, Vec3 origin, Vec3 across, Vec3 up) {
  const Vec3 ahead = pose.ray_through(pose.detector);
  const double determinant = dot(ahead, cross(pose.column, pose.row));
  const std::array parts{across, up, origin - pose.source.value_or(pose.detector)};
  dialect::Homography h{.below = {0, 0, 1}};
  for (std::size_t k = 0; k < parts.size(); ++k) {
    h.x[k] = static_cast<float>(dot(parts[k], cross(pose.row, ahead)) / determinant);
    h.y[k] = static_cast<float>(dot(parts[k], cross(ahead, pose.column)) / determinant);
    if (pose.source)
      h.below[k] = static_cast<float>(dot(parts[k], cross(pose.column, pose.row)) / determinant);
  }
  return h;
}

/// Lengths are those of helix.kernel.
class HelixPlan final : public Plan {
 public:
  HelixPlan(const Task& task, Steps even)
      : Plan(task),
        steps(even),
        data(task.geometry.projection_shape()),
        first(ViewFrame(task.geometry.views().front())(task.geometry.views().front())) {
    const double tilt = std::acos(std::min(1.0, std::abs(normalized(first.row).z)));
    const double rise_of_rays = first.source ? 0 : std::abs(std::asin(normalized(first.ray).z));
    if (tilt > 5 * degree || rise_of_rays > 1e-6)
      refuse(fmt::format("on a helix its detector or its beam is tilted by {:.3g} degrees",
                         std::max(tilt, rise_of_rays) / degree));
    const double middle_row = (data.y - 1) / 2.0;
    const Vec3 middle = on_axis_plane({first.column_of(first.pivot()), middle_row});
    pitch = first.pitch();
    row_pitch = first.row_pitch();
    curvature = first.source ? -pitch / first.source->y : 0;
    source_row = middle_row + (height_of(first) - middle.z) / row_pitch;
    rise = steps.height / steps.angle / row_pitch;

    const auto side = [&](double column) {
      const double across = on_axis_plane({column, middle_row}).x / pitch;
      return across / std::hypot(1, across * curvature);
    };
    const auto [behind, ahead] = std::minmax({side(0), side(data.x - 1.0)});
    if (std::min(-behind, ahead) < 0.8 * std::max(-behind, ahead))
      refuse(fmt::format(
          "on a helix its detector has {:.4g} columns on one side of the axis and {:.4g} on the other",
          -behind, ahead));
    axis = -behind;
    fan = std::asin(std::max(-behind, ahead) * curvature);
    // Tam's window, which holds half a turn of every voxel, must lie on the detector.
    const double rows_needed = std::abs(rise) * (pi + 2 * fan) / std::pow(std::cos(fan), 2);
    if (rows_needed > data.y) {
      refuse(
          fmt::format("a helical pitch of {:.4g} needs {:.4g} rows to see each voxel from all sides, and the "
                      "detector has {}",
                      2 * pi * rise * row_pitch, std::ceil(rows_needed), data.y));
    }

    // Only those wedges whose rays were all measured.
    half_turn = static_cast<Index>(std::ceil(pi / std::abs(steps.angle) - 0.25));
    start = task.geometry.views().front().angle();
    const auto [low, high] = std::minmax({start, start + (data.z - 1) * steps.angle});
    first_wedge = static_cast<Index>(std::ceil((low + fan) / pi * half_turn - 1e-6));
    wedges = {static_cast<Index>(std::floor((high - fan) / pi * half_turn + 1e-6)) + 1 - first_wedge, data.y,
              static_cast<Index>(ahead - behind + 1e-6) + 1};
    if (wedges.z < half_turn)
      refuse(fmt::format("its helix covers {:.4g} degrees, and half a turn plus the fan takes {:.4g}",
                         (high - low) / degree, 180 + 2 * fan / degree));
    columns = ViewFilter::columns_between(axis - task.radius / pitch, axis + task.radius / pitch, wedges.x);
  }

  std::string weighting() const override {
    return fmt::format("helical weights for a pitch of {:.3g} detector heights",
                       2 * pi * std::abs(rise) / data.y);
  }

  Range views_needed(const Grid& part) const override {
    const std::array<Vec3, 8> corners = part.corners();
    const double beyond =
        1 + curvature *
                std::max(std::hypot(corners[0].x, corners[0].y), std::hypot(corners[7].x, corners[7].y)) /
                pitch;
    const double reach = (data.y + 2 * std::abs(source_row - (data.y - 1) / 2.0)) / 2 *
                         std::max(beyond, 1 + std::sin(fan)) * row_pitch;
    const auto view_at = [&](double z) { return (z - height_of(first)) / steps.height; };
    const auto [low, high] = std::minmax({view_at(corners[0].z - reach), view_at(corners[7].z + reach)});
    const double fans = 2 * fan / std::abs(steps.angle) + 3;
    // So few that they would be refused, or taken for a circle, do not make a part of this helix.
    const double fewest =
        std::min<double>(data.z, std::max(half_turn + fans, 8 * row_pitch / std::abs(steps.height) + 2));
    const double begin = std::floor(std::clamp(low - fans, 0.0, data.z - fewest));
    return {static_cast<Index>(begin),
            static_cast<Index>(std::ceil(
                std::clamp<double>(high + fans + 1, std::min<double>(begin + fewest, data.z), data.z)))};
  }

  Index memory(const Device& device) const override {
    return (chunk_shape().size() + filtered_shape().size() + 2 * half_turn) * Index{sizeof(float)} +
           PaddedLines::memory(device, chunk_shape(), columns, task().options);
  }

  std::unique_ptr<Method> make(const Device& device) const override;

  Shape chunk_shape() const { return {std::min(chunk, wedges.z), wedges.y, wedges.x}; }
  Shape filtered_shape() const { return {wedges.z, wedges.y, columns.size()}; }
  double angle_of(Index wedge) const { return (first_wedge + wedge) * pi / half_turn; }

  dialect::Rebinning rebinning() const {
    const Vec3 origin{0, 0, height_of(first) - source_row * row_pitch};
    const Pose upright{first.ray, origin, {pitch, 0, 0}, {0, 0, row_pitch}, first.source};
    return {data,
            wedges,
            homography(first, origin, upright.column, upright.row),
            homography(upright, first.detector, first.column, first.row),
            static_cast<float>(curvature),
            static_cast<float>(axis),
            static_cast<float>(source_row),
            static_cast<float>(curvature * row_pitch / pitch),
            static_cast<float>(1 / steps.angle),
            static_cast<float>(pi / half_turn / steps.angle),
            static_cast<float>((angle_of(0) - start) / steps.angle),
            static_cast<float>(voxel_span(task().geometry).row)};
  }

  dialect::Wedges back_projection() const {
    const Grid& grid = task().geometry.volume();
    const double source = height_of(first) + (angle_of(0) - start) * rise * row_pitch;
    return {filtered_shape(),
            grid.shape,
            task().field,
            static_cast<float>(grid.origin.x / pitch),
            static_cast<float>(grid.origin.y / pitch),
            static_cast<float>((grid.origin.z - source) / row_pitch),
            static_cast<float>(grid.voxel.x / pitch),
            static_cast<float>(grid.voxel.y / pitch),
            static_cast<float>(grid.voxel.z / row_pitch),
            static_cast<float>(curvature),
            static_cast<float>(axis - columns.begin),
            static_cast<float>(source_row),
            static_cast<float>(pi * rise),
            static_cast<float>(pi / half_turn / pitch),
            static_cast<int>(half_turn)};
  }

  Steps steps;
  Shape data;
  Pose first;  ///< In its own frame.
  double start = 0, pitch = 0, row_pitch = 0, curvature = 0, source_row = 0, rise = 0, axis = 0, fan = 0;
  Index half_turn = 0, first_wedge = 0;
  Shape wedges;
  Range columns;  ///< Of a filtered wedge.

 private:
  /// Where a pixel's ray crosses the upright plane through the axis.
  Vec3 on_axis_plane(PixelPlace pixel) const {
    const Vec3 point = first.point_at(pixel);
    const Vec3 ray = first.ray_through(point);
    return point - point.y / ray.y * ray;
  }
};

class Helix final : public Method {
 public:
  Helix(const Device& device, const HelixPlan& plan)
      : rebinning_(plan.rebinning()),
        wedges_(plan.back_projection()),
        fan_views_(plan.fan / std::abs(plan.steps.angle)),
        rebinned_(device, plan.chunk_shape()),
        filtered_(device, plan.filtered_shape()),
        filter_(device, rebinned_.shape(), plan.columns, plan.task().options,
                voxel_span(plan.task().geometry).column) {
    std::vector<dialect::Float2> directions;
    directions.reserve(plan.half_turn);
    for (Index wedge = 0; wedge < plan.half_turn; ++wedge)
      directions.push_back({static_cast<float>(std::cos(plan.angle_of(wedge))),
                            static_cast<float>(std::sin(plan.angle_of(wedge)))});
    directions_ = to_device(device, directions);
  }

  void run(const View<const float>& projections, const View<float>& volume) override {
    for (int first = 0; first < filtered_.shape().z; first += chunk) {
      const View<float> rebinned = rebinned_from(first);
      launch(volume.device(), kernels::rebin_views, rebinned.shape(), rebinning_, first, projections,
             rebinned);
      filter_.run(rebinned, filtered_.frames(first, rebinned.shape().z));
    }
    const Shape shape = volume.shape();
    launch(volume.device(), kernels::back_project_wedges,
           {divide_up(shape.z, dialect::wedge_run), shape.y, shape.x}, wedges_, directions_, filtered_,
           volume);
  }

  void run_adjoint(const View<float>& volume, const View<float>& projections) override {
    const Device& device = volume.device();
    launch(device, kernels::clear_unseen, volume.shape(), wedges_, directions_, volume);
    launch(device, kernels::spread_wedges, filtered_.shape(), wedges_, directions_, volume, filtered_);
    fill(projections, 0);
    const Shape data = projections.shape();
    for (int first = 0; first < filtered_.shape().z; first += chunk) {
      const View<float> rebinned = rebinned_from(first);
      const int count = static_cast<int>(rebinned.shape().z);
      filter_.run_adjoint(filtered_.frames(first, count), rebinned);
      const auto view_of = [&](int wedge) {
        return rebinning_.first_view + 1.0 * wedge * rebinning_.views_per_wedge;
      };
      const auto [low, high] = std::minmax({view_of(first), view_of(first + count - 1)});
      const int first_view = static_cast<int>(std::max(0.0, low - fan_views_ - 1));
      const auto end_view = static_cast<Index>(std::min<double>(data.z, high + fan_views_ + 3));
      launch(device, kernels::unbin_views, {end_view - first_view, data.y, data.x}, rebinning_, first, count,
             first_view, rebinned, projections);
    }
  }

 private:
  View<float> rebinned_from(Index first) const {
    return rebinned_.frames(0, std::min(chunk, filtered_.shape().z - first));
  }

  dialect::Rebinning rebinning_;
  dialect::Wedges wedges_;
  double fan_views_;  ///< A wedge takes from so many views to each side.
  Array<float> rebinned_;
  Array<float> filtered_;
  ViewFilter filter_;
  Array<dialect::Float2> directions_;
};

std::unique_ptr<Method> HelixPlan::make(const Device& device) const {
  return std::make_unique<Helix>(device, *this);
}

}  // namespace

std::unique_ptr<Plan> plan_helix(const Task& task) {
  const std::optional<Steps> steps = even_steps(task.geometry);
  return steps ? std::make_unique<HelixPlan>(task, *steps) : nullptr;
}

}  // namespace tomolith::analytic
