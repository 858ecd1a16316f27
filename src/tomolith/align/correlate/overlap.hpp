#pragma once

#include "tomolith/align/correlate/overlap.kernel.hpp"
#include "tomolith/align/correlate/pixels.hpp"
#include "tomolith/align/shift.hpp"
#include "tomolith/compute/fft.hpp"

namespace tomolith {

/// The work of `ShiftSearch`, for callers that reuse references or try several on each image.
class OverlapSearch {
 public:
  /// References as the search needs them.
  struct References {
    Array<Complex> spectra;
    Array<Complex> mask_spectra;  ///< Empty without masks.
    Array<float> sums;
  };

  /// If it `wraps`, rows are periodic, and shifts along them have no hard limit.
  OverlapSearch(const Device& device, Shape images, const ShiftOptions& options, bool wraps = false);

  /// The images that are in work at one time.
  Index batch() const { return 2 * padded_.z * workers_; }

  /// `masks` is empty, or has a frame for each reference.
  References prepare(const View<const float>& references, const View<const float>& masks = {}) const;
  /// Every image against every reference, as (image, reference).
  std::vector<Match> find_all(const References& references, const View<const float>& images) const;
  /// Every image against its own reference. `mask` is empty or one frame.
  std::vector<Match> find_each(const View<const float>& references, const View<const float>& images,
                               const View<const float>& mask) const;

  /// Takes over the `refined` matches where both can be trusted.
  void adopt(std::span<const Match> refined, std::span<Match> matches) const;

  /// The most bytes that prepared references and a search of `images` need.
  static Index memory(Shape images, Index references, const ShiftOptions& options, bool wraps = false);

 private:
  struct Images;

  Array<Complex> transform(const View<const float>& frames, int parts) const;
  Array<Complex> transform_singly(const View<const float>& frames) const;
  Array<float> box_sums(const View<const float>& frames, const View<const float>& weights, int side) const;
  Images load(const View<const float>& images, bool has_masks) const;
  void take(const View<Complex>& product, Index count, Index step, const View<float>& out) const;
  void cross(const View<const Complex>& pairs, const View<const Complex>& one,
             const View<Complex>& out) const;
  void find_peaks(const Images& images, const View<const Complex>& mask_spectrum,
                  const View<const float>& reference_sums, const View<dialect::Peak>& peaks,
                  Index peak_step) const;
  std::vector<Match> in_chunks(
      const View<const float>& images, Index peaks_each,
      const std::function<void(Index, Index, const View<dialect::Peak>&)>& search) const;
  Match interpret(const dialect::Peak& peak) const;

  Device device_;
  Shape frame_;
  Point limits_;
  dialect::Window window_;
  Index workers_;
  Shape padded_;  ///< Of the pairs that one worker takes at a time.
  Pixels<float> pixels_;
  Fft fft_;
};

std::vector<Motion> motions_of(std::span<const Match> matches);

/// The last step of refinement, in pixels. What it leaves is several times smaller.
inline constexpr double last_step = 0.02;

/// The largest shifts that `options` allow in frames of this size.
Point shift_limits(Shape frame, const ShiftOptions& options);

/// Brings a shift within `limits`. One that lay well beyond them is not to be trusted.
void limit_shift(Match& match, Point limits);

/// Whether two frames of noise would reach this score over `count` independent pixels.
bool is_chance(double score, double count);

}  // namespace tomolith
