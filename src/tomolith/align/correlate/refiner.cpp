#include "tomolith/align/correlate/refiner.hpp"

#include <algorithm>
#include <cmath>

#include "tomolith/align/blur.hpp"
#include "tomolith/align/correlate/turns.hpp"
#include "tomolith/align/correlate/turns.kernel.hpp"

namespace tomolith {
namespace {

constexpr double widest_blur = 2.5;

/// Noise in both frames multiplies, and then limits the precision more than either alone. This is the blur
/// that leaves the reference's noise a twentieth of its slopes' power, or 0 if there is less already.
///
/// The mean squared difference of pixels k apart is `2 noise + k^2 slopes`, and a blur of s leaves the slopes
/// of noise a power of `noise / (8 pi s^4)`.
double blur_for(const View<const float>& frame, const View<const float>& mask, Index count) {
  const Shape shape = frame.shape();
  if (shape.y < 16 || shape.x < 16) return 0;
  const auto differences = [&](Index apart) {
    return launch(frame.device(), kernels::sum_differences, {1, shape.y - 2, shape.x - 2}, frame, mask,
                  mask.size() > 0, shape.x, apart) /
           (2.0 * count);
  };
  const double near = differences(1);
  const double slopes = (differences(2) - near) / 3;
  const double noise = (near - slopes) / 2;
  // Of a standardised frame, so little is left that the rest is its own finest detail.
  if (noise > 0.8) return 0;
  if (noise / 2 <= slopes / 20) return 0;
  return slopes > 0 ? std::min(std::pow(0.8 * noise / slopes, 0.25), widest_blur) : widest_blur;
}

}  // namespace

Refiner::Refiner(const View<const float>& reference, const View<const float>& mask)
    : frame_(reference.device(), reference.shape()) {
  const Device& device = reference.device();
  const Shape shape = reference.shape();
  const Pixels<float> pixels(device, shape, mask);
  count_ = pixels.count();
  const Array<Moments<float>> moments = pixels.measure(reference);
  require_finite<float>(reference, pixels, moments);
  pixels.standardize(reference, moments, frame_, 0);
  if (mask.size() > 0) {
    std::vector<float> weights = to_host(mask);
    for (float& weight : weights) weight = weight != 0 ? 1 : 0;
    mask_ = to_device(device, weights, shape);
    const Array<float> sums(device, shape);
    const Array<float> shares(device, shape);
    blur(frame_, 1, sums);
    blur(mask_, 1, shares);
    launch(device, kernels::fill_outside, shape, frame_, mask_, sums, shares);
  }
  blur_ = blur_for(frame_, mask_, count_);
  if (blur_ == 0) return;
  blurred_ = Array<float>(device, shape);
  blur(frame_, blur_, blurred_);
}

Refiner Refiner::halved() const {
  Refiner half;
  half.frame_ = halve(frame_);
  if (mask_.size() > 0) half.mask_ = halve(mask_);
  return half;
}

std::vector<Match> Refiner::refine(const View<const float>& images, std::span<const Motion> starts,
                                   const RefineOptions& options) const {
  if (blur_ == 0) return refine_motions(frame_, images, starts, options, mask_);
  const Array<float> smooth(images.device(), images.shape());
  blur(images, blur_, smooth);
  return judge(images, motions_of(refine_motions(blurred_, smooth, starts, options, mask_)));
}

std::vector<Match> Refiner::judge(const View<const float>& images, std::span<const Motion> motions) const {
  std::vector<Match> matches = refine_motions(frame_, images, motions, {.most_steps = 1}, mask_);
  for (std::size_t k = 0; k < matches.size(); ++k) matches[k].motion = motions[k];
  return matches;
}

}  // namespace tomolith
