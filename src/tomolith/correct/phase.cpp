#include "tomolith/correct/phase.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/correct/phase.kernel.hpp"

namespace tomolith {
namespace {

/// Mirrored once, a frame repeats, so more padding would add nothing. FFTW is slow down the columns of a
/// frame whose width has a large power of two.
Index padded_side(Index side, Index reach) {
  if (side == 1) return 1;
  const Index least = side + std::min(2 * reach, side);
  return std::min({3 * Fft::fast_size(divide_up(least, 3)), 5 * Fft::fast_size(divide_up(least, 5)),
                   7 * Fft::fast_size(divide_up(least, 7))});
}

Shape padded_shape(Shape shape, const Paganin& paganin) {
  return {divide_up(shape.z, 2), padded_side(shape.y, paganin.reach().y),
          padded_side(shape.x, paganin.reach().x)};
}

}  // namespace

Paganin::Paganin(double delta_beta, double energy, double distance, double pixel_width, double pixel_height) {
  const double length = std::sqrt(delta_beta * wavelength_of(energy) * distance / (4 * std::numbers::pi));
  column_length = std::min(length / pixel_width, 1e9);
  row_length = std::min(length / pixel_height, 1e9);
}

Shape Paganin::reach() const {
  const auto pixels = [](double length) { return std::llround(10 * length) + 8; };
  return {0, pixels(row_length), pixels(column_length)};
}

PhaseFilter::PhaseFilter(const Device& device, Shape shape, const Paganin& paganin)
    : paganin_(paganin), padded_(device, padded_shape(shape, paganin)), fft_(device, padded_.shape(), 2) {}

void PhaseFilter::run(const View<float>& frames) const {
  const Device& device = padded_.device();
  const Shape padded = padded_.shape();
  const auto step = [](double length, Index side) {
    return static_cast<float>(2 * std::numbers::pi * length / static_cast<double>(side));
  };
  for (Index first = 0; first < frames.shape().z; first += 2 * padded.z) {
    const View<float> part = frames.frames(first, std::min(2 * padded.z, frames.shape().z - first));
    launch(device, kernels::pad_contrast, padded, padded_.as<dialect::Float2>(), padded, part, part.shape());
    fft_.forward(padded_);
    launch(device, kernels::damp_fringes, padded, padded_.as<float>(), static_cast<int>(padded.x),
           static_cast<int>(padded.y), step(paganin_.column_length, padded.x),
           step(paganin_.row_length, padded.y), 1 / static_cast<float>(padded.frame_size()));
    fft_.inverse(padded_);
    launch(device, kernels::crop_contrast, part.shape(), part, padded_.as<float>(), padded);
  }
}

// A GPU's transform may take as much again.
Index PhaseFilter::memory(Shape shape, const Paganin& paganin) {
  return 2 * padded_shape(shape, paganin).size() * Index{sizeof(Complex)};
}

}  // namespace tomolith
