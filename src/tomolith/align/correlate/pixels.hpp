#pragma once

#include <optional>

#include "tomolith/align/correlate/moments.kernel.hpp"

namespace tomolith {

template <class T>
using Moments =
    std::conditional_t<std::is_same_v<T, float>, dialect::with_float::Moments, dialect::with_double::Moments>;

/// The pixels of a frame that count, and the statistics of frames over them.
template <class T>
class Pixels {
 public:
  /// Those where `mask` is not 0, or all if it is empty.
  Pixels(const Device& device, Shape frame, const View<const float>& mask = {});

  Index count() const { return count_; }
  /// 0 where a pixel counts and NaN elsewhere. Empty if all do.
  View<const T> usage() const { return usage_; }

  /// `reference`, if given, has a mean of 0 and is NaN like `usage`.
  Array<Moments<T>> measure(const View<const T>& frames, const View<const T>& reference = {}) const;
  /// The bytes that `measure` needs.
  static Index memory(Shape frames);

  /// To a mean of 0 and a deviation of 1, at the start of each frame of `out`. Pixels that do not count
  /// become `outside`, if that is set.
  void standardize(const View<const T>& frames, const View<const Moments<T>>& moments, const View<T>& out,
                   std::optional<T> outside = {}) const;
  Array<T> standardized(const View<const T>& frames) const;

 private:
  using Probes =
      std::conditional_t<std::is_same_v<T, float>, dialect::with_float::Probes, dialect::with_double::Probes>;

  Device device_;
  Index size_;
  Index count_;
  Probes probes_{};
  Array<T> usage_;
};

/// Throws unless `frames` and `reference` agree in their rows and columns. `what` names the former.
void require_same_size(const char* what, Shape frames, Shape reference);

/// Throws, with the place, if `moments` show a reference that is not finite where it counts.
template <class T>
void require_finite(const View<const T>& references, const Pixels<T>& pixels,
                    const View<const Moments<T>>& moments);

}  // namespace tomolith
