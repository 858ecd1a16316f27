// A level parallel beam, whose slices are apart.

#include <numbers>

#include "tomolith/tomo/angles.hpp"
#include "tomolith/tomo/fbp/gridding.hpp"
#include "tomolith/tomo/fbp/method.hpp"
#include "tomolith/tomo/fbp/view_filter.hpp"
#include "tomolith/tomo/footprint.hpp"
#include "tomolith/tomo/row_map.hpp"

namespace tomolith::analytic {
namespace {

std::vector<double> view_weights(const Geometry& geometry) {
  // Opposite views see the same rays and share an interval, unless the filter has shared the rays out itself.
  std::vector<double> weights =
      angle_weights(geometry.angles(), (offset_overlap(geometry) != 0 ? 2 : 1) * std::numbers::pi);
  for (std::size_t view = 0; view < weights.size(); ++view) weights[view] /= geometry.views()[view].pitch();
  return weights;
}

/// The same for one detector row on each slice.
Task on_slices(Task task) {
  task.geometry = task.geometry.with_rows_on_slices();
  return task;
}

/// Filters the views and sums them for each voxel. Rows are slices.
class Direct final : public Method {
 public:
  Direct(const Device& device, const Task& task)
      : device_(device),
        weights_(view_weights(task.geometry)),
        widened_(ViewFilter::widened(task.geometry, task.radius)),
        precision_(task.options.precision),
        filter_(device, task.geometry, task.radius, task.options),
        filtered_(device, widened_.projection_shape()) {
    GatherPlan plan = plan_interpolation(widened_, weights_);
    plan.gather.field = task.field;
    back_ = make_gatherer(device, plan, precision_);
  }

  static Index memory(const Device& device, const Task& task) {
    const Shape filtered = ViewFilter::widened(task.geometry, task.radius).projection_shape();
    return filtered.size() * Index{sizeof(float)} +
           gather_workspace_bytes(device, filtered.y, filtered.z * filtered.x) +
           ViewFilter::memory(device, task.geometry, task.radius, task.options);
  }

  void run(const View<const float>& projections, const View<float>& volume) override {
    filter_.run(projections, filtered_);
    back_->run(filtered_, volume, workspace_);
  }

  void run_adjoint(const View<float>& volume, const View<float>& projections) override {
    if (forward_.empty()) {
      std::vector<std::unique_ptr<Gatherer>> forward;
      for (const GatherPlan& plan : plan_interpolation_adjoint(widened_, weights_))
        forward.push_back(make_gatherer(device_, plan, precision_));
      forward_ = std::move(forward);
    }
    for (const auto& gatherer : forward_) gatherer->run(volume, filtered_, workspace_);
    filter_.run_adjoint(filtered_, projections);
  }

 private:
  Device device_;
  std::vector<double> weights_;
  Geometry widened_;
  Precision precision_;
  ViewFilter filter_;
  Array<float> filtered_;
  std::unique_ptr<Gatherer> back_;
  Array<std::byte> workspace_;
  std::vector<std::unique_ptr<Gatherer>> forward_;  ///< Made when the adjoint is first used.
};

/// Interpolates a row for each slice, for a method that needs those.
class Resampled final : public Method {
 public:
  Resampled(const Device& device, const Geometry& geometry, std::unique_ptr<Method> method)
      : geometry_(geometry),
        method_(std::move(method)),
        from_rows_(device, geometry, RowModel::interpolation, RowMap::To::slices),
        sinograms_(device, geometry.with_rows_on_slices().projection_shape()) {}

  void run(const View<const float>& projections, const View<float>& volume) override {
    from_rows_.run(projections, sinograms_);
    method_->run(sinograms_, volume);
  }

  void run_adjoint(const View<float>& volume, const View<float>& projections) override {
    if (!to_rows_)
      to_rows_.emplace(sinograms_.device(), geometry_, RowModel::interpolation, RowMap::To::rows);
    method_->run_adjoint(volume, sinograms_);
    to_rows_->run(sinograms_, projections);
  }

 private:
  Geometry geometry_;
  std::unique_ptr<Method> method_;
  RowMap from_rows_;
  Array<float> sinograms_;
  std::optional<RowMap> to_rows_;
};

class LevelPlan final : public Plan {
 public:
  using Plan::Plan;

  std::string weighting() const override {
    return offset_overlap(task().geometry) != 0 ? "offset-detector weights over a full turn"
                                                : "each view weighted by its interval";
  }

  Range rows_needed(const Grid& part) const override {
    return rows_seeing_volume(task().geometry.with_volume(part));
  }

  Index memory(const Device& device) const override {
    const Task slices = on_slices(task());
    const Index resampled = rows_are_slices(task().geometry) ? 0 : slices.geometry.projection_shape().size();
    return resampled * Index{sizeof(float)} +
           (slices.options.gridding ? gridding_memory(device, slices) : Direct::memory(device, slices));
  }

  std::unique_ptr<Method> make(const Device& device) const override {
    const Task slices = on_slices(task());
    std::unique_ptr<Method> method = slices.options.gridding
                                         ? make_gridding(device, slices, view_weights(slices.geometry))
                                         : std::make_unique<Direct>(device, slices);
    if (rows_are_slices(task().geometry)) return method;
    return std::make_unique<Resampled>(device, task().geometry, std::move(method));
  }
};

}  // namespace

std::unique_ptr<Plan> plan_level(const Task& task) { return std::make_unique<LevelPlan>(task); }

}  // namespace tomolith::analytic
