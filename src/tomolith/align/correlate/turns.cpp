#include "tomolith/align/correlate/turns.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/align/correlate/turns.kernel.hpp"
#include "tomolith/compute/elementwise.hpp"

namespace tomolith {
namespace {

using std::numbers::pi;

constexpr Index most_angles = 256;
constexpr Index most_guesses = 6;
/// What a guess can still gain by refinement.
constexpr double guess_margin = 0.2;

/// Along the outermost ring, samples are up to 1.6 pixels apart.
Shape rings_of(Shape frames, double arc) {
  const Index count = (std::min(frames.y, frames.x) - 1) / 2;
  return {frames.z, count, Fft::fast_size(static_cast<Index>(std::ceil(count * arc / 1.6)))};
}

Shape spectra_of(Shape frames) {
  const Index side = Fft::fast_size(std::max<Index>({frames.y, frames.x, 16}));
  return {frames.z, side, side};
}

/// The middle of each side moves at most a pixel from the nearest of these.
std::vector<double> angles_of(Shape frame, double max_angle) {
  const double reach = std::min(max_angle, pi);
  const Index steps = std::clamp<Index>(static_cast<Index>(std::ceil(reach * std::max(frame.y, frame.x) / 4)),
                                        1, most_angles / 2);
  std::vector<double> angles(2 * steps + (reach < pi ? 1 : 0));
  for (Index k = 0; k < std::ssize(angles); ++k) angles[k] = reach * (k - steps) / steps;
  return angles;
}

/// Refinement adds the fractions, for which the transform would grow.
ShiftOptions whole_shifts(Point most) {
  return {std::floor(std::max(most.x, 1.0)), std::floor(std::max(most.y, 1.0))};
}

Array<float> turned(const View<const float>& frame, std::span<const double> angles,
                    std::optional<float> fill) {
  std::vector<Affine> maps(angles.size());
  std::ranges::transform(angles, maps.begin(),
                         [&](double angle) { return Motion{0, 0, -angle}.map(frame.shape()); });
  Array<float> out(frame.device(), {std::ssize(angles), frame.shape().y, frame.shape().x});
  resample(frame, maps, out, fill);
  return out;
}

}  // namespace

Array<float> halve(const View<const float>& frames) {
  Array<float> out(frames.device(), halved(frames.shape()));
  launch(out.device(), kernels::halve_frames, out.shape(), frames, frames.shape(), out);
  return out;
}

Array<float> gather(const View<const float>& frames, const std::vector<Index>& list) {
  const Device& device = frames.device();
  const Index size = frames.shape().frame_size();
  Array<float> out(device, {std::ssize(list), frames.shape().y, frames.shape().x});
  launch(device, kernels::gather_frames, {1, out.shape().z, size}, frames, to_device(device, list), size,
         out);
  return out;
}

RingSearch::RingSearch(const View<const float>& reference, const View<const float>& mask, Index batch,
                       Point center, double arc, double max_angle)
    : center_(center),
      rings_(rings_of(reference.shape(), arc)),
      step_(arc / rings_.x),
      search_(reference.device(), {batch, rings_.y, rings_.x}, {.max_x = max_angle / step_, .max_y = 0},
              true) {
  std::vector<dialect::Float2> directions(rings_.x);
  for (Index k = 0; k < rings_.x; ++k)
    directions[k] = {static_cast<float>(std::cos(k * step_)), static_cast<float>(std::sin(k * step_))};
  directions_ = to_device(reference.device(), directions);
  Array<float> weights;
  if (mask.size() > 0) {
    weights = sample(mask);
    launch(weights.device(), kernels::weigh_rings, rings_, weights, rings_.y);
  }
  reference_ = search_.prepare(sample(reference), weights);
}

Array<float> RingSearch::sample(const View<const float>& frames) const {
  Array<float> rings(frames.device(), {frames.shape().z, rings_.y, rings_.x});
  launch(rings.device(), kernels::sample_rings, rings.shape(), frames, frames.shape(),
         static_cast<float>(center_.x), static_cast<float>(center_.y), directions_, rings);
  return rings;
}

std::vector<Match> RingSearch::find(const View<const float>& images) const {
  std::vector<Match> matches = search_.find_all(reference_, sample(images));
  for (Match& match : matches) match.motion = {0, 0, match.motion.x * step_};
  return matches;
}

Index RingSearch::memory(Shape images, double arc) {
  const Shape rings = rings_of(images, arc);
  return (rings.z + 2) * rings.frame_size() * Index{sizeof(float)} +
         OverlapSearch::memory(rings, 1, {.max_x = rings.x, .max_y = 0}, true);
}

SpectrumSearch::SpectrumSearch(const View<const float>& reference, Index batch, double max_angle)
    : padded_(spectra_of({batch, reference.shape().y, reference.shape().x})),
      fft_(reference.device(), padded_, 2),
      rings_(amplitudes(reference), {}, batch, {padded_.x / 2.0, padded_.y / 2.0}, pi, max_angle) {}

Array<float> SpectrumSearch::amplitudes(const View<const float>& frames) const {
  const Device& device = frames.device();
  const Array<Complex> spectra(device, padded_);
  Array<float> out(device, {frames.shape().z, padded_.y, padded_.x});
  launch(device, kernels::taper_frames, padded_, frames, frames.shape(), spectra.as<float>());
  fft_.forward(spectra);
  launch(device, kernels::take_amplitudes, out.shape(), spectra.as<dialect::Float2>(),
         static_cast<int>(padded_.x / 2), out);
  return out;
}

Index SpectrumSearch::memory(Shape images) {
  const Shape spectra = spectra_of(images);
  return 5 * spectra.size() * Index{sizeof(float)} + RingSearch::memory(spectra, pi);
}

FullSearch::FullSearch(const View<const float>& reference, const View<const float>& mask, Index batch,
                       Point max_shift, double max_angle)
    : angles_(angles_of(reference.shape(), max_angle)),
      wraps_(max_angle >= pi),
      search_(reference.device(), {batch, reference.shape().y, reference.shape().x},
              whole_shifts(max_shift)) {
  const Shape shape = reference.shape();
  Array<float> masks;
  if (mask.size() > 0) {
    masks = turned(mask, angles_, 0);
  } else if (4 * std::max(shape.y, shape.x) > 5 * std::min(shape.y, shape.x)) {
    // A turned square nearly covers itself. There the nearest pixels may fill the corners, which costs a
    // little of the score and saves two transforms of three.
    const Array<float> whole(reference.device(), shape);
    fill(whole, 1);
    masks = turned(whole, angles_, 0);
  }
  references_ = search_.prepare(turned(reference, angles_, {}), masks);
}

std::vector<Guess> FullSearch::find(const View<const float>& images) const {
  const std::vector<Match> all = search_.find_all(references_, images);
  const Index count = std::ssize(angles_);
  std::vector<Guess> guesses;
  for (Index image = 0; image < images.shape().z; ++image) {
    const auto score = [&](Index k) {
      return wraps_ || (k >= 0 && k < count) ? all[image * count + (k + count) % count].score : -1;
    };
    std::vector<Index> peaks;
    for (Index k = 0; k < count; ++k) {
      if (score(k) >= std::max(score(k - 1), score(k + 1))) peaks.push_back(k);
    }
    std::ranges::sort(peaks, {}, [&](Index k) { return std::pair(-score(k), std::abs(angles_[k])); });
    for (Index rank = 0; rank < std::min(std::ssize(peaks), most_guesses); ++rank) {
      if (score(peaks[rank]) < score(peaks[0]) - guess_margin) break;
      guesses.push_back({image, all[image * count + peaks[rank]]});
      guesses.back().match.motion.angle = angles_[peaks[rank]];
    }
  }
  return guesses;
}

Index FullSearch::memory(Shape images, Point max_shift, double max_angle) {
  return OverlapSearch::memory(images, std::ssize(angles_of(images, max_angle)), whole_shifts(max_shift));
}

}  // namespace tomolith
