#pragma once

#include "tomolith/compute/fft.hpp"

namespace tomolith {

/// Fades the detail of an electron micrograph that the beam has destroyed, by the critical exposure at 300 kV
/// of Grant and Grigorieff (2015). The mean stays.
class DoseFilter {
 public:
  /// For frames of `shape`, whose pixels are `pixel_size` millimetres.
  DoseFilter(const Device& device, Shape shape, double pixel_size);

  /// `dose` is the electrons per square Angstrom up to the end of this one frame.
  void run(const View<float>& frame, double dose) const;

 private:
  Array<Complex> padded_;
  Fft fft_;
  float angstroms_;
};

}  // namespace tomolith
