#include "tomolith/correct/dose.hpp"

#include "tomolith/correct/dose.kernel.hpp"

namespace tomolith {
namespace {

constexpr Index margin = 64;

}  // namespace

DoseFilter::DoseFilter(const Device& device, Shape shape, double pixel_size)
    : padded_(device, {1, Fft::fast_size(shape.y + margin), Fft::fast_size(shape.x + margin)}),
      fft_(device, padded_.shape(), 2),
      angstroms_(static_cast<float>(pixel_size * 1e7)) {}

void DoseFilter::run(const View<float>& frame, double dose) const {
  const Device& device = frame.device();
  const Shape padded = padded_.shape();
  const View<float> pairs = padded_.as<float>();
  launch(device, kernels::pad_micrograph, padded, pairs, padded, frame, frame.shape());
  fft_.forward(padded_);
  launch(device, kernels::fade_by_dose, padded, pairs, padded, angstroms_, static_cast<float>(dose));
  fft_.inverse(padded_);
  launch(device, kernels::crop_micrograph, frame.shape(), frame, pairs, padded.x);
}

}  // namespace tomolith
