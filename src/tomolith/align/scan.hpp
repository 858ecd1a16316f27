#pragma once

#include "tomolith/align/alignment.hpp"
#include "tomolith/core/monitor.hpp"
#include "tomolith/core/options.hpp"
#include "tomolith/tomo/geometry.hpp"

namespace tomolith {

enum class AlignMode { rigid, nonrigid };

Codec<AlignMode> align_codec();

struct AlignOptions {
  AlignMode mode = AlignMode::rigid;
  bool rotation = false;
  bool fixed_axis = false;
  std::optional<Index> mesh_spacing;

  /// All but the mode, which commands name in their own ways.
  void declare(Options& options);
};

/// What is known of a scan before it is aligned. Lengths are in its pixels.
struct AlignHints {
  double axis_angle = 0;         ///< It is refined within a few degrees.
  std::optional<double> center;  ///< In the aligned views. Without it, it is searched for.
  bool keeps_center = false;     ///< An error in it then goes into the shifts.
  /// For a tilt series: the sample is a slab this thick and wider than the field, about level at angle 0.
  std::optional<double> thickness;
  /// The views, where they are no level parallel beam. Their volume is not used.
  std::optional<Geometry> rays;
};

/// Aligns the line integrals of a scan by matching each view to a reconstruction's projection,
/// coarse to fine. A move of the whole object cannot be seen, so the shifts hold none.
Alignment align_views(const View<const float>& views, std::span<const double> angles,
                      const AlignHints& hints = {}, const AlignOptions& options = {},
                      Monitor& monitor = Monitor::silent());

/// An upper bound on the device memory that this takes, besides the views.
Index alignment_memory(const Device& device, Shape views, const AlignHints& hints);

}  // namespace tomolith
