// Feldkamp, Davis and Kress (1984) for any flat detector, which includes laminography and, with a source far
// away, a parallel beam that is not level. Views are weighed, filtered and back-projected a chunk at a time.

#include <algorithm>
#include <cmath>

#include "tomolith/compute/elementwise.hpp"
#include "tomolith/tomo/fbp/circle.kernel.hpp"
#include "tomolith/tomo/fbp/method.hpp"
#include "tomolith/tomo/fbp/orbit.hpp"
#include "tomolith/tomo/fbp/view_filter.hpp"
#include "tomolith/tomo/rays/passes.hpp"

namespace tomolith::analytic {
namespace {

using dialect::ViewWeights;

/// For a pose whose rows run along the orbit.
ViewWeights weights_of(const Pose& pose, double interval, double focal) {
  const Pose own = ViewFrame(pose)(pose);
  std::array<Vec3, 3> ray;
  Vec3 row{1, 0, 0};
  double gain = interval;
  if (own.source) {
    const double scale = 1 / length(own.detector - *own.source);
    ray = {scale * (own.detector - *own.source), scale * own.column, scale * own.row};
    row = normalized(own.column);
    gain *= -own.source->y * scale / length(own.column);
  } else {
    const double scale = 1 / (focal * own.pitch());
    ray = {Vec3{scale * own.detector.x, 1, 0}, {scale * own.column.x, 0, 0}, {scale * own.row.x, 0, 0}};
    gain *= std::abs(normalized(own.ray).y) / own.pitch();
  }
  const auto part = [&](double Vec3::* side) {
    return dialect::RayPart{static_cast<float>(ray[0].*side), static_cast<float>(ray[1].*side),
                            static_cast<float>(ray[2].*side)};
  };
  return {.sideways = part(&Vec3::x),
          .inwards = part(&Vec3::y),
          .upwards = part(&Vec3::z),
          .row_sideways = static_cast<float>(row.x),
          .row_inwards = static_cast<float>(row.y),
          .row_upwards = static_cast<float>(row.z),
          .gain = static_cast<float>(gain)};
}

class CirclePlan final : public Plan {
 public:
  explicit CirclePlan(const Task& task)
      : Plan(task), orbit(task.geometry), data(task.geometry.projection_shape()) {
    const double steepest =
        std::abs(std::ranges::max(orbit.slopes, {}, [](double slope) { return std::abs(slope); }));
    margin = static_cast<Index>(std::ceil(steepest * (data.x - 1) / 2));
    double low = INFINITY;
    double high = -INFINITY;
    for (const Pose& pose : task.geometry.views()) {
      // Where the rays touch the cylinder.
      const Pose own = ViewFrame(pose)(pose);
      const double sine = own.source ? std::min(0.9, -task.radius / own.source->y) : 0;
      for (const double side : {-1, 1}) {
        const double column =
            own.column_of(pose.pivot() + task.radius * Vec3{side * std::sqrt(1 - sine * sine), -sine, 0});
        low = std::min(low, column);
        high = std::max(high, column);
      }
    }
    columns = ViewFilter::columns_between(low, high, data.x);
  }

  std::string weighting() const override { return orbit.phrase; }
  bool adds_views() const override { return true; }

  Range rows_needed(const Grid& part) const override {
    // Rows just beyond the detector still make slid rows, so the search is on a taller one.
    const Index extra = margin > 0 ? 2 * margin + 2 : 0;
    std::vector<Pose> views = task().geometry.views();
    for (Pose& pose : views) pose.detector = pose.point_at({0, -static_cast<double>(extra)});
    const Range rows = Geometry(part, data.y + 2 * extra, data.x, std::move(views)).rows_reached(part);
    if (rows.size() == 0) return rows;
    const Index first = std::clamp<Index>(rows.begin - 2 * extra, 0, data.y - 1);
    return {first, std::clamp(rows.end, first + 1, data.y)};
  }

  Index memory(const Device& device) const override {
    const Shape weighed = chunk(device);
    const Shape filtered{weighed.z, weighed.y, columns.size()};
    return (weighed.size() + filtered.size()) * Index{sizeof(float)} +
           PaddedLines::memory(device, weighed, columns, task().options) +
           rays::workspace_bytes(device, {filtered.z, filtered.x, filtered.y}) +
           data.z * Index{sizeof(ViewWeights) + sizeof(dialect::Term)};
  }

  std::unique_ptr<Method> make(const Device& device) const override;

  /// Of the weighed views that are filtered together.
  Shape chunk(const Device& device) const {
    return {rays::chunk_size(device, data.z), data.y + 2 * margin, data.x};
  }

  Pose slid(Index view) const {
    Pose pose = task().geometry.views()[view];
    pose.detector = pose.point_at({0, -orbit.slopes[view] * (data.x - 1) / 2 - margin});
    pose.column = pose.column + orbit.slopes[view] * pose.row;
    return pose;
  }

  Geometry filtered_geometry() const {
    std::vector<Pose> views;
    for (Index view = 0; view < data.z; ++view) {
      Pose& pose = views.emplace_back(slid(view));
      pose.detector = pose.point_at({static_cast<double>(columns.begin), 0});
    }
    return {task().geometry.volume(), data.y + 2 * margin, columns.size(), std::move(views)};
  }

  Orbit orbit;
  Shape data;
  Index margin = 0;  ///< Slid views have so many more rows at each end.
  Range columns;     ///< Of a filtered view.
};

class Circle final : public Method {
 public:
  Circle(const Device& device, const CirclePlan& plan)
      : geometry_(plan.filtered_geometry()),
        field_(plan.task().field),
        weighed_(device, plan.chunk(device)),
        filtered_(device, {weighed_.shape().z, weighed_.shape().y, plan.columns.size()}),
        filter_(device, weighed_.shape(), plan.columns, plan.task().options,
                voxel_span(plan.task().geometry).column),
        passes_(device, geometry_, plan.task().options.precision) {
    const Orbit& orbit = plan.orbit;
    const double span = voxel_span(plan.task().geometry).row;
    weighing_ = {static_cast<int>(plan.data.x),   static_cast<int>(plan.data.y),
                 static_cast<int>(plan.margin),   span > 1.1 ? static_cast<float>(span) : 1,
                 static_cast<float>(orbit.focal), static_cast<float>(orbit.overlap),
                 static_cast<float>(orbit.arc)};
    std::vector<ViewWeights> views;
    for (Index view = 0; view < plan.data.z; ++view) {
      ViewWeights& weights =
          views.emplace_back(weights_of(plan.slid(view), orbit.intervals[view], orbit.focal));
      weights.slope = static_cast<float>(orbit.slopes[view]);
      if (orbit.arc > 0) weights.angle = static_cast<float>(orbit.angles[view]);
    }
    views_ = to_device(device, views);
  }

  void run(const View<const float>& projections, const View<float>& volume) override {
    fill(volume, 0);
    add(0, projections, volume);
  }

  void add(Index first_view, const View<const float>& projections, const View<float>& volume) override {
    for_chunks(projections.shape().z, [&](Index first, Index count, const View<float>& weighed,
                                          const View<float>& filtered) {
      launch(volume.device(), kernels::weigh_views, weighed.shape(), weighing_,
             views_.part(first_view + first, {1, 1, count}), projections.frames(first, count), weighed);
      filter_.run(weighed, filtered);
      passes_.interpolate(first_view + first, filtered, field_, volume, workspace_);
    });
  }

  void run_adjoint(const View<float>& volume, const View<float>& projections) override {
    const Device& device = volume.device();
    for_chunks(projections.shape().z, [&](Index first, Index count, const View<float>& weighed,
                                          const View<float>& filtered) {
      fill(filtered, 0);
      for (const rays::Sweep& sweep : rays::joseph_sweeps(geometry_, Range{first, first + count}.indices()))
        rays::Passes(device, sweep, filtered.shape(), Precision::reference).spread(volume, first, filtered);
      filter_.run_adjoint(filtered, weighed);
      launch(device, kernels::unweigh_views, projections.frames(first, count).shape(), weighing_,
             views_.part(first, {1, 1, count}), weighed, projections.frames(first, count));
    });
  }

 private:
  template <class Body>
  void for_chunks(Index views, const Body& body) const {
    for (Index first = 0; first < views; first += weighed_.shape().z) {
      const Index count = std::min(weighed_.shape().z, views - first);
      body(first, count, weighed_.frames(0, count), filtered_.frames(0, count));
    }
  }

  Geometry geometry_;  ///< Of the filtered views.
  dialect::Field field_;
  Array<float> weighed_;
  Array<float> filtered_;
  ViewFilter filter_;
  rays::Passes passes_;
  dialect::Weighing weighing_{};
  Array<ViewWeights> views_;
  Array<std::byte> workspace_;
};

std::unique_ptr<Method> CirclePlan::make(const Device& device) const {
  return std::make_unique<Circle>(device, *this);
}

}  // namespace

std::unique_ptr<Plan> plan_circle(const Task& task) { return std::make_unique<CirclePlan>(task); }

}  // namespace tomolith::analytic
