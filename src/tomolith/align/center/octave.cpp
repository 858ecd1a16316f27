#include "tomolith/align/center/octave.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

namespace tomolith::align {
namespace {

constexpr double finest_blur = 1.5;
/// As a share of the detector's width.
constexpr double coarsest_blur = 0.125;

// These are in units of the blur.
constexpr double grain_length = 2.5;
constexpr double taper_begin = 1;
constexpr double taper_end = 3;
constexpr double background_length = 0.25;

}  // namespace

Transform::Transform(const Device& device, Index columns)
    : device_(device),
      columns_(columns),
      shape_{1, 1, Fft::fast_size(2 * columns)},
      fft_(device, shape_, 1) {}

Spectrum Transform::forward(std::span<const float> profile) const {
  Spectrum spectrum(size());
  std::ranges::copy(profile, spectrum.begin());
  fft_.forward({device_, spectrum.data(), shape_});
  return spectrum;
}

Profile Transform::inverse(Spectrum spectrum, Index count) const {
  fft_.inverse({device_, spectrum.data(), shape_});
  Profile profile(count);
  const float scale = 1.0F / size();
  for (Index i = 0; i < count; ++i) profile[i] = scale * spectrum[i].real();
  return profile;
}

Profile Transform::convolve(std::span<const float> a, std::span<const float> b) const {
  Spectrum product = forward(a);
  std::ranges::transform(product, forward(b), product.begin(), std::multiplies());
  return inverse(std::move(product), 2 * columns_ - 1);
}

Octave::Octave(const Transform& transform, double blur)
    : transform_(&transform), blur_(blur), response_(transform.size()) {
  const Index size = transform.size();
  for (Index i = 0; i < size; ++i) {
    const double frequency = 2 * std::numbers::pi * blur * std::min(i, size - i) / size;
    response_[i] = frequency * frequency * std::exp(-frequency * frequency / 2);
  }
}

std::vector<Octave> Octave::all(const Transform& transform) {
  std::vector<Octave> octaves;
  for (int i = 0; std::ldexp(finest_blur, i) <= coarsest_blur * transform.columns(); ++i) {
    octaves.emplace_back(transform, std::ldexp(finest_blur, i));
  }
  return octaves;
}

double Octave::grain() const { return grain_length * blur_; }

double Octave::weight(double column) const {
  const double depth = std::min(column, transform_->columns() - 1 - column) / blur_;
  const double rise = std::clamp((depth - taper_begin) / (taper_end - taper_begin), 0.0, 1.0);
  return rise * rise;
}

Profile Octave::weights() const {
  Profile profile(transform_->columns());
  for (Index column = 0; column < std::ssize(profile); ++column) profile[column] = weight(column);
  return profile;
}

/// Subtracts the line through both ends. Padding with zeros then continues an object's surroundings exactly.
void Octave::remove_background(Profile& profile) const {
  const auto length = static_cast<Index>(std::ceil(background_length * blur_));
  const double left = std::accumulate(profile.begin(), profile.begin() + length, 0.0) / length;
  const double right = std::accumulate(profile.end() - length, profile.end(), 0.0) / length;
  const double slope = (right - left) / (std::ssize(profile) - length);
  for (Index i = 0; i < std::ssize(profile); ++i) profile[i] -= left + slope * (i - 0.5 * (length - 1));
}

Profiles Octave::details(Profiles profiles) const {
  transform_->device().parallel_for(std::ssize(profiles), [&](Index i) {
    remove_background(profiles[i]);
    Spectrum spectrum = transform_->forward(profiles[i]);
    std::ranges::transform(spectrum, response_, spectrum.begin(), std::multiplies());
    profiles[i] = transform_->inverse(std::move(spectrum), transform_->columns());
  });
  return profiles;
}

}  // namespace tomolith::align
