#include "tomolith/tasks/recon_views.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/core/error.hpp"
#include "tomolith/tasks/align.hpp"
#include "tomolith/tasks/alignment_file.hpp"
#include "tomolith/tasks/scan_geometry.hpp"

namespace tomolith {
namespace {

constexpr double degree = std::numbers::pi / 180;

/// On all rows, so that runs over different ones get the same.
Alignment found_alignment(const Sinograms& raw, const ReconOptions& options, Monitor& monitor) {
  ScanAlignOptions search{options.aligning, options.selection, options.center, options.slab.thickness,
                          options.resources};
  search.method.mode = *options.align;
  search.selection.rows.reset();
  // Columns are those of the aligned views.
  if (raw.scan().metadata.axis_angle.value_or(0) != 0) search.selection.columns.reset();
  return align_scan(raw, search, Device::open(options.resources.each_device().front()), monitor);
}

void require_made_for(const Sinograms& raw, const Alignment& alignment) {
  if (alignment.raw_shape() != raw.shape()) {
    throw InputError(fmt::format("the alignment is for a scan of {}, but this one is {}",
                                 to_string(alignment.raw_shape()), to_string(raw.shape())));
  }
  for (std::size_t view = 0; view < alignment.angles.size(); ++view) {
    if (std::abs(alignment.angles[view] - raw.angles()[view]) > 0.5 * degree) {
      throw InputError(fmt::format("the alignment has view {} at {:.6g} degrees, but the scan at {:.6g}",
                                   view, alignment.angles[view] / degree, raw.angles()[view] / degree));
    }
  }
}

/// The runs of `views`, which are in order.
void exclude(const std::vector<Index>& views, std::vector<Range>& ranges) {
  for (const Index view : views) {
    if (ranges.empty() || ranges.back().end != view || ranges.back().step != 1)
      ranges.push_back({view, view});
    ++ranges.back().end;
  }
}

void settle_axis(const Sinograms& raw, const Alignment& alignment, ReconOptions& options, Monitor& monitor) {
  // An alignment holds the roll as its axis angle.
  const bool is_aligned = options.align || !options.alignment.empty() || options.known_alignment;
  const bool keeps_roll = is_aligned && raw.scan().metadata.poses.empty();
  const Sinograms views =
      raw.with_setup(keeps_roll ? Setup{.detector_roll = options.setup.detector_roll.value_or(0)} : Setup{});
  const Center center = settle_center(views.aligned_by(alignment), options.selection, options.center,
                                      Device::cpu(options.resources.threads), monitor);
  options.center = {center.column};
  if (center.roll) options.setup.detector_roll = center.roll;
  check_direction(center, options.reverse != options.flip_columns, monitor);
}

}  // namespace

void settle_alignment(const Sinograms& raw, ReconOptions& options, Monitor& monitor) {
  const bool is_searched = options.align && !options.known_alignment;
  if (options.align && !options.alignment.empty())
    throw InputError("--align finds an alignment and --alignment reads one; give one of them");
  if (!options.align &&
      (options.aligning.rotation || options.aligning.fixed_axis || options.aligning.mesh_spacing))
    throw InputError("--view-rotation, --fixed-axis and --mesh-spacing apply only with --align");

  Alignment alignment = stored_alignment(raw);
  if (options.known_alignment) {
    alignment = *options.known_alignment;
  } else if (options.align) {
    alignment = found_alignment(raw, options, monitor);
    monitor.note(fmt::format("aligned with quality {:.2f}", alignment.quality));
  } else if (!options.alignment.empty()) {
    alignment = read_alignment(options.alignment, raw.shape());
  } else if (raw.scan().metadata.values == Values::tem) {
    monitor.note("the views taken as aligned, since there is no --align or --alignment");
  }
  alignment.require_valid();
  require_made_for(raw, alignment);
  if (alignment.axis_angle != 0)
    monitor.note(fmt::format("the axis at {:.2f} degrees", alignment.axis_angle / degree));

  std::vector<Index> unused = Range{0, raw.shape().z}.indices();
  std::erase_if(unused, [&](Index view) {
    return alignment.views[view].used && !std::ranges::binary_search(raw.dark_views(), view);
  });
  if (!is_searched && !options.known_alignment) warn_left_out(unused, "dark or not aligned", monitor);
  exclude(unused, options.selection.exclude_views);

  if (!options.center.column && alignment.knows_center && (is_searched || !options.center.search)) {
    monitor.note(fmt::format("center {:.2f} from the alignment", alignment.center));
    options.center = {alignment.center};
  }
  if (!options.center.column || !options.known_alignment) settle_axis(raw, alignment, options, monitor);
  SlabOptions& slab = options.slab;
  if (!slab.angle_offset && alignment.angle_offset != 0) slab.angle_offset = alignment.angle_offset;
  // Either of these mirrors y.
  if (!slab.x_tilt && alignment.x_tilt != 0 && slab.thickness)
    slab.x_tilt = options.reverse != options.flip_columns ? -alignment.x_tilt : alignment.x_tilt;
  if (slab.angle_offset || slab.x_tilt) {
    monitor.note(fmt::format("levelled by an angle offset of {:.2f} and an x tilt of {:.2f} degrees",
                             slab.angle_offset.value_or(0) / degree, slab.x_tilt.value_or(0) / degree));
  }
  options.known_alignment = std::make_shared<Alignment>(std::move(alignment));
}

std::array<std::vector<double>, 2> kept_shifts(const Sinograms& views, const Alignment& alignment) {
  std::vector<double> columns(alignment.views.size());
  std::vector<double> rows(columns.size());
  const bool keeps_rows = !is_plain_beam(views.scan().metadata);
  for (Index view = 0; view < std::ssize(columns) && alignment.mesh.rows == 0; ++view) {
    columns[view] = alignment.aligned_shift(view).x;
    rows[view] = keeps_rows ? alignment.aligned_shift(view).y : 0;
  }
  return {columns, rows};
}

Sinograms prepared_views(const Sinograms& raw, const ReconOptions& options, Monitor& monitor) {
  Alignment rest = *options.known_alignment;
  const auto [columns, rows] = kept_shifts(raw, rest);
  for (Index view = 0; view < std::ssize(columns); ++view) {
    const Point whole = rest.aligned_shift(view);
    rest.set_aligned_shift(view, {whole.x - columns[view], whole.y - rows[view]});
  }
  Sinograms views = raw.aligned_by(rest);
  if (!options.slab.dose) return views;
  return views.with_projections(weigh_by_dose(raw.scan(), *options.slab.dose, options.resources, monitor));
}

}  // namespace tomolith
