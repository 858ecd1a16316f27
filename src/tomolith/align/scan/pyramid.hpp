#pragma once

#include "tomolith/align/alignment.hpp"
#include "tomolith/core/monitor.hpp"
#include "tomolith/core/range.hpp"

namespace tomolith::scan {

/// Views of fewer rows become one row, and are not moved along the axis.
inline constexpr Index fewest_rows = 8;

/// The raw views at one scale.
struct Level {
  Array<float> frames;
  Point bin{1, 1};

  Index longer_side() const { return std::max(frames.shape().y, frames.shape().x); }
  Window raw_window() const { return Window::binned({}, bin); }
  /// The aligned views at this scale.
  Window window(const Alignment& alignment) const;
  Shape shape(const Alignment& alignment) const;

  /// Fills `out` with a window on the aligned `views`.
  void resample(const Alignment& alignment, Range views, Window aligned, const View<float>& out) const;
  /// The same with 1 where those have data within `margin`, and else 0.
  void cover(const Alignment& alignment, Range views, Window aligned, double margin,
             const View<float>& out) const;
};

/// From the coarsest level, of about 16 pixels, to the views themselves. A side is halved only while 8 pixels
/// remain.
std::vector<Level> make_pyramid(const View<const float>& views);

/// The finest level with at most `side` pixels a side, or else the coarsest.
const Level& level_within(const std::vector<Level>& levels, Index side);

/// Calls `body` for runs of frames that stay in a CPU's caches, or that fill a GPU.
void in_runs(const Device& device, Shape frames, const std::function<void(Range)>& body);
Index run_length(const Device& device, Shape frames);

/// Takes away all that is smoother than about four pixels.
void keep_details(const View<float>& frames);

}  // namespace tomolith::scan
