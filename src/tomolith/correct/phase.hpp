#pragma once

#include "tomolith/compute/fft.hpp"

namespace tomolith {

/// Millimetres, for photons of `energy` keV.
constexpr double wavelength_of(double energy) { return 1.23984198e-6 / energy; }

/// The filter of Paganin and others (2002) for an object of one material: it divides the transmission's
/// spectrum by `1 + (length * k)^2`, at `k` radians a pixel.
struct Paganin {
  /// `distance` is that of a parallel beam, and a pixel's sides are those at the object, all in millimetres.
  /// At magnification M, that is the distance from object to detector and the detector's pixel, each over M.
  Paganin(double delta_beta, double energy, double distance, double pixel_width, double pixel_height);

  /// The rows and columns round a pixel beyond which the filter weighs under 1 in 20,000.
  Shape reach() const;

  double column_length;
  double row_length;
};

/// Turns finite line integrals with phase contrast into those of the attenuation alone.
class PhaseFilter {
 public:
  /// For frames of `shape`, which are mirrored at their edges. It takes `shape.z` at once.
  PhaseFilter(const Device& device, Shape shape, const Paganin& paganin);

  /// In place, on any count of frames.
  void run(const View<float>& frames) const;

  static Index memory(Shape shape, const Paganin& paganin);

 private:
  Paganin paganin_;
  Array<Complex> padded_;
  Fft fft_;
};

}  // namespace tomolith
