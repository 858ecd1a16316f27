#include "tomolith/align/scan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/align/scan/nonrigid.hpp"
#include "tomolith/align/scan/rigid.hpp"
#include "tomolith/align/scan/slab.hpp"
#include "tomolith/align/scan/survey.hpp"
#include "tomolith/align/scan/verdict.hpp"
#include "tomolith/compute/elementwise.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/core/statistics.hpp"
#include "tomolith/correct/flat_field.hpp"
#include "tomolith/tomo/angles.hpp"
#include "tomolith/tomo/gather.hpp"

namespace tomolith {
namespace {

using namespace scan;

constexpr Index fewest_views = 5;
constexpr Index fewest_columns = 16;
/// A level that changes the shifts by less than this, in pixels of the views, leaves little to the finer
/// ones.
constexpr double small_change = 0.08;
constexpr Index usual_spacing = 16;

double change_between(const Alignment& a, const Alignment& b) {
  const double radius = std::hypot(a.rows, a.columns) / 2;
  double squares = 0;
  for (std::size_t v = 0; v < a.views.size(); ++v) {
    const Motion change = a.views[v].motion.inverse() * b.views[v].motion;
    squares += std::pow(std::hypot(change.x, change.y, radius * change.angle), 2);
  }
  return std::sqrt(squares / static_cast<double>(a.views.size()));
}

/// One scan's way from the coarsest level to the finest that it needs.
class Aligner {
 public:
  Aligner(const View<const float>& views, std::span<const double> angles, const AlignHints& hints,
          const AlignOptions& options, Monitor& monitor)
      : angles_(angles),
        options_(options),
        monitor_(monitor),
        levels_(make_pyramid(views)),
        freedom_{.axis = !options.fixed_axis,
                 .rotations = options.rotation,
                 .center = !hints.keeps_center && shows_center(angles)},
        alignment_(Alignment::turned_by(views.shape(), hints.axis_angle)) {
    alignment_.center = hints.center.value_or(alignment_.center);
    const Survey seen = survey(level_within(levels_, 63), alignment_, angles);
    leave_out(seen.odd_views);
    support_ = {seen.is_truncated || hints.thickness, hints.thickness, hints.rays};
    const std::vector gains(angles.size(), seen.contrast > 0 ? 1 / seen.contrast : 0);
    for (const Level& level : levels_) normalise_frames(level.frames, seen.offsets, gains);
    std::optional<double> guess;
    if (freedom_.center && !hints.center)
      guess = guess_center(level_within(levels_, 127), alignment_, angles);
    if (support_.is_truncated) {
      // What lies outside the field spoils the smooth part of every view, and the coarsest level has no
      // other.
      if (levels_.size() > 1) levels_.erase(levels_.begin());
      for (const Level& level : levels_) keep_details(level.frames);
    }
    start_ = alignment_;
    if (support_.thickness) {
      chain_neighbours(level_within(levels_, 511), angles, alignment_);
      remove_object_move(angles, freedom_, true, alignment_);
    }
    if (guess) choose_center(*guess);
  }

  Alignment run() {
    const bool warps = options_.mode == AlignMode::nonrigid;
    const Level* last = warps ? &warp_level() : &levels_.back();
    PartMonitor rigid(monitor_, 0, warps ? 0.2 : 1);
    for (const Level& level : levels_) {
      const Alignment before = alignment_;
      const bool was_free = freedom_.across && (freedom_.along || level.frames.shape().y == 1);
      match(level);
      rigid.progress(std::pow(0.25, last - &level) * 0.8);
      const bool is_settled = was_free && change_between(before, alignment_) < small_change;
      if (&level == last || (is_settled && !warps)) break;
    }
    // At a low dose the finest level is nearly all noise, and says less than a coarse one.
    if (std::vector<Match> fine = cross_match(*predictor_, alignment_);
        quality_of(fine, alignment_) >= quality_of(matches_, alignment_) / 2)
      matches_ = std::move(fine);
    leave_out(hopeless_views(matches_, angles_, alignment_));
    if (support_.thickness) level_slab(*predictor_, angles_, alignment_);
    judge(matches_, angles_, freedom_, start_, alignment_, monitor_);
    if (warps && freedom_.across && freedom_.along) {
      PartMonitor rest(monitor_, 0.2, 1);
      match_warps(*predictor_, std::llround(spacing() / last->bin.x), alignment_, rest);
      rescore(cross_match(*predictor_, alignment_), alignment_);
    }
    return alignment_;
  }

 private:
  void leave_out(const std::vector<Index>& views) {
    for (const Index view : views) alignment_.views[view].used = false;
  }

  /// The search may fail on views that jump about, so its guess competes with the middle.
  void choose_center(double guess) {
    const auto trial = [&](double center) {
      Alignment alignment = alignment_;
      alignment.center = center;
      Predictor predictor(levels_.front(), alignment, angles_, support_, nullptr);
      match_rigidly(predictor, angles_, {.across = true, .center = true}, 6, alignment);
      remove_object_move(angles_, freedom_, false, alignment);
      rescore(cross_match(predictor, alignment), alignment);
      return alignment;
    };
    const bool is_near = std::abs(guess - alignment_.center) < levels_.front().bin.x;
    if (!is_near)
      alignment_ = std::ranges::max(trial(alignment_.center), trial(guess), {}, &Alignment::quality);
  }

  void match(const Level& level) {
    predictor_ = std::make_unique<Predictor>(level, alignment_, angles_, support_, predictor_.get());
    if (!freedom_.across || !freedom_.along)
      free_what_is_fixed(cross_match(*predictor_, alignment_), alignment_, level.window(alignment_).scale,
                         freedom_);
    if (!freedom_.across && !freedom_.along) return;
    const Index rounds = level.longer_side() < 128 ? 8 : 4;
    match_rigidly(*predictor_, angles_, freedom_, rounds, alignment_);
    if (level.longer_side() >= 28 && level.longer_side() < 128) {
      matches_ = cross_match(*predictor_, alignment_);
      std::vector<Index> hopeless = hopeless_views(matches_, angles_, alignment_);
      const std::vector<Index> moved = freedom_.along || level.frames.shape().y == 1
                                           ? recover_strays(*predictor_, matches_, alignment_)
                                           : std::vector<Index>{};
      std::erase_if(hopeless, [&](Index view) { return std::ranges::binary_search(moved, view); });
      leave_out(hopeless);
      if (!moved.empty() || !hopeless.empty()) {
        match_rigidly(*predictor_, angles_, freedom_, rounds, alignment_);
        matches_ = cross_match(*predictor_, alignment_);
      }
    }
    remove_object_move(angles_, freedom_, support_.thickness.has_value(), alignment_);
  }

  double spacing() const {
    const Index side = std::max(alignment_.rows, alignment_.columns);
    return static_cast<double>(options_.mesh_spacing.value_or(std::max(usual_spacing, side / 16)));
  }

  /// Where the mesh's cells are about as wide as a patch.
  const Level& warp_level() const {
    const auto level = std::ranges::find_if(levels_, [&](const Level& each) {
      return each.bin.x == each.bin.y && (spacing() / each.bin.x >= usual_spacing || each.bin.x == 1);
    });
    if (level == levels_.end() || std::min(level->frames.shape().y, level->frames.shape().x) < usual_spacing)
      throw InputError(
          fmt::format("non-rigid alignment needs views of at least {} rows and columns", usual_spacing));
    return *level;
  }

  std::span<const double> angles_;
  const AlignOptions& options_;
  Monitor& monitor_;
  std::vector<Level> levels_;
  Freedom freedom_;
  Support support_;
  Alignment alignment_;
  Alignment start_;
  std::unique_ptr<Predictor> predictor_;
  std::vector<Match> matches_;  ///< The last cross match.
};

}  // namespace

Codec<AlignMode> align_codec() {
  return codec::choice<AlignMode>(
      {{"rigid", AlignMode::rigid}, {"nonrigid", AlignMode::nonrigid}, {"non-rigid", AlignMode::nonrigid}});
}

void AlignOptions::declare(Options& options) {
  options.group("Alignment");
  options.add("view-rotation", rotation, codec::flag(), "Also find each view's rotation in its plane");
  options.add("fixed-axis", fixed_axis, codec::flag(), "Do not refine the axis's angle");
  options.add("mesh-spacing", mesh_spacing, codec::integer(4, Geometry::longest_side),
              "For nonrigid: pixels between the warp's nodes (default: 16, or a 16th of a larger view)");
}

Alignment align_views(const View<const float>& views, std::span<const double> angles, const AlignHints& hints,
                      const AlignOptions& options, Monitor& monitor) {
  const Shape shape = views.shape();
  if (std::ssize(angles) != shape.z)
    throw InputError(fmt::format("{} views have {} angles", shape.z, angles.size()));
  const Shape aligned = Alignment::turned_by(shape, hints.axis_angle).aligned_shape();
  if (shape.z < fewest_views || aligned.x < fewest_columns) {
    throw InputError(fmt::format("alignment needs at least {} views of {} columns, and these are {}",
                                 fewest_views, fewest_columns, to_string(shape)));
  }
  if (hints.axis_angle != 0 && aligned.y < fewest_columns)
    throw InputError(fmt::format("views of {} rows are too few to turn by the axis angle", aligned.y));
  if (hints.rays) {
    require_shape("the views", shape, hints.rays->projection_shape());
    if (hints.axis_angle != 0 || hints.thickness)
      throw InputError("an axis angle and a thickness apply only to the alignment of a level parallel beam");
  }
  if (!std::isfinite(dot(views, views))) throw InputError("the views hold NaN or infinity");
  const Interruptible scope(monitor);
  Alignment alignment = Aligner(views, angles, hints, validated(options), monitor).run();
  alignment.angles.assign(angles.begin(), angles.end());
  return alignment;
}

Index alignment_memory(const Device& device, Shape views, const AlignHints& hints) {
  const Shape shape = Alignment::turned_by(views, hints.axis_angle).aligned_shape();
  const Geometry rays = Geometry::parallel(std::array{std::numbers::pi / 2}, {1, shape.x, 1, hints.center});
  const Index slice = Support{true, hints.thickness}.slice(rays, {1, 1}, shape).size();
  // Rays that are not level join all slices.
  const Index slices = hints.rays ? Support{true, {}, hints.rays}.volume({1, 1}).shape.z : shape.y;
  const Index rows = hints.rays ? std::max(slices, shape.y) : std::min(shape.y, best_slice_count(device));
  // The pool keeps what the coarser levels used, which is a third more.
  const Index whole = 2 * shape.size() + slices * slice;
  const Index slab = rows * (5 * slice + 7 * shape.z * shape.x) + 16 * slice;
  const Index run = 30 * run_length(device, shape) * shape.frame_size();
  return (whole + slab + run) * 4 / 3 * Index{sizeof(float)};
}

}  // namespace tomolith
