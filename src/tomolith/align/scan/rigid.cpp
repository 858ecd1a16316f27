#include "tomolith/align/scan/rigid.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <valarray>

#include "tomolith/align/blur.hpp"
#include "tomolith/align/scan/halves.hpp"
#include "tomolith/align/shift.hpp"
#include "tomolith/core/statistics.hpp"
#include "tomolith/tomo/angles.hpp"

namespace tomolith::scan {
namespace {

/// Of both frames before they are compared, in pixels of the level.
constexpr double smoothing = 0.7;
/// A round that moves the views less than this, in pixels of the level, is the last.
constexpr double rest = 0.002;

using Numbers = std::valarray<double>;

double mean_of_used(const Numbers& values, const Alignment& alignment) {
  double sum = 0;
  for (std::size_t v = 0; v < values.size(); ++v) sum += alignment.views[v].used ? values[v] : 0;
  return sum / static_cast<double>(std::ranges::count_if(alignment.views, &ViewAlignment::used));
}

/// What is estimated, for each view: its shift along the aligned axes and its angle.
struct Unknowns {
  explicit Unknowns(std::size_t views) : x(views), y(views), angle(views) {}

  explicit Unknowns(const Alignment& alignment) : Unknowns(alignment.views.size()) {
    for (Index v = 0; v < std::ssize(alignment.views); ++v) {
      const Point shift = alignment.aligned_shift(v);
      x[v] = shift.x, y[v] = shift.y, angle[v] = alignment.views[v].motion.angle;
    }
  }

  void add(double factor, const Unknowns& other) {
    x += factor * other.x, y += factor * other.y, angle += factor * other.angle;
  }

  void store(Alignment& alignment) const {
    for (Index v = 0; v < std::ssize(alignment.views); ++v) {
      alignment.views[v].motion.angle = angle[v];
      alignment.set_aligned_shift(v, {x[v], y[v]});
    }
    alignment.axis_angle += mean_of_used(angle - alignment.axis_angle, alignment);
  }

  Numbers x, y, angle;
};

/// Removes the best-fitting move of the object from `unknowns`, and returns that of the axis, which stays in.
double remove_move(std::span<const double> angles, const Alignment& alignment, bool with_axis,
                   bool with_depth, Unknowns& unknowns) {
  const std::size_t count = angles.size();
  std::vector<double> weights(count);
  std::vector terms(3, std::vector<double>(count));
  for (std::size_t v = 0; v < count; ++v) {
    weights[v] = alignment.views[v].used ? 1 : 0;
    terms[0][v] = std::cos(angles[v]), terms[1][v] = with_depth ? std::sin(angles[v]) : 0;
    terms[2][v] = with_axis ? 1 : 0;
  }
  const std::vector<double> across = fit_terms(terms, {&unknowns.x[0], count}, weights).factors;
  for (std::size_t v = 0; v < count; ++v) unknowns.x[v] -= across[0] * terms[0][v] + across[1] * terms[1][v];
  unknowns.y -= mean_of_used(unknowns.y, alignment);
  return across[2];
}

/// The Gauss-Newton step of each view towards its prediction.
Unknowns steps_of(const Predictor& predictor, std::span<const double> angles, const Alignment& alignment,
                  Freedom freedom) {
  const Point scale = predictor.level().window(alignment).scale;
  if (scale.x != scale.y || !freedom.across || !freedom.along) freedom.axis = freedom.rotations = false;
  const bool by_halves = freedom.axis && !shows_center(angles);
  Unknowns steps(angles.size());
  Numbers turns(angles.size());
  AxisFromHalves halves(angles, predictor.is_slab());
  predictor.for_pairs(alignment, [&](Range views, const View<float>& predicted, const View<float>& measured,
                                     const View<float>& covered) {
    blur(predicted, smoothing, predicted);
    blur(measured, smoothing, measured);
    for (Index v = views.begin;
         const Match& match : compare_frames(predicted, measured, covered, {.rotation = freedom.rotations})) {
      steps.x[v] = freedom.across ? match.motion.x * scale.x : 0;
      steps.y[v] = freedom.along ? match.motion.y * scale.y : 0;
      turns[v] = steps.angle[v] = match.motion.angle;
      ++v;
    }
    if (by_halves) {
      halves.add(views, predicted, measured, covered);
    } else if (freedom.axis && !freedom.rotations) {
      for (Index v = views.begin;
           const Match& match : compare_frames(predicted, measured, covered, {.rotation = true}))
        turns[v++] = match.motion.angle;
    }
  });
  steps.angle -= mean_of_used(steps.angle, alignment);
  if (freedom.axis) steps.angle += by_halves ? halves.turn(alignment) : mean_of_used(turns, alignment);
  // The shifts are along axes that turn with the view.
  const Unknowns now(alignment);
  steps.x += steps.angle * now.y, steps.y -= steps.angle * now.x;
  return steps;
}

}  // namespace

// The reconstruction follows a slow drift almost wholly, so plain steps would creep. Nesterov's momentum
// gains on it with the square of the rounds.
void match_rigidly(Predictor& predictor, std::span<const double> angles, Freedom freedom, Index rounds,
                   Alignment& alignment) {
  const Point scale = predictor.level().window(alignment).scale;
  const double radius = std::hypot(alignment.rows, alignment.columns) / 2;
  Unknowns last(alignment);
  for (Index round = 0; round < rounds; ++round) {
    predictor.predict(alignment);
    Unknowns steps = steps_of(predictor, angles, alignment, freedom);
    remove_move(angles, alignment, freedom.center, true, steps);
    Unknowns next(alignment);
    next.add(1, steps);
    Unknowns change = next;
    change.add(-1, std::exchange(last, next));
    const Numbers squares = change.x * change.x + change.y * change.y + std::pow(radius * change.angle, 2.0);
    const bool is_last = round + 1 == rounds ||
                         std::sqrt(squares.sum() / static_cast<double>(squares.size())) < rest * scale.x;
    if (!is_last) next.add(static_cast<double>(round) / static_cast<double>(round + 3), change);
    next.store(alignment);
    if (is_last) return;
  }
}

std::vector<Match> cross_match(Predictor& predictor, const Alignment& alignment) {
  const Point scale = predictor.level().window(alignment).scale;
  predictor.cross_predict(alignment);
  std::vector<Match> all;
  predictor.for_pairs(alignment, [&](Range, const View<float>& predicted, const View<float>& measured,
                                     const View<float>& covered) {
    blur(predicted, smoothing, predicted);
    for (Match& match : compare_frames(predicted, measured, covered)) {
      match.errors = {match.errors.x * scale.x, match.errors.y * scale.y};
      all.push_back(match);
    }
  });
  return all;
}

std::vector<Index> recover_strays(const Predictor& predictor, const std::vector<Match>& matches,
                                  Alignment& alignment) {
  const Point scale = predictor.level().window(alignment).scale;
  std::vector<Index> moved;
  predictor.for_pairs(alignment, [&](Range views, const View<float>& predicted, const View<float>& measured,
                                     const View<float>&) {
    const std::vector<Match> found = find_shifts(predicted, measured);
    for (Index v = views.begin; v < views.end; ++v) {
      const Match& far = found[v - views.begin];
      const bool is_better = alignment.views[v].used && std::isfinite(far.uncertainty) &&
                             std::hypot(far.motion.x, far.motion.y) > 1.5 &&
                             1 - far.score < 0.7 * (1 - matches[v].score);
      if (!is_better) continue;
      const Point shift = alignment.aligned_shift(v);
      alignment.set_aligned_shift(v, {shift.x + far.motion.x * scale.x, shift.y + far.motion.y * scale.y});
      moved.push_back(v);
    }
  });
  return moved;
}

void remove_object_move(std::span<const double> angles, Freedom freedom, bool is_slab, Alignment& alignment) {
  Unknowns unknowns(alignment);
  const double shared = remove_move(angles, alignment, freedom.center, !is_slab, unknowns);
  unknowns.x -= shared;
  alignment.center += shared;
  unknowns.store(alignment);
}

}  // namespace tomolith::scan
