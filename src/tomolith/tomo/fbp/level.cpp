// A level parallel beam, whose slices are apart.

#include <numbers>

#include "tomolith/tomo/angles.hpp"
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

class Level final : public Method {
 public:
  Level(const Device& device, const Task& task, const Geometry& slices)
      : device_(device),
        geometry_(task.geometry),
        widened_(ViewFilter::widened(slices, task.radius)),
        precision_(task.options.precision),
        filter_(device, slices, task.radius, task.options),
        filtered_(device, widened_.projection_shape()) {
    GatherPlan plan = plan_interpolation(widened_, view_weights(geometry_));
    plan.gather.field = task.field;
    back_ = make_gatherer(device, plan, precision_);
    if (!rows_are_slices(geometry_)) {
      from_rows_.emplace(device, geometry_, RowModel::interpolation, RowMap::To::slices);
      sinograms_ = Array<float>(device, slices.projection_shape());
    }
  }

  void run(const View<const float>& projections, const View<float>& volume) override {
    if (from_rows_) from_rows_->run(projections, sinograms_);
    filter_.run(from_rows_ ? sinograms_ : projections, filtered_);
    back_->run(filtered_, volume, workspace_);
  }

  void run_adjoint(const View<float>& volume, const View<float>& projections) override {
    if (forward_.empty()) {
      if (from_rows_) to_rows_.emplace(device_, geometry_, RowModel::interpolation, RowMap::To::rows);
      std::vector<std::unique_ptr<Gatherer>> forward;
      for (const GatherPlan& plan : plan_interpolation_adjoint(widened_, view_weights(geometry_)))
        forward.push_back(make_gatherer(device_, plan, precision_));
      forward_ = std::move(forward);
    }
    for (const auto& gatherer : forward_) gatherer->run(volume, filtered_, workspace_);
    filter_.run_adjoint(filtered_, to_rows_ ? sinograms_ : projections);
    if (to_rows_) to_rows_->run(sinograms_, projections);
  }

 private:
  Device device_;
  Geometry geometry_;
  Geometry widened_;
  Precision precision_;
  ViewFilter filter_;
  Array<float> filtered_;
  std::unique_ptr<Gatherer> back_;
  std::optional<RowMap> from_rows_;
  Array<float> sinograms_;
  Array<std::byte> workspace_;
  // Made when the adjoint is first used.
  std::vector<std::unique_ptr<Gatherer>> forward_;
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
    const Geometry slices = task().geometry.with_rows_on_slices();
    const Shape filtered = ViewFilter::widened(slices, task().radius).projection_shape();
    const Index floats =
        filtered.size() + (rows_are_slices(task().geometry) ? 0 : slices.projection_shape().size());
    return floats * Index{sizeof(float)} +
           gather_workspace_bytes(device, filtered.y, filtered.z * filtered.x) +
           ViewFilter::memory(device, slices, task().radius, task().options);
  }

  std::unique_ptr<Method> make(const Device& device) const override {
    return std::make_unique<Level>(device, task(), task().geometry.with_rows_on_slices());
  }
};

}  // namespace

std::unique_ptr<Plan> plan_level(const Task& task) { return std::make_unique<LevelPlan>(task); }

}  // namespace tomolith::analytic
