#pragma once

// Padding for objects wider than the field.

#include <optional>

#include "tomolith/compute/array.hpp"
#include "tomolith/core/options.hpp"

namespace tomolith {

/// The share of its width over which a view fades out beyond each edge, unless another is given.
inline constexpr double usual_padding = 0.5;

void declare_padding(Options& options, std::optional<double>& padding);

struct PaddingOption {
  std::optional<double> padding;

  void declare(Options& options) { declare_padding(options, padding); }
  /// The columns that each side of a view gains.
  Index margin(Index columns) const;
};

/// Writes each row with its margins, as filtered back-projection continues it.
void pad_views(const View<const float>& views, const View<float>& padded, const PaddingOption& option);

}  // namespace tomolith
