#include "tomolith/align/correlate/overlap.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/align/correlate/sharing.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

using dialect::Peak;
using dialect::Window;

/// The complex numbers in one transform. A CPU thread keeps them in its cache; a GPU needs many to be busy.
constexpr Index cpu_chunk = Index{1} << 14;
constexpr Index gpu_chunk = Index{1} << 25;
constexpr Index longest_side = Index{1} << 28;
/// Six standard deviations.
constexpr double least_evidence = 36;
/// A flatter peak is rounding.
constexpr double least_curvature = 1e-5;

Window window_of(Shape frame, Point limits, bool wraps) {
  if (std::max(frame.y, frame.x) > longest_side)
    throw InputError(fmt::format("a side of an image to align has at most {} pixels", longest_side));
  const int height = static_cast<int>(frame.y);
  const int width = static_cast<int>(frame.x);
  // One place beyond the limit gives a peak there its neighbour.
  const auto reach = [](double limit, int most) {
    return limit > 0 ? std::min(static_cast<int>(std::lround(limit)) + 1, most) : 0;
  };
  const int reach_y = reach(limits.y, height - 1);
  const int reach_x = reach(limits.x, wraps ? width / 2 : width - 1);
  return {height,
          width,
          reach_y,
          reach_x,
          2 * reach_y + 1,
          wraps ? std::min(2 * reach_x + 1, width) : 2 * reach_x + 1,
          static_cast<int>(Fft::fast_size(height + reach_y)),
          wraps ? width : static_cast<int>(Fft::fast_size(width + reach_x)),
          wraps};
}

Index window_size(const Window& w) { return Index{w.rows} * w.columns; }

/// The workspace for two frames: four arrays of spectra and the transform's own, and for each frame two
/// copies, its sums and its scores.
Index pair_bytes(const Window& w) {
  const Index floats = 2 * Index{w.height} * w.width +
                       4 * std::max(Index{w.rows} * w.width, Index{w.columns} * w.height) +
                       7 * window_size(w) + w.columns;
  return 5 * Index{sizeof(Complex)} * w.padded_height * w.padded_width + 2 * Index{sizeof(float)} * floats;
}

View<dialect::Float2> pairs_of(const View<Complex>& view) { return view.as<dialect::Float2>(); }
View<const dialect::Float2> pairs_of(const View<const Complex>& view) {
  return view.as<const dialect::Float2>();
}

/// From one frame's data to the next, where a single frame serves all.
Index step_of(const View<const float>& frames) {
  return frames.shape().z > 1 ? frames.shape().frame_size() : 0;
}

Array<float> multiplied(const View<const float>& values, const View<const float>& factors) {
  Array<float> out(values.device(), values.shape());
  launch(out.device(), kernels::multiply_pixels, {1, out.shape().z, out.shape().frame_size()}, values,
         factors, step_of(factors), out);
  return out;
}

}  // namespace

std::vector<Motion> motions_of(std::span<const Match> matches) {
  std::vector<Motion> motions(matches.size());
  std::ranges::transform(matches, motions.begin(), &Match::motion);
  return motions;
}

Point shift_limits(Shape frame, const ShiftOptions& options) {
  if (frame.frame_size() == 0) throw InputError("the reference has no pixels");
  const auto limit = [](std::optional<double> given, Index side) {
    if (given && (std::isnan(*given) || *given < 0))
      throw InputError(fmt::format("the largest shift is {}, but it must be 0 or more", *given));
    const Index quarter = (side - 1) / 4;
    return std::min<double>(given.value_or(quarter), side - 1);
  };
  return {limit(options.max_x, frame.x), limit(options.max_y, frame.y)};
}

void limit_shift(Match& match, Point limits) {
  for (const auto& [shift, most] :
       {std::pair(&match.motion.x, limits.x), std::pair(&match.motion.y, limits.y)}) {
    if (most > 0 && std::abs(*shift) > most + 0.5) match.uncertainty = INFINITY;
    *shift = std::clamp(*shift, -most, most) + 0.0;  // Never -0.
  }
}

bool is_chance(double score, double count) {
  return dialect::evidence_of(static_cast<float>(score), static_cast<float>(count)) < least_evidence;
}

/// A chunk of images.
struct OverlapSearch::Images {
  Index count;
  Array<Complex> spectra;
  Array<Complex> square_spectra;  ///< With masks.
  Array<float> sums;
  Array<Complex> product;  ///< Workspace.
};

OverlapSearch::OverlapSearch(const Device& device, Shape images, const ShiftOptions& options, bool wraps)
    : device_(device),
      frame_{1, images.y, images.x},
      limits_(shift_limits(images, options)),
      window_(window_of(images, limits_, wraps)),
      workers_(device.kind() == DeviceKind::cpu
                   ? std::clamp<Index>(options.memory / pair_bytes(window_), 1, device.threads())
                   : 1),
      padded_([&] {
        const Index size = Index{window_.padded_height} * window_.padded_width;
        const Index pairs = divide_up(std::max<Index>(images.z, 1), 2);
        const Index most = std::min((device.kind() == DeviceKind::cpu ? cpu_chunk : gpu_chunk) / size,
                                    options.memory / workers_ / pair_bytes(window_));
        return Shape{divide_up(pairs, divide_up(pairs, std::max<Index>(most, 1))), window_.padded_height,
                     window_.padded_width};
      }()),
      pixels_(device, frame_),
      fft_(device, padded_, 2) {}

Index OverlapSearch::memory(Shape images, Index references, const ShiftOptions& options, bool wraps) {
  const Window w = window_of(images, shift_limits(images, options), wraps);
  const Index reference_bytes = 2 * Index{sizeof(Complex)} * w.padded_height * w.padded_width +
                                3 * Index{sizeof(float)} * (window_size(w) + images.frame_size());
  return divide_up(images.z, 2) * pair_bytes(w) + references * reference_bytes +
         images.z * references * Index{sizeof(Peak) + sizeof(Match)};
}

Array<Complex> OverlapSearch::transform(const View<const float>& frames, int parts) const {
  Array<Complex> spectra(device_, padded_);
  launch(device_, kernels::pack_frames, padded_, window_, frames, frames.shape().z, parts,
         spectra.as<float>());
  fft_.forward(spectra);
  return spectra;
}

Array<Complex> OverlapSearch::transform_singly(const View<const float>& frames) const {
  const Index total = frames.shape().z;
  Array<Complex> spectra(device_, {total, padded_.y, padded_.x});
  for (Index first = 0; first < total; first += padded_.z) {
    const Index count = std::min(padded_.z, total - first);
    copy(transform(frames.frames(first, count), 1).frames(0, count), spectra.frames(first, count));
  }
  return spectra;
}

Array<float> OverlapSearch::box_sums(const View<const float>& frames, const View<const float>& weights,
                                     int side) const {
  const Index count = frames.shape().z;
  const Window& w = window_;
  const auto along_rows = [&](Index lines) {
    return dialect::BoxPass{count,   lines, w.width,   w.reach_x, w.wraps * w.columns,
                            w.width, 1,     w.columns, side};
  };
  const auto along_columns = [&](Index lines) {
    return dialect::BoxPass{count, lines, w.height, w.reach_y, 0, 1, lines, 1, side * lines};
  };
  // The larger pass reads memory in order: a CPU walks along rows, and a GPU's lanes go down columns abreast.
  const bool on_cpu = device_.kind() == DeviceKind::cpu;
  const dialect::BoxPass first = on_cpu ? along_rows(w.height) : along_columns(w.width);
  const dialect::BoxPass second = on_cpu ? along_columns(w.columns) : along_rows(w.rows);
  const Array<dialect::BoxSum> partial(device_, {count, first.lines, second.lines});
  Array<float> sums(device_, {count, 3, window_size(w)});
  launch(device_, kernels::sum_pixel_lines, spread(count * first.lines), first, frames, weights,
         weights.size() > 0, step_of(weights), partial, partial.shape().frame_size());
  launch(device_, kernels::sum_partial_lines, spread(count * second.lines), second, partial, sums,
         window_size(w));
  return sums;
}

OverlapSearch::References OverlapSearch::prepare(const View<const float>& references,
                                                 const View<const float>& masks) const {
  require_same_size("the images", frame_, references.shape());
  const Array<float> standard = pixels_.standardized(references);
  if (masks.size() == 0) return {transform_singly(standard), {}, box_sums(standard, {}, -1)};
  require_shape("the mask", masks.shape(), references.shape());
  return {transform_singly(multiplied(standard, masks)), transform_singly(masks),
          box_sums(standard, masks, -1)};
}

OverlapSearch::Images OverlapSearch::load(const View<const float>& images, bool has_masks) const {
  const Index count = images.shape().z;
  const Array<float> standard = pixels_.standardized(images);
  return {count, transform(standard, 2),
          has_masks ? transform(multiplied(standard, standard), 2) : Array<Complex>(),
          has_masks ? Array<float>(device_, {count, 3, window_size(window_)}) : box_sums(standard, {}, 1),
          Array<Complex>(device_, padded_)};
}

void OverlapSearch::cross(const View<const Complex>& pairs, const View<const Complex>& one,
                          const View<Complex>& out) const {
  launch(device_, kernels::cross_with_one, {1, padded_.z, padded_.frame_size()}, pairs_of(pairs),
         pairs_of(one), pairs_of(out));
}

void OverlapSearch::take(const View<Complex>& product, Index count, Index step,
                         const View<float>& out) const {
  fft_.inverse(product);
  launch(device_, kernels::take_windows, {divide_up(count, 2), window_.rows, window_.columns}, window_,
         pairs_of(product), count, step, 1.0F / static_cast<float>(padded_.frame_size()), out);
}

// `images.product` holds the product of the spectra.
void OverlapSearch::find_peaks(const Images& images, const View<const Complex>& mask_spectrum,
                               const View<const float>& reference_sums, const View<Peak>& peaks,
                               Index peak_step) const {
  const Index count = images.count;
  const Index size = window_size(window_);
  const Array<float> scores(device_, {1, count, size});
  take(images.product, count, size, scores);
  if (mask_spectrum.size() > 0) {
    for (const Index plane : {dialect::value_plane, dialect::square_plane}) {
      cross(plane == dialect::value_plane ? images.spectra : images.square_spectra, mask_spectrum,
            images.product);
      take(images.product, count, 3 * size,
           images.sums.part(plane * size, {1, 1, images.sums.size() - plane * size}));
    }
  }
  const Index step = step_of(reference_sums);
  const Array<int> rows(device_, {1, count, window_.columns});
  launch(device_, kernels::score_overlaps, scores.shape(), window_, reference_sums, step, images.sums,
         scores);
  launch(device_, kernels::find_column_peaks, spread(rows.size()), window_, scores, count, reference_sums,
         step, rows);
  launch(device_, kernels::find_peaks, spread(count), window_, scores, count, reference_sums, step, rows,
         peaks, peak_step);
}

std::vector<Match> OverlapSearch::in_chunks(
    const View<const float>& images, Index peaks_each,
    const std::function<void(Index, Index, const View<Peak>&)>& search) const {
  require_same_size("the images", images.shape(), frame_);
  const Index total = images.shape().z;
  const Array<Peak> peaks(device_, {total, 1, peaks_each});
  share_chunks(device_, total, 2 * padded_.z, workers_,
               [&](Index first, Index count) { search(first, count, peaks.frames(first, count)); });
  std::vector<Match> matches(peaks.size());
  std::ranges::transform(to_host(peaks), matches.begin(), [&](const Peak& peak) { return interpret(peak); });
  return matches;
}

std::vector<Match> OverlapSearch::find_all(const References& references,
                                           const View<const float>& images) const {
  const Index total = references.spectra.shape().z;
  const bool has_masks = references.mask_spectra.size() > 0;
  return in_chunks(images, total, [&](Index first, Index count, const View<Peak>& peaks) {
    const Images chunk = load(images.frames(first, count), has_masks);
    for (Index k = 0; k < total; ++k) {
      cross(chunk.spectra, references.spectra.frames(k, 1), chunk.product);
      find_peaks(chunk, has_masks ? references.mask_spectra.frames(k, 1) : View<Complex>(),
                 references.sums.frames(k, 1), peaks.part(k, {1, 1, peaks.size() - k}), total);
    }
  });
}

std::vector<Match> OverlapSearch::find_each(const View<const float>& references,
                                            const View<const float>& images,
                                            const View<const float>& mask) const {
  require_same_size("the images", frame_, references.shape());
  const bool has_mask = mask.size() > 0;
  if (has_mask) require_shape("the mask", mask.shape(), frame_);
  const Array<Complex> mask_spectrum = has_mask ? transform_singly(mask) : Array<Complex>();
  return in_chunks(images, 1, [&](Index first, Index count, const View<Peak>& peaks) {
    const Images chunk = load(images.frames(first, count), has_mask);
    const Array<float> standard = pixels_.standardized(references.frames(first, count));
    const Array<Complex> spectra =
        has_mask ? transform(multiplied(standard, mask), 2) : transform(standard, 2);
    launch(device_, kernels::cross_with_each, padded_, window_, pairs_of(chunk.spectra), pairs_of(spectra),
           pairs_of(chunk.product));
    find_peaks(chunk, mask_spectrum, box_sums(standard, mask, -1), peaks, 1);
  });
}

Match OverlapSearch::interpret(const Peak& peak) const {
  const Window& w = window_;
  const auto& f = peak.around;
  const double score = f[1][1];
  if (is_chance(score, peak.count)) return {{}, peak.at_rest, INFINITY};

  // Newton's step to the top of the paraboloid. An axis that is fixed or flat stays where it is.
  const Point slope{(f[1][2] - f[1][0]) / 2.0, (f[2][1] - f[0][1]) / 2.0};
  const double xx = 2.0 * f[1][1] - f[1][0] - f[1][2];
  const double yy = 2.0 * f[1][1] - f[0][1] - f[2][1];
  const double xy = (f[0][2] + f[2][0] - f[0][0] - f[2][2]) / 4.0;
  const double weakest = w.rows == 1      ? xx
                         : w.columns == 1 ? yy
                                          : (xx + yy) / 2 - std::hypot((xx - yy) / 2, xy);
  Point step{xx > least_curvature ? slope.x / xx : 0, yy > least_curvature ? slope.y / yy : 0};
  if (std::min({xx, yy, weakest}) > least_curvature) {
    const double determinant = xx * yy - xy * xy;
    step = {(yy * slope.x - xy * slope.y) / determinant, (xx * slope.y - xy * slope.x) / determinant};
  }
  step = {std::clamp(step.x, -1.0, 1.0), std::clamp(step.y, -1.0, 1.0)};
  const double top = score + (slope.x * step.x + slope.y * step.y) / 2;
  Match match{
      {peak.x + step.x - w.reach_x, peak.y + step.y - w.reach_y}, std::clamp(top, score, 1.0), INFINITY};
  if (weakest > least_curvature)
    match.uncertainty = std::sqrt((1 - match.score * match.score) / (match.score * peak.count * weakest));
  if (window_size(w) == 1) match.uncertainty = 0;
  if (w.wraps == 0) limit_shift(match, limits_);
  return match;
}

void OverlapSearch::adopt(std::span<const Match> refined, std::span<Match> matches) const {
  for (std::size_t i = 0; i < matches.size(); ++i) {
    if (std::isinf(matches[i].uncertainty) || std::isinf(refined[i].uncertainty)) continue;
    matches[i] = refined[i];
    limit_shift(matches[i], limits_);
  }
}

}  // namespace tomolith
