#pragma once

// SUSAN corners (Smith and Brady, 1997). A pixel's area is the soft count of the pixels round it that are
// like it, and its response is how far that falls short of a limit:
//
//   n(p) = sum over |d| < radius of exp(-((I(p + d) - I(p)) / threshold)^6)
//   R(p) = max(geometric_threshold - n(p), 0)
//
// A corner responds more than its eight neighbours. The sum is in fixed point, so every device gives the same
// bits, and so does a mirrored or transposed image.

#include <optional>
#include <span>
#include <vector>

#include "tomolith/compute/array.hpp"

namespace tomolith {

struct SusanOptions {
  Index radius = 3;
  double threshold = 32;
  double geometric_threshold = 10;
  Index edge = 3;

  void declare(Options& options);
};

/// The choices apply to each frame in the order: cells, distance, cap.
struct CornerOptions : SusanOptions {
  std::optional<Index> cell;
  double min_distance = 0;
  std::optional<Index> max_corners;
  double max_fraction = 0.05;

  void declare(Options& options);
};

struct Corner {
  int x = 0;  ///< The column.
  int y = 0;
  float score = 0;

  bool operator==(const Corner&) const = default;
};

struct Corners {
  /// Frame after frame, each with its strongest first. Equal scores go by row, and then by column.
  Array<Corner> list;
  std::vector<Index> starts;  ///< Of each frame in `list`, and then its end.

  /// A list for each frame.
  std::vector<std::vector<Corner>> to_host() const;
  static Corners from_host(const Device& device, std::span<const std::vector<Corner>> frames);
};

/// The corners of each frame, on the device of `images`. A frame has at most 65,536 pixels a side.
Corners susan(const View<const float>& images, const CornerOptions& options = {});

/// `R` of each frame. It is 0 within `edge` of a side, and where the disc holds NaN or infinity.
void susan_response(const View<const float>& images, const View<float>& response,
                    const SusanOptions& options = {});

/// Throws what `susan` would for these options and this shape, so that reading need not come first.
void require_searchable(Shape images, const CornerOptions& options);

/// The most bytes that `susan` allocates, its result included.
Index susan_memory(Shape images);

}  // namespace tomolith
