#include "tomolith/solve/sart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/solve/sart.kernel.hpp"

namespace tomolith {
namespace {

/// A row or column sum below this share of the mean belongs to a ray that grazes or a voxel that is not seen.
constexpr double negligible_share = 1e-4;
constexpr Index default_subsets = 16;
/// Up to this many subsets keep their column weights. More would outgrow the problem, so those recompute
/// them.
constexpr Index most_kept = 32;

Vector<float> reciprocal(const Vector<float>& sums) {
  map(kernels::invert_sums, sums, static_cast<float>(negligible_share * mean(sums)));
  return sums;
}

/// One subset, with the weights `R = 1 / (A_s 1)` and `C = 1 / (A_s^T 1)`.
class Step {
 public:
  Step(Operator::Subset subset, const Vector<float>& scratch, bool keep_columns)
      : a_(std::move(subset.rows)),
        frames_(to_device(a_->device(), subset.frames)),
        residual_(scratch.block().part(0, a_->range())),
        row_weights_(reciprocal(a_->row_sums())) {
    if (keep_columns) column_weights_ = reciprocal(a_->column_sums());
  }

  /// Forms `R (b_s - A_s x)` and returns `|b_s - A_s x|^2`.
  double measure(const Vector<const float>& b, const Vector<const float>& x) const {
    a_->apply(x, residual_);
    return map(kernels::weigh_residual, residual_, b, b.shape(), frames_, row_weights_, row_weights_.shape());
  }

  /// `x += relaxation C A_s^T R (b_s - A_s x)`
  void correct(const Vector<float>& x, const Vector<float>& correction, const SartOptions& options) const {
    const Vector<float> weights = column_weights_ ? *column_weights_ : reciprocal(a_->column_sums());
    a_->adjoint(residual_, correction);
    map(kernels::add_correction, x, correction, weights, weights.shape(),
        static_cast<float>(options.relaxation), options.nonneg ? 0.0F : -INFINITY);
  }

 private:
  std::shared_ptr<const Operator> a_;
  Array<Index> frames_;
  Vector<float> residual_;
  Vector<float> row_weights_;
  std::optional<Vector<float>> column_weights_;
};

}  // namespace

void SartOptions::declare(Options& options) {
  options.group("Iterative methods");
  options.add("iterations", iterations, codec::integer(1, 10'000'000),
              "Sweeps through all the views (default: 160 divided by the subsets, but at least 3)");
  options.add(
      "subsets", subsets, codec::integer(1),
      "Groups of views that each update the volume once in a sweep (default: 16 for sart, 1 for sirt)");
  options.add("relaxation", relaxation, codec::positive(1.99),
              "The share of each correction that is applied");
  options.add("nonneg", nonneg, codec::flag(), "Keep the volume at or above 0");
}

SartOptions SartOptions::resolved(Index frames) const {
  SartOptions all = validated(*this);
  all.subsets = subsets.value_or(std::min(frames, default_subsets));
  if (*all.subsets > frames)
    throw InputError(fmt::format("--subsets: {} is more than the {} views", *all.subsets, frames));
  all.iterations = iterations.value_or(std::max<Index>(3, divide_up(160, *all.subsets)));
  return all;
}

Summary sart(const Operator& a, const Vector<const float>& b, const Vector<float>& x,
             const SartOptions& options, Monitor& monitor) {
  const Interruptible scope(monitor);
  require_shape("the data", b.shape(), a.range());
  require_shape("the volume", x.shape(), a.domain());
  const SartOptions settings = options.resolved(a.range().z);
  check_finite("the data", b);
  check_finite("the starting volume", x);

  const Index count = *settings.subsets;
  const Vector<float> scratch(a.device(), {divide_up(a.range().z, count), a.range().y, a.range().x});
  const Vector<float> correction(a.device(), a.domain());
  std::vector<Step> steps;
  for (Operator::Subset& subset : a.split(count))
    steps.emplace_back(std::move(subset), scratch, count <= most_kept);

  Summary summary{.data_norm = norm(b)};
  // The residual of one sweep's result is measured by the next, and the last sweep only measures.
  for (Index sweep = 0; sweep <= *settings.iterations; ++sweep) {
    double squares = 0;
    for (const Step& step : steps) {
      monitor.check();
      squares += step.measure(b, x);
      if (sweep < *settings.iterations) step.correct(x, correction, settings);
    }
    monitor.progress(static_cast<double>(sweep + 1) / static_cast<double>(*settings.iterations + 1));
    if (sweep == 0) continue;
    summary.residuals.push_back(std::sqrt(squares) / (summary.data_norm > 0 ? summary.data_norm : 1));
    monitor.iteration(sweep, summary.residuals.back());
    if (squares == 0) {
      summary.stop_reason = StopReason::converged;
      break;
    }
  }
  return summary;
}

Index sart_memory(Shape domain, Shape range, const SartOptions& options) {
  const Index count = *options.resolved(range.z).subsets;
  const Index weights = 2 * range.z * range.x + ((count <= most_kept ? count : 1) + 1) * domain.frame_size();
  return (domain.size() + divide_up(range.z, count) * range.frame_size() + weights) * Index{sizeof(float)};
}

}  // namespace tomolith
