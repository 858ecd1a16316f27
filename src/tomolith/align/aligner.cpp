#include "tomolith/align/aligner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/align/correlate/refiner.hpp"
#include "tomolith/align/correlate/sharing.hpp"
#include "tomolith/align/correlate/turns.hpp"
#include "tomolith/align/correlate/turns.kernel.hpp"
#include "tomolith/compute/elementwise.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

using std::numbers::pi;

/// Smaller frames show no turn.
constexpr Index least_side = 8;
/// Frames are halved while their longer side is over `coarse_side` and the shorter allows it.
constexpr Index coarse_side = 48;
constexpr Index least_halved_side = 24;
/// Rings and spectra are taken from the first level that is no larger.
constexpr Index detail_side = 512;
/// A search for shifts alone halves larger frames, though only twice, which keeps most detail.
constexpr Index shift_side = 256;
/// The pixels that a CPU thread takes through all the steps.
constexpr Index cpu_chunk = Index{1} << 16;
/// Guesses from spectra are not tried if they come this close, in radians, to one that is convincing.
constexpr double same_angle = 0.04;
constexpr double convincing_score = 0.5;

/// The sizes and limits of a search.
struct Plan {
  std::vector<Shape> levels;
  Index detail = 0;
  bool shifts;
  bool turns;
  bool is_blind;  ///< To a turn that was asked for.
  Point max_shift;
  double max_angle;

  Plan(Shape images, const AlignerOptions& options)
      : levels{images},
        shifts(options.motion != Freedom::rotation && options.max_shift != 0.0),
        turns(options.motion != Freedom::shift && options.max_angle != 0.0),
        is_blind(turns && std::min(images.y, images.x) < least_side),
        max_shift(shifts ? shift_limits(images, {options.max_shift, options.max_shift}) : Point{}),
        max_angle(options.max_angle.value_or(pi)) {
    turns = turns && !is_blind;
    const auto halve_down_to = [&](Index side, Index most_levels) {
      for (Shape level = levels.back(); std::max(level.y, level.x) > side &&
                                        std::min(level.y, level.x) >= least_halved_side &&
                                        std::ssize(levels) < most_levels;)
        levels.push_back(level = halved(level));
    };
    turns ? halve_down_to(detail_side, 31) : halve_down_to(shift_side, shifts ? 3 : 1);
    detail = coarsest();
    if (turns && shifts) halve_down_to(coarse_side, 31);
  }

  Index coarsest() const { return std::ssize(levels) - 1; }
  Point max_shift_at(Index level) const { return {max_shift.x / (1 << level), max_shift.y / (1 << level)}; }
  /// For images that were turned back, which turns their limits too.
  ShiftOptions shift_options() const {
    const Point most = max_shift_at(detail);
    return turns ? ShiftOptions{std::max(most.x, most.y), std::max(most.x, most.y)}
                 : ShiftOptions{most.x, most.y};
  }
  /// The spectrum of a long strip would be huge.
  bool uses_spectra() const {
    return shifts && turns && std::max(levels[detail].y, levels[detail].x) <= detail_side;
  }
};

/// Drops the guesses that have fallen behind the best for their image, or have met a better one. The best
/// comes first.
void prune(std::vector<Guess>& guesses, Shape frame) {
  const double radius = std::hypot(frame.y, frame.x) / 2;
  std::ranges::sort(guesses, {}, [](const Guess& g) { return std::pair(g.image, -g.match.score); });
  std::vector<Guess> kept;
  for (const Guess& guess : guesses) {
    const auto rivals = std::ranges::equal_range(kept, guess.image, {}, &Guess::image);
    const bool is_beaten = std::ranges::any_of(rivals, [&](const Guess& better) {
      const Motion& a = guess.match.motion;
      const Motion& b = better.match.motion;
      return guess.match.score < better.match.score - 0.01 - 0.1 * (1 - better.match.score) ||
             std::hypot(a.x - b.x, a.y - b.y, radius * std::remainder(a.angle - b.angle, 2 * pi)) < 1;
    });
    if (!is_beaten) kept.push_back(guess);
  }
  guesses = std::move(kept);
}

}  // namespace

void AlignerOptions::declare(Options& options) {
  options.add("motion", motion,
              codec::choice<Freedom>(
                  {{"both", Freedom::both}, {"shift", Freedom::shift}, {"rotation", Freedom::rotation}}),
              "What to find. A rotation is about the image's middle, and comes before the shift");
  options.add("max-shift", max_shift, codec::real(0),
              "The largest shift along each axis, in pixels (default: just under a quarter of that side)");
  options.add("max-angle", max_angle, codec::degrees(), "The largest rotation either way (default: any)");
}

struct Aligner::State {
  Device device;
  Plan plan;
  Index chunk;
  Index workers = 1;
  Pixels<float> pixels;
  std::vector<Refiner> references;  ///< For each level.
  std::optional<OverlapSearch> shifts;
  OverlapSearch::References shifted;
  std::optional<RingSearch> rings;
  std::optional<SpectrumSearch> spectra;
  std::optional<FullSearch> full;

  using Pyramid = std::vector<Array<float>>;

  State(const View<const float>& reference, Index batch, const AlignerOptions& options,
        const View<const float>& mask)
      : device(reference.device()),
        plan(reference.shape(), options),
        chunk(batch),
        pixels(device, reference.shape()) {
    if (device.kind() == DeviceKind::cpu) {
      chunk = std::min(batch, std::max<Index>(2, cpu_chunk / reference.size() / 2 * 2));
      workers = std::min(device.threads(), batch / chunk);
    }
    references.emplace_back(reference, mask);
    while (references.size() < plan.levels.size()) references.push_back(references.back().halved());
    const Refiner& detail = references[plan.detail];
    const Shape shape = plan.levels[plan.detail];
    if (!plan.turns || plan.uses_spectra()) {
      shifts.emplace(device, Shape{chunk, shape.y, shape.x}, plan.shift_options());
      shifted = shifts->prepare(detail.frame(), detail.mask());
    }
    if (plan.uses_spectra()) spectra.emplace(detail.frame(), chunk, plan.max_angle);
    if (plan.turns && plan.shifts)
      full.emplace(references.back().frame(), references.back().mask(), chunk,
                   plan.max_shift_at(plan.coarsest()), plan.max_angle);
    if (plan.turns && !plan.shifts) {
      const Array<float> ones(device, shape);
      fill(ones, 1);
      rings.emplace(detail.frame(), mask.size() > 0 ? detail.mask() : ones, chunk,
                    Point{(shape.x - 1) / 2.0, (shape.y - 1) / 2.0}, 2 * pi, plan.max_angle);
    }
  }

  /// Calls `body(frames, guesses)` for runs of guesses, with the frames that they are about.
  void in_runs(const View<const float>& images, std::span<Guess> guesses, const auto& body) const {
    for (Index first = 0; first < std::ssize(guesses); first += chunk) {
      const std::span<Guess> run = guesses.subspan(first, std::min(chunk, std::ssize(guesses) - first));
      std::vector<Index> list(run.size());
      std::ranges::transform(run, list.begin(), &Guess::image);
      body(gather(images, list), run);
    }
  }

  void refine(const Pyramid& images, std::vector<Guess>& guesses, Index level) const {
    const RefineOptions options{
        .shift = plan.shifts, .rotation = plan.turns, .tolerance = level > 0 ? 0.2 : last_step};
    in_runs(images[level], guesses, [&](const View<const float>& frames, std::span<Guess> run) {
      std::vector<Motion> starts(run.size());
      std::ranges::transform(run, starts.begin(), [](const Guess& guess) { return guess.match.motion; });
      const std::vector<Match> matches = references[level].refine(frames, starts, options);
      for (std::size_t k = 0; k < run.size(); ++k) run[k].match = matches[k];
    });
    prune(guesses, plan.levels[level]);
  }

  /// Takes guesses from the level `from` down to `to`.
  void descend(const Pyramid& images, std::vector<Guess>& guesses, Index from, Index to) const {
    for (Index level = from - 1; level >= to; --level) {
      for (Guess& guess : guesses) {
        guess.match.motion.x *= 2;
        guess.match.motion.y *= 2;
      }
      refine(images, guesses, level);
    }
  }

  /// The angles of the spectra that differ from the best of `known`, each with its best shift.
  std::vector<Guess> other_guesses(const View<const float>& images, const std::vector<Guess>& known) const {
    const std::vector<Match> turns = spectra->find(images);
    const auto best = [&](Index image) {
      return std::ranges::lower_bound(known, image, {}, &Guess::image)->match;
    };
    std::vector<Guess> guesses;
    for (Index image = 0; image < images.shape().z; ++image) {
      const double angle = turns[image].motion.angle;
      const bool agrees = std::abs(std::remainder(angle - best(image).motion.angle, pi)) < same_angle;
      if (agrees && best(image).score > convincing_score) continue;
      for (const double option : {angle, angle - std::copysign(pi, angle)}) {
        if (std::abs(option) <= plan.max_angle + same_angle) guesses.push_back({image, {{0, 0, option}}});
      }
    }
    in_runs(images, guesses, [&](const View<const float>& frames, std::span<Guess> run) {
      std::vector<Match> matches(run.size());
      std::ranges::transform(run, matches.begin(), &Guess::match);
      const Array<float> upright(device, frames.shape());
      undo_motions(frames, matches, upright);
      matches = shifts->find_all(shifted, upright);
      for (std::size_t k = 0; k < run.size(); ++k)
        run[k].match = {run[k].match.motion * matches[k].motion, matches[k].score};
    });
    std::erase_if(guesses,
                  [&](const Guess& guess) { return guess.match.score < 0.7 * best(guess.image).score; });
    return guesses;
  }

  std::vector<Guess> guess(const Pyramid& images) const {
    std::vector<Guess> guesses;
    if (full) {
      guesses = full->find(images.back());
    } else {
      for (const Match& match : rings ? rings->find(images.back()) : shifts->find_all(shifted, images.back()))
        guesses.push_back({std::ssize(guesses), match});
    }
    refine(images, guesses, plan.coarsest());
    descend(images, guesses, plan.coarsest(), plan.detail);
    if (spectra) {
      std::vector<Guess> others = other_guesses(images[plan.detail], guesses);
      refine(images, others, plan.detail);
      guesses.insert(guesses.end(), others.begin(), others.end());
      prune(guesses, plan.levels[plan.detail]);
    }
    descend(images, guesses, plan.detail, 0);
    return guesses;
  }

  /// Refinement knows no limits, so a match may have left them, and then counts only if there is no other.
  std::vector<Match> find_by_guesses(const Pyramid& images) const {
    std::vector<std::optional<Match>> best(images[0].shape().z);
    for (auto [image, match] : guess(images)) {
      // Resampling smooths noise, which so has fewer independent pixels.
      if (is_chance(match.score, references[0].count() / 2.0)) continue;
      const double angle = std::remainder(match.motion.angle, 2 * pi);
      if (std::abs(angle) > plan.max_angle + 1.0 / std::max(plan.levels[0].y, plan.levels[0].x))
        match.uncertainty = INFINITY;
      match.motion.angle = std::clamp(angle, -plan.max_angle, plan.max_angle);
      limit_shift(match, plan.max_shift);
      if (!best[image] || (std::isinf(best[image]->uncertainty) && std::isfinite(match.uncertainty)))
        best[image] = match;
    }
    std::vector<Match> matches(best.size());
    if (std::ranges::count(best, false, &std::optional<Match>::has_value) > 0) {
      matches = references[0].judge(images[0], motions_of(matches));
    }
    for (std::size_t k = 0; k < best.size(); ++k)
      matches[k] = best[k].value_or(Match{{}, matches[k].score, INFINITY});
    return matches;
  }

  void find(const View<const float>& images, std::span<Match> out) const {
    const Array<Moments<float>> moments = pixels.measure(images);
    Pyramid pyramid;
    pyramid.emplace_back(device, images.shape());
    pixels.standardize(images, moments, pyramid[0]);
    while (pyramid.size() < plan.levels.size()) pyramid.push_back(halve(pyramid.back()));
    const bool is_direct = !plan.turns && plan.detail == 0;
    std::vector<Match> matches = is_direct ? shifts->find_all(shifted, pyramid[0]) : find_by_guesses(pyramid);
    if (is_direct && plan.shifts)
      shifts->adopt(references[0].refine(pyramid[0], motions_of(matches), {.tolerance = last_step}), matches);
    const std::vector<Moments<float>> statistics = to_host(moments);
    for (std::size_t k = 0; k < out.size(); ++k) {
      out[k] = std::isnan(statistics[k].deviation) ? Match{{}, NAN, INFINITY} : matches[k];
      if (plan.is_blind) out[k].uncertainty = INFINITY;
    }
  }
};

Aligner::Aligner(const View<const float>& reference, Index batch, const AlignerOptions& options,
                 const View<const float>& mask) {
  if (reference.shape().z != 1)
    throw InputError(fmt::format("alignment takes one reference image, not {}", reference.shape().z));
  if (validated(options).max_angle.value_or(0) < 0) throw InputError("the largest angle must be 0 or more");
  state_ = std::make_shared<State>(reference, std::max<Index>(batch, 1), options, mask);
}

const Device& Aligner::device() const { return state_->device; }

std::vector<Match> Aligner::find(const View<const float>& images) const {
  require_same_size("the images", images.shape(), state_->plan.levels[0]);
  std::vector<Match> matches(images.shape().z);
  share_chunks(device(), images.shape().z, state_->chunk, state_->workers, [&](Index first, Index count) {
    state_->find(images.frames(first, count), std::span(matches).subspan(first, count));
  });
  return matches;
}

Index Aligner::memory(Shape images, const AlignerOptions& options) {
  const Plan plan(images, options);
  const Shape detail = plan.levels[plan.detail];
  // A pyramid, a gathered copy, and up to six frames for refinement. The reference and its mask have
  // pyramids.
  Index bytes = (9 * images.z + 6) * images.frame_size() * Index{sizeof(float)};
  if (!plan.turns || plan.uses_spectra()) bytes += OverlapSearch::memory(detail, 1, plan.shift_options());
  if (plan.uses_spectra()) bytes += SpectrumSearch::memory(detail);
  if (!plan.turns) return bytes;
  return bytes + (plan.shifts ? FullSearch::memory(plan.levels.back(), plan.max_shift_at(plan.coarsest()),
                                                   plan.max_angle)
                              : RingSearch::memory(detail, 2 * pi));
}

void undo_motions(const View<const float>& images, std::span<const Match> matches, const View<float>& aligned,
                  std::optional<float> fill) {
  std::vector<Affine> maps(matches.size());
  std::ranges::transform(matches, maps.begin(),
                         [&](const Match& match) { return match.motion.map(images.shape()); });
  resample(images, maps, aligned, fill);
}

Average::Average(const Device& device, Shape frame) : sums_(device, {1, frame.y, frame.x}) {}

void Average::add(const View<const float>& aligned, std::span<const Match> matches) {
  require_shape("the aligned images", aligned.shape(),
                {std::ssize(matches), sums_.shape().y, sums_.shape().x});
  std::vector<Index> list;
  for (Index k = 0; k < std::ssize(matches); ++k) {
    if (!std::isnan(matches[k].score)) list.push_back(k);
  }
  if (list.empty()) return;
  const Device& device = aligned.device();
  launch(device, kernels::add_frames, spread(sums_.size()), aligned, to_device(device, list),
         std::ssize(list), sums_.size(), count_ == 0, sums_);
  count_ += std::ssize(list);
}

void Average::write(const View<float>& mean) const {
  require_shape("the average", mean.shape(), sums_.shape());
  launch(mean.device(), kernels::divide_sums, mean.shape(), sums_, count_, mean);
}

}  // namespace tomolith
