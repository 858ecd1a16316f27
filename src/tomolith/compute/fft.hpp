#pragma once

#include <complex>
#include <memory>

#include "tomolith/compute/array.hpp"

namespace tomolith {

class FftPlan;

using Complex = std::complex<float>;

/// In-place transforms over the last `rank` axes (1 to 3) of arrays of one shape; the other axes are a batch.
/// Neither direction is normalised. The same input gives the same bytes on every run.
class Fft {
 public:
  Fft(Device device, Shape shape, int rank);

  /// With `exp(-2 pi i j k / n)`.
  void forward(const View<Complex>& data) const { run(data, false); }
  void inverse(const View<Complex>& data) const { run(data, true); }

  /// The first size from `least` on that every back end transforms quickly.
  static Index fast_size(Index least);

 private:
  void run(const View<Complex>& data, bool inverse) const;

  Device device_;
  Shape shape_;
  std::shared_ptr<FftPlan> plan_;
};

}  // namespace tomolith
