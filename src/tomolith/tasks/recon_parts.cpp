#include "tomolith/tasks/recon_parts.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "tomolith/tasks/alignment_file.hpp"

namespace tomolith {
namespace {

/// Slabs are independent problems, so their squared norms add.
void merge(std::optional<Summary>& whole, const Summary& part) {
  if (!whole) {
    whole = part;
    return;
  }
  const double norm = std::hypot(whole->data_norm, part.data_norm);
  const std::size_t count = std::max(whole->residuals.size(), part.residuals.size());
  whole->residuals.resize(count, whole->residuals.back());
  for (std::size_t i = 0; i < count && norm > 0; ++i) {
    const double residual = part.residuals[std::min(i, part.residuals.size() - 1)];
    whole->residuals[i] =
        std::hypot(whole->residuals[i] * whole->data_norm, residual * part.data_norm) / norm;
  }
  whole->data_norm = norm;
  whole->stop_reason = std::max(whole->stop_reason, part.stop_reason);
}

}  // namespace

void ReconPart::join(const Repairs& more_repairs, const std::optional<Summary>& more) {
  repairs += more_repairs;
  if (more) merge(solver, *more);
}

void ReconPart::join(Ranks& ranks) {
  struct Figures {
    Repairs repairs;
    double data_norm;
    StopReason stop_reason;
  };
  const Summary own = solver.value_or(Summary{});
  const std::vector<Figures> figures = ranks.gather(Figures{repairs, own.data_norm, own.stop_reason});
  const std::vector<std::string> histories = ranks.collect(
      {reinterpret_cast<const char*>(own.residuals.data()), own.residuals.size() * sizeof(double)});
  for (std::size_t rank = 1; rank < histories.size(); ++rank) {
    std::optional<Summary> more;
    if (const std::string& bytes = histories[rank]; !bytes.empty()) {
      more.emplace().residuals.resize(bytes.size() / sizeof(double));
      std::memcpy(more->residuals.data(), bytes.data(), bytes.size());
      more->data_norm = figures[rank].data_norm;
      more->stop_reason = figures[rank].stop_reason;
    }
    join(figures[rank].repairs, more);
  }
}

bool is_one_problem(const ReconPlan& plan) {
  const ReconOptions& options = plan.options;
  return !is_analytic(options.method) &&
         !(leaves_slices_apart(options.method) && plan.geometry.is_level_parallel() &&
           options.solver.checkpoint.empty() && options.files.start.empty());
}

Range slices_of_rank(const ReconPlan& plan) {
  const Ranks& ranks = *plan.options.resources.ranks;
  const Index count = plan.geometry.volume().shape.z;
  if (!is_one_problem(plan)) return ranks.part(count);
  const Domain domain(plan.geometry, plan);
  const Range solved = ranks.part(domain.geometry.volume().shape.z);
  return {std::clamp<Index>(solved.begin - domain.corner.z, 0, count),
          std::clamp<Index>(solved.end - domain.corner.z, 0, count)};
}

ReconPlan with_slices(const ReconPlan& plan, Range slices) {
  const Grid& grid = plan.geometry.volume();
  ReconPlan part = plan;
  part.geometry = plan.geometry.with_volume(grid.part(slices, {0, grid.shape.y}, {0, grid.shape.x}));
  return part;
}

ReconPlan agreed_plan(const Scan& scan, const ReconOptions& options, Monitor& monitor) {
  Ranks& ranks = *options.resources.ranks;
  const Sinograms raw(scan, options.invert, monitor);
  if (ranks.size() == 1) return {raw, options, monitor};
  std::optional<ReconPlan> plan;
  if (ranks.is_first()) plan.emplace(raw, options, monitor);
  ReconOptions settled = plan ? plan->options : options;
  Options declared;
  settled.declare_job(declared);
  for (const Option& option : declared.all()) {
    const std::string text = ranks.broadcast(option.text());
    if (text != option.text()) option.parse(text.empty() ? "auto" : text);
  }
  const std::string alignment = ranks.broadcast(plan ? to_json(*settled.known_alignment) : "");
  if (plan) return *plan;
  settled.known_alignment = std::make_shared<Alignment>(parse_alignment(alignment, raw.shape()));
  return {raw, settled, Monitor::silent()};
}

}  // namespace tomolith
