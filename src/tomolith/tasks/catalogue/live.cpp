#include "tomolith/tasks/catalogue/live.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/compute/elementwise.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/linalg/vector.hpp"
#include "tomolith/tasks/scan_geometry.hpp"

namespace tomolith::catalogue {
namespace {

/// Slices that are reconstructed together, and the detector rows that they take.
struct Band {
  Geometry geometry;
  std::vector<Index> rows;
};

/// Level rows are slices, and share one plan. In other beams each slice takes several rows.
std::vector<Band> bands_of(const Metadata& scan, Shape shape, const std::vector<Index>& chosen) {
  if (is_plain_beam(scan)) {
    const Geometry rays = rays_of(scan, {shape.z, std::ssize(chosen), shape.x});
    return {{rays.with_volume(rays.default_volume()), chosen}};
  }
  const Geometry whole = geometry_of(scan, shape);
  const Shape volume = whole.volume().shape;
  std::vector<Band> bands;
  for (const Index slice : chosen) {
    const Grid part =
        whole.volume().part(Range{slice, slice + 1}.within(volume.z, "slices"), {0, volume.y}, {0, volume.x});
    const Range rows = Fbp::rows_needed(whole, part);
    if (rows.size() == 0) throw InputError(fmt::format("no ray meets slice {}", slice));
    bands.push_back({whole.crop(rows, {}).with_volume(part), rows.indices()});
  }
  return bands;
}

}  // namespace

void Live::declare(Options& options) {
  options.add("rows", rows, codec::ranges(), "The detector rows to reconstruct (default: the middle one)");
  options.add("every", every, count_codec(),
              "The projections from one result to the next (default: a twentieth of them)");
  options.add("pixel-size", pixel_size, codec::length(), "Of the detector, which a cone beam needs");
  orbit.declare(options);
  FilterOptions::declare(options);
}

Stage Live::prepare(Inputs in) const {
  const Shape frame = real_shape(in, true);
  std::vector<Index> chosen;
  for (const Range& range : rows) {
    std::ranges::copy(range.within(frame.y, "rows").indices(), std::back_inserter(chosen));
    if (std::ssize(chosen) > frame.y)
      throw InputError(fmt::format("rows lists more than the {} that there are", frame.y));
  }
  if (chosen.empty()) chosen = {frame.y / 2};
  ScannerOptions views = orbit;
  if (views.angles.empty() && views.geometry.empty())
    views.views = views.views.value_or(std::min(in[0].count, Geometry::most_views));
  const StackInfo scan = views.describe(frame.y, frame.x, pixel_size);
  const Index count = scan.shape.z;
  if (count != in[0].count)
    throw InputError(fmt::format("there are {} angles, but {} projections", count, in[0].count));
  require_shape("a projection", frame, {1, scan.shape.y, scan.shape.x});
  const std::vector<Band> bands = bands_of(scan.metadata, scan.shape, chosen);
  const Shape shape{std::ssize(chosen), bands[0].geometry.volume().shape.y,
                    bands[0].geometry.volume().shape.x};
  const Index step = every.value_or(divide_up(count, 20));
  const FbpOptions options{static_cast<const FilterOptions&>(*this)};

  const auto task = [=](Ports& ports, Index) {
    std::vector<Array<float>> kept;
    std::vector<Fbp> plans;
    for (const Band& band : bands) {
      fill(kept.emplace_back(ports.device(), band.geometry.projection_shape()), 0);
      plans.emplace_back(ports.device(), band.geometry, options);
    }
    for (Index seen = 1; const Slab* slab = ports.pull(); ++seen) {
      for (std::size_t b = 0; b < bands.size(); ++b) {
        for (Index k = 0; const Index row : bands[b].rows)
          copy_box(slab->floats(), {0, row, 0}, kept[b], {seen - 1, k++, 0}, {1, 1, frame.x});
      }
      if (seen % step != 0 && seen < count) continue;
      Slab slices(ports.device(), shape);
      const Index each = shape.z / std::ssize(bands);
      for (Index b = 0; b < std::ssize(bands); ++b)
        plans[b].run(kept[b], slices.floats().frames(b * each, each));
      combine<float>(slices.floats(), static_cast<double>(count) / static_cast<double>(seen), slices.floats(),
                     0, slices.floats());
      ports.push(std::move(slices));
    }
  };
  const auto memory = [=](const Device& device, Index) {
    Index bytes = 0;
    for (const Band& band : bands)
      bytes += Fbp::memory(device, band.geometry, options) +
               band.geometry.projection_shape().size() * Index{sizeof(float)};
    return bytes;
  };
  return {.out = {shape, divide_up(count, step)}, .task = task, .is_urgent = true, .memory = memory};
}

}  // namespace tomolith::catalogue
