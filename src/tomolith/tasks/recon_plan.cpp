#include "tomolith/tasks/recon_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <sstream>

#include "tomolith/core/error.hpp"
#include "tomolith/tasks/corrections.hpp"
#include "tomolith/tasks/recon_padding.hpp"
#include "tomolith/tasks/recon_views.hpp"
#include "tomolith/tasks/scan_geometry.hpp"
#include "tomolith/tasks/stream.hpp"
#include "tomolith/tomo/ray_shares.hpp"

namespace tomolith {
namespace {

constexpr double turn = 2 * std::numbers::pi;

Codec<Vec3> voxel_codec() {
  return {"LENGTH|X,Y,Z",
          [](std::string_view text) {
            std::vector<double> sides;
            std::istringstream list{std::string(text)};
            for (std::string side; std::getline(list, side, ',');)
              sides.push_back(codec::length().parse(side));
            if (sides.size() != 1 && sides.size() != 3)
              throw InputError(fmt::format("'{}' is not one length or three", text));
            return Vec3{sides.front(), sides[sides.size() / 2], sides.back()};
          },
          [length = codec::length()](Vec3 sides) {
            return fmt::format("{},{},{}", length.format(sides.x), length.format(sides.y),
                               length.format(sides.z));
          }};
}

struct FilterChoice : FilterOptions {
  void declare(Options& options, std::optional<Method> method = {}) {
    if (is_analytic(method.value_or(Method::fbp))) FilterOptions::declare(options);
  }
};

void refuse_other_methods(const ReconOptions& options, Values values) {
  refuse_unused(FilterChoice{options.fbp}, options.method);
  refuse_unused(options.solver, options.method);
  refuse_unused(options.files, options.method);
  if (options.statistical_weights &&
      (options.method != Method::tv || values == Values::linear || options.invert)) {
    throw InputError("--statistical-weights applies only to --method tv on a scan of attenuation");
  }
}

void check_slab(const ReconOptions& options, Values values) {
  if (values == Values::tem && !options.slab.thickness)
    throw InputError("a tilt series needs --thickness, the depth of its tomogram in raw pixels");
  const bool is_clamped =
      options.solver.nonneg || options.method == Method::asd_pocs || options.method == Method::mlem;
  if (values == Values::tem && is_clamped && !options.invert)
    throw InputError(
        "a tilt series's density is dark, so keeping values above 0 would erase it; add --invert");
  if (options.slab.x_tilt && !options.slab.thickness)
    throw InputError("--x-tilt levels a slab; add --thickness");
}

/// A golden-angle scan also passes many turns, but in long strides, and is one scan.
void require_one_turn(const std::vector<double>& angles) {
  const auto [low, high] = std::ranges::minmax(angles);
  const double span = high - low;
  if (span > 1.1 * turn && span / static_cast<double>(angles.size()) < turn / 8) {
    throw InputError(
        fmt::format("the views span {:.3g} turns, between which the sample may have changed; choose one with "
                    "--views, or give --average-turns",
                    span / turn));
  }
}

/// `--rows` names the slices at those rows, for which a cone needs further rows. On a helix and with free
/// poses rows stand for no slices, and it only crops.
void settle_rows(const Metadata& scan, bool has_frame, ReconOptions& options) {
  const bool is_orbit = scan.poses.empty() && scan.setup.helical_pitch.value_or(0) == 0;
  if (has_frame && !is_orbit) return;
  std::optional<Range>& rows = options.selection.rows;
  if (options.roi && (*options.roi)[2] != Range{}) {
    if (rows && rows != (*options.roi)[2])
      throw InputError("--rows and the third range of --roi both choose the rows; give one of them");
    rows = (*options.roi)[2];
  }
  if (has_frame && rows) {
    options.roi = options.roi.value_or(std::array<Range, 3>{});
    (*options.roi)[2] = *std::exchange(rows, {});
  }
}

/// Whether the volume is placed in space, and not by the selected rows.
bool needs_frame(const Sinograms& sinograms) {
  const Metadata& scan = sinograms.scan().metadata;
  return !is_plain_beam(scan) || scan.volume;
}

/// Checks and fills in the options, and returns the views as they are reconstructed.
Sinograms settle(const Sinograms& sinograms, ReconOptions& options, Monitor& monitor) {
  validated(options);
  const Metadata& scan = sinograms.scan().metadata;
  options.setup = scan.setup;
  settle_rows(scan, needs_frame(sinograms), options);
  const Selection views({options.selection.views, options.selection.exclude_views}, sinograms.shape());
  if (!options.average_turns && scan.poses.empty() && scan.setup.helical_pitch.value_or(0) == 0)
    require_one_turn(views.take(sinograms.angles()));
  rays_of(scan, sinograms.shape());  // Refuses impossible lengths before any search.
  check_slab(options, *sinograms.scan().metadata.values);
  if (options.slab.thickness) options.fbp.no_mask = true;
  options.fbp.gridding = options.method == Method::fourier;
  refuse_other_methods(options, *sinograms.scan().metadata.values);
  // A measured scan is noisy.
  if (options.method == Method::tval3)
    options.solver.tval3.model = options.solver.tval3.model.value_or(Tval3Model::l2);
  if (!sinograms.scan().metadata.pixel_size) {
    if (options.voxel_size)
      throw InputError("--voxel-size needs the pixel size, which the scan does not give; add --pixel-size");
    monitor.note("no pixel size, so values are per pixel");
  }

  settle_corrections(sinograms, options.corrections);
  const Sinograms even = with_pixels_corrected(sinograms, options.corrections, options.resources, monitor);
  settle_alignment(even, options, monitor);
  const double center = *options.center.column;
  const Selection selection(options.selection, options.known_alignment->aligned_shape());
  if (scan.poses.empty() &&
      (center < selection.columns.begin - 0.5 || center > selection.columns.end - 0.5)) {
    throw InputError(
        fmt::format("the center {:.6g} lies outside the columns {}; it counts from the raw detector's first",
                    center, to_string(selection.columns)));
  }
  if (options.slab.x_tilt && needs_frame(sinograms))
    throw InputError("--x-tilt levels a slab only in a level parallel beam");

  const Sinograms prepared = prepared_views(even.with_setup(options.setup), options, monitor);
  if (!is_analytic(options.method) && !options.fbp.padding)
    options.fbp.padding = needed_padding(prepared, options, monitor);
  return with_views_corrected(prepared, options.corrections, center, monitor);
}

/// `--size` and `--roi` are in raw pixels, whatever the voxels.
Grid chosen_volume(const Grid& usual, const ReconOptions& options, double pixel) {
  const Vec3 voxel = options.voxel_size.value_or(usual.voxel);
  const double width = options.size ? *options.size * pixel : usual.shape.x * usual.voxel.x;
  const double depth = options.slab.thickness ? *options.slab.thickness * pixel
                       : options.size         ? width
                                              : usual.shape.y * usual.voxel.y;
  const auto count = [](double length, double side) {
    return static_cast<Index>(std::clamp(std::round(length / side), 1.0, 1e15));
  };
  Grid grid = Grid::centered(
      {count(usual.shape.z * usual.voxel.z, voxel.z), count(depth, voxel.y), count(width, voxel.x)}, voxel);
  grid.origin = grid.origin + usual.middle();
  if (!options.roi) return grid;
  const auto voxels = [&](Range pixels, double length, double side, Index most) {
    pixels = pixels.within(count(length, pixel), "pixels of a slice");
    const Index end = std::min<Index>(most, std::ceil(pixels.end * pixel / side - 1e-6));
    return Range{std::min<Index>(end - 1, std::floor(pixels.begin * pixel / side + 1e-6)), end};
  };
  return grid.part({0, grid.shape.z}, voxels((*options.roi)[1], depth, voxel.y, grid.shape.y),
                   voxels((*options.roi)[0], width, voxel.x, grid.shape.x));
}

/// All views on the whole detector, as the options turn and mirror them.
Geometry whole_rays(const Sinograms& sinograms, const ReconOptions& options) {
  Metadata scan = sinograms.scan().metadata;
  if (!scan.poses.empty() && (options.reverse || options.slab.angle_offset))
    throw InputError("the scan gives the pose of each view; leave out --reverse and --angle-offset");
  const double sign = options.reverse ? -1 : 1;
  for (double& angle : scan.angles) angle = sign * (angle + options.slab.angle_offset.value_or(0));
  // The source still moves the same way along the axis.
  if (scan.setup.helical_pitch) *scan.setup.helical_pitch *= sign;
  const Geometry rays = rays_of(scan, sinograms.shape(), options.center.column);
  return options.flip_columns ? rays.flip_columns() : rays;
}

Geometry selected(const Geometry& rays, const Selection& selection) {
  return rays.take_views(selection.views)
      .crop(selection.rows, selection.columns)
      .bin(selection.row_bin, selection.column_bin);
}

/// With the shifts that the views keep.
Geometry shifted_rays(const ReconPlan& plan) {
  const auto [columns, rows] = kept_shifts(plan.sinograms, *plan.options.known_alignment);
  return whole_rays(plan.sinograms, plan.options).shift_content(columns, rows);
}

std::optional<Grid> frame_of(const Sinograms& sinograms, const ReconOptions& options) {
  if (!needs_frame(sinograms)) return {};
  const std::optional<Grid>& given = sinograms.scan().metadata.volume;
  return given ? *given : whole_rays(sinograms, options).default_volume();
}

/// The default volume for the selected columns, binning and slices.
Grid usual_volume(const ReconPlan& plan) {
  const Selection selection(plan.options.selection, plan.sinograms.shape());
  const auto seen = [&] {
    return selected(whole_rays(plan.sinograms, plan.options), selection).default_volume();
  };
  if (!plan.frame) return seen();
  const Grid& frame = *plan.frame;
  const Range slices = (plan.options.roi ? (*plan.options.roi)[2] : Range{}).within(frame.shape.z, "rows");
  const Index bin = plan.options.selection.bin;
  const auto binned = [&](Index count) { return std::max<Index>(1, count / bin); };
  Grid usual = Grid::centered({1, binned(frame.shape.y), binned(frame.shape.x)}, bin * frame.voxel);
  usual.origin = usual.origin + frame.middle();
  if (!plan.sinograms.scan().metadata.volume) usual = seen();
  const Index slice_bin = std::min(bin, slices.size());
  usual.shape.z = slices.size() / slice_bin;
  usual.voxel.z = slice_bin * frame.voxel.z;
  usual.origin.z = frame.origin.z + (slices.begin + middle_of(slice_bin)) * frame.voxel.z;
  return usual;
}

OutputLayout layout_of(const ReconPlan& plan) {
  const SlabOptions& slab = plan.options.slab;
  return {
      chosen_volume(usual_volume(plan), plan.options, plan.frame ? plan.frame->voxel.x : plan.pixel_size()),
      slab.x_tilt.value_or(0),
      slab.orientation.value_or(slab.thickness ? Orientation::beam : Orientation::axis)};
}

/// The chosen rows, and whole bins beside them for the slices that the layout reaches. In a frame, those of
/// them that the volume reaches.
Selection selection_of(const ReconPlan& plan) {
  Selection selection(plan.options.selection, plan.sinograms.shape());
  if (plan.frame) {
    const Geometry all = selected(shifted_rays(plan), selection).with_volume(plan.layout.grid);
    all.check();
    // The slabs of filtered back-projection choose their own.
    if (!is_analytic(plan.options.method))
      selection.rows = selection.raw_rows(all.rows_reached(all.volume()));
  }
  if (plan.layout.x_tilt == 0) return selection;
  const Range slices = plan.layout.reach()[0];
  const Index bin = selection.row_bin;
  const auto rows = [&](Index more_slices, Index spare_rows) {
    const double bins = std::ceil(more_slices * plan.layout.grid.voxel.z / (bin * plan.pixel_size()));
    return bin * std::clamp<Index>(std::llround(bins), 0, spare_rows / bin);
  };
  const Range chosen = selection.raw_rows({0, selection.shape().y});
  selection.rows = {
      chosen.begin - rows(-slices.begin, chosen.begin),
      chosen.end + rows(slices.end - plan.layout.grid.shape.z, plan.sinograms.shape().y - chosen.end)};
  return selection;
}

Geometry planned_geometry(const ReconPlan& plan) {
  const Geometry rays = selected(shifted_rays(plan), plan.selection);
  const Grid& grid = plan.layout.grid;
  if (plan.layout.x_tilt == 0) return rays.with_volume(grid);
  const Grid seen = rays.default_volume();
  const Index first = std::llround((seen.origin.z - grid.origin.z) / grid.voxel.z);
  const Index count = std::max<Index>(1, std::llround(seen.shape.z * seen.voxel.z / grid.voxel.z));
  return rays.with_volume(grid.part({first, first + count}, plan.layout.reach()[1], {0, grid.shape.x}));
}

}  // namespace

void ReconOptions::declare(Options& options) {
  declare_job(options);
  resources.declare(options);
  resources.declare_scratch(options);
}

void ReconOptions::declare_job(Options& options) {
  options.group("Input");
  options.add("invert", invert, codec::flag(), "Change the sign of the line integrals");
  declare_center(options, center);
  options.add("reverse", reverse, codec::flag(), "The sample turned the other way");
  options.add("flip-columns", flip_columns, codec::flag(), "The detector's columns are mirrored");
  options.add("average-turns", average_turns, codec::flag(), "Use all the turns of a scan that has several");
  declare_setup(options, setup);
  selection.declare(options);
  corrections.declare(options);
  options.group("Alignment");
  options.add("alignment", alignment, codec::text("FILE"), "Apply the output of align, or IMOD's .xf");
  options.add("align", align, align_codec(), "Align the views first");
  aligning.declare(options);
  slab.declare(options);
  options.group("Method");
  options.add("method", method, method_codec(),
              "Filtered back-projection, its Fourier form, or an iterative method");
  fbp.declare(options);
  solver.declare(options);
  options.add("statistical-weights", statistical_weights, codec::flag(),
              "For tv: weigh each ray by its transmission");
  files.declare(options);
  options.group("Output");
  options.add("size", size, codec::integer(1, Geometry::longest_side),
              "The width of a slice, in raw pixels (default: the detector's)");
  options.add("roi", roi, codec::box(),
              "Write only this part: x and y in raw pixels of the slice, z in detector rows");
  options.add("voxel-size", voxel_size, voxel_codec(), "The sides of a voxel (default: a binned pixel)");
}

ReconPlan::ReconPlan(const Sinograms& raw, const ReconOptions& its_options, Monitor& monitor)
    : options(its_options),
      sinograms(settle(raw.with_setup(its_options.setup), options, monitor)),
      frame(frame_of(sinograms, options)),
      layout(layout_of(*this)),
      selection(selection_of(*this)),
      geometry(planned_geometry(*this)) {
  if (const double overlap = RayShares(geometry).overlap(); overlap != 0) {
    monitor.note(fmt::format("a half acquisition, whose two sides share {:.0f} columns",
                             2 * std::abs(overlap) * selection.column_bin));
  }
}

StackInfo ReconPlan::output() const {
  const Scan& scan = sinograms.scan();
  StackInfo info{layout.shape()};
  if (scan.metadata.pixel_size) info.metadata.voxel_size = layout.voxel_size();
  ReconOptions used = options;
  auto& settings = info.metadata.settings = settings_of("recon", Options(&used));
  // The other methods' defaults had no part in it.
  Options own;
  used.solver.declare(own, options.method);
  const Options all(&used.solver);
  std::erase_if(settings, [&](const auto& setting) {
    return std::ranges::count(all.all(), setting.first, &Option::name) >
           std::ranges::count(own.all(), setting.first, &Option::name);
  });
  settings.emplace_back("values", values_codec().format(*scan.metadata.values));
  if (scan.metadata.pixel_size)
    settings.emplace_back("pixel-size", codec::length().format(*scan.metadata.pixel_size));
  for (const auto& [what, source] : scan.sources) settings.emplace_back("source of " + what, source);
  return info;
}

WriterOptions ReconPlan::numbering() const {
  if (layout.orientation == Orientation::beam) return {};
  const Index first = frame ? (options.roi ? (*options.roi)[2].begin : 0)
                            : Selection(options.selection, sinograms.shape()).rows.begin;
  const double rows_per_slice =
      layout.grid.voxel.z / (frame ? frame->voxel.z : options.setup.pixel_height.value_or(pixel_size()));
  const Index step = std::llround(rows_per_slice);
  // Slices that do not start on rows are counted from the detector's first row instead.
  if (std::abs(rows_per_slice - step) > 1e-6) return {.first_number = std::llround(first / rows_per_slice)};
  return {.first_number = first, .number_step = step};
}

}  // namespace tomolith
