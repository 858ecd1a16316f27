#pragma once

#include "tomolith/compute/array.hpp"
#include "tomolith/core/data_type.hpp"
#include "tomolith/core/values.hpp"

namespace tomolith {

/// Samples as a detector gave them, uint16 or float32.
struct RawView {
  RawView(const View<const std::byte>& samples, DataType its_type);

  RawView frames(Index first, Index count) const;

  View<const std::byte> bytes;
  DataType type;
  Shape shape;
};

/// The mean of each pixel's finite samples, as one frame. The highest is left out where it is a spike: far
/// above the next, for the noise along its row. Returns how many were.
Index average_frames(const RawView& frames, const View<float>& mean);

/// Turns projections into line integrals: `-log((raw - dark) / (flat - dark))` for counts and transmission,
/// and the samples themselves otherwise, for which `flats` and `dark` may be empty. `invert` changes their
/// sign. A pixel that gives no finite value is interpolated within its row. Returns how many were.
/// With `times` there are several flats, between which each view has its own: 1.5 is midway from flat 1 to 2.
Index correct_projections(const RawView& raw, Values values, bool invert, const View<const float>& flats,
                          const View<const float>& dark, const View<float>& out,
                          std::span<const double> times = {});

constexpr bool needs_logarithm(Values values) {
  return values == Values::counts || values == Values::transmission;
}

/// `frame = (frame - offset) * gain`, each with its own.
void normalise_frames(const View<float>& frames, const std::vector<double>& offsets,
                      const std::vector<double>& gains);

/// The means of `rows` x `columns` pixels in each frame. Those left over at the ends are dropped.
void bin_pixels(const View<const float>& in, Index rows, Index columns, const View<float>& out);

}  // namespace tomolith
