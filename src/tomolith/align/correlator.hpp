#pragma once

#include <cstdint>
#include <memory>

#include "tomolith/compute/array.hpp"

namespace tomolith {

struct CorrelatorOptions {
  /// Pearson's coefficient, which is 0 if either frame is constant. Otherwise the mean of the products.
  bool normalize = true;
  Index memory = Index{256} << 20;  ///< For the workspace of a matrix product, in bytes.
};

/// Holds references on their device, and scores batches of frames against them. A volume is one frame of
/// `z * y` rows. `T` is float or double. Many threads may use it, and its work is queued.
template <class T>
class Correlator {
 public:
  static constexpr Index most_matches = 1024;

  /// Only the pixels count where `mask`, one frame if it is given, is not 0. The references must be finite
  /// there. An image that is not scores NaN.
  explicit Correlator(const View<const T>& references, const CorrelatorOptions& options = {},
                      const View<const float>& mask = {});

  const Device& device() const;
  /// Of the references.
  Shape shape() const;
  const CorrelatorOptions& options() const;

  /// Fills `scores` as (image, reference).
  void score(const View<const T>& images, const View<T>& scores) const;
  /// The `count` references that score highest, as (image, rank). Of equal ones, the earlier comes first.
  void best(const View<const T>& images, Index count, const View<std::int32_t>& indices,
            const View<T>& scores) const;

  /// The bytes that one of these holds and needs for `images` frames, beside its arguments.
  static Index memory(Shape references, Index images, const CorrelatorOptions& options);

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace tomolith
