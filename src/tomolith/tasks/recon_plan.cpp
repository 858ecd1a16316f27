#include "tomolith/tasks/recon_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <sstream>

#include "tomolith/core/error.hpp"
#include "tomolith/tasks/stream.hpp"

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
    if (method.value_or(Method::fbp) == Method::fbp) FilterOptions::declare(options);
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

ReconOptions settled(const Sinograms& sinograms, ReconOptions options, Monitor& monitor) {
  validated(options);
  if (options.roi && (*options.roi)[2] != Range{}) {
    if (options.selection.rows && options.selection.rows != (*options.roi)[2])
      throw InputError("--rows and the third range of --roi both choose the rows; give one of them");
    options.selection.rows = (*options.roi)[2];
  }
  const Selection selection(options.selection, sinograms.shape());
  const std::vector<double> angles = selection.take(sinograms.angles());
  if (!options.average_turns) require_one_turn(angles);
  refuse_other_methods(options, *sinograms.scan().metadata.values);
  // A measured scan is noisy.
  if (options.method == Method::tval3)
    options.solver.tval3.model = options.solver.tval3.model.value_or(Tval3Model::l2);
  if (!sinograms.scan().metadata.pixel_size) {
    if (options.voxel_size)
      throw InputError("--voxel-size needs the pixel size, which the scan does not give; add --pixel-size");
    monitor.note("no pixel size, so values are per pixel");
  }

  const double center = settle_center(sinograms, options.selection, options.center,
                                      Device::cpu(options.resources.threads), monitor);
  if (center < selection.columns.begin - 0.5 || center > selection.columns.end - 0.5) {
    throw InputError(
        fmt::format("the center {:.6g} lies outside the columns {}; it counts from the raw detector's first",
                    center, to_string(selection.columns)));
  }
  options.center = {center};
  return options;
}

/// `--size` and `--roi` are in raw pixels, whatever the voxels.
Grid chosen_volume(const Grid& usual, const ReconOptions& options, double pixel) {
  const Vec3 voxel = options.voxel_size.value_or(usual.voxel);
  const double width = options.size ? *options.size * pixel : usual.shape.x * usual.voxel.x;
  const auto count = [](double length, double side) {
    return static_cast<Index>(std::clamp(std::round(length / side), 1.0, 1e15));
  };
  Grid grid = Grid::centered(
      {count(usual.shape.z * usual.voxel.z, voxel.z), count(width, voxel.y), count(width, voxel.x)}, voxel);
  grid.origin.z += usual.origin.z + (usual.shape.z - 1) * usual.voxel.z / 2;
  if (!options.roi) return grid;
  const auto voxels = [&](Range pixels, double side, Index most) {
    pixels = pixels.within(count(width, pixel), "pixels of a slice");
    const Index end = std::min<Index>(most, std::ceil(pixels.end * pixel / side - 1e-6));
    return Range{std::min<Index>(end - 1, std::floor(pixels.begin * pixel / side + 1e-6)), end};
  };
  return grid.part({0, grid.shape.z}, voxels((*options.roi)[1], voxel.y, grid.shape.y),
                   voxels((*options.roi)[0], voxel.x, grid.shape.x));
}

Geometry geometry_of(const Sinograms& sinograms, const ReconOptions& options, const Selection& selection) {
  std::vector<double> angles = selection.take(sinograms.angles());
  if (options.reverse) std::ranges::transform(angles, angles.begin(), std::negate());
  const double pixel = sinograms.scan().metadata.pixel_size.value_or(1);
  Geometry geometry =
      Geometry::parallel(angles, {sinograms.shape().y, sinograms.shape().x, pixel, options.center.column})
          .crop(selection.rows, selection.columns)
          .bin(selection.row_bin, selection.column_bin);
  if (options.flip_columns) geometry = geometry.flip_columns();
  return geometry.with_volume(chosen_volume(geometry.default_volume(), options, pixel));
}

}  // namespace

void ReconOptions::declare(Options& options) {
  options.group("Input");
  options.add("invert", invert, codec::flag(), "Change the sign of the line integrals");
  declare_center(options, center);
  options.add("reverse", reverse, codec::flag(), "The sample turned the other way");
  options.add("flip-columns", flip_columns, codec::flag(), "The detector's columns are mirrored");
  options.add("average-turns", average_turns, codec::flag(), "Use all the turns of a scan that has several");
  selection.declare(options);
  options.group("Method");
  options.add("method", method, method_codec(), "Filtered back-projection, or an iterative method");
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
  resources.declare(options);
  resources.declare_scratch(options);
}

ReconPlan::ReconPlan(const Sinograms& its_sinograms, const ReconOptions& its_options, Monitor& monitor)
    : sinograms(its_sinograms),
      options(settled(sinograms, its_options, monitor)),
      selection(options.selection, sinograms.shape()),
      geometry(geometry_of(sinograms, options, selection)) {}

StackInfo ReconPlan::output() const {
  const Scan& scan = sinograms.scan();
  const Grid& grid = geometry.volume();
  StackInfo info{grid.shape};
  if (scan.metadata.pixel_size) info.metadata.voxel_size = {grid.voxel.z, grid.voxel.y, grid.voxel.x};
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
  const double rows_per_slice = geometry.volume().voxel.z / sinograms.scan().metadata.pixel_size.value_or(1);
  const Index step = std::llround(rows_per_slice);
  // Slices that do not start on rows are counted from the detector's first row instead.
  if (std::abs(rows_per_slice - step) > 1e-6)
    return {.first_number = std::llround(selection.rows.begin / rows_per_slice)};
  return {.first_number = selection.rows.begin, .number_step = step};
}

}  // namespace tomolith
