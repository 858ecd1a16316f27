#include "tomolith/tomo/entries.hpp"

#include <fmt/format.h>

#include "tomolith/compute/host_memory.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/core/monitor.hpp"
#include "tomolith/tomo/footprint.hpp"
#include "tomolith/tomo/row_map.hpp"

namespace tomolith {

Entries projector_entries(const Geometry& geometry) {
  require_level(geometry);
  const GatherPlan plan = plan_adjoint(geometry);
  const std::vector<RowWeight> heights = row_weights(geometry, RowModel::projection);
  const Shape volume = geometry.volume().shape;
  const Shape data = geometry.projection_shape();
  const double most = 1.0 * data.z * volume.frame_size() * plan.gather.taps * heights.size();
  if (const double bytes = most * (2 * sizeof(Index) + sizeof(float)); bytes > free_host_memory()) {
    throw MemoryError(fmt::format(
        "the matrix has up to {:.3g} entries, more than the {} free can hold; use the projector as it is",
        most, format_bytes(free_host_memory())));
  }

  Entries entries;
  entries.rows.reserve(most), entries.columns.reserve(most), entries.values.reserve(most);
  for (Index view = 0; view < data.z; ++view) {
    Interruptible::monitor().check();
    for (Index pixel = 0; pixel < volume.frame_size(); ++pixel) {
      const dialect::Span span = dialect::span_at(plan.footprints[view], pixel / volume.x, pixel % volume.x);
      const int first = static_cast<int>(dialect::first_tap(span.fraction, span.reach));
      for (int tap = first; tap < first + plan.gather.taps; ++tap) {
        const float weight = span.height * dialect::trapezoid(span.fraction - tap, span.reach, span.slope);
        const Index column = span.base + tap;
        if (weight == 0 || column < 0 || column >= data.x) continue;
        for (const RowWeight& height : heights) {
          entries.rows.push_back((view * data.y + height.row) * data.x + column);
          entries.columns.push_back(height.slice * volume.frame_size() + pixel);
          entries.values.push_back(weight * height.weight);
        }
      }
    }
  }
  return entries;
}

}  // namespace tomolith
