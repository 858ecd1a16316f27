#include "tomolith/tasks/project.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/compute/elementwise.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/tasks/scan_geometry.hpp"
#include "tomolith/tomo/gather.hpp"
#include "tomolith/tomo/projector.hpp"
#include "tomolith/tomo/row_map.hpp"

namespace tomolith {
namespace {

std::optional<Vec3> cube(std::optional<double> side) {
  return side ? std::optional(Vec3{*side, *side, *side}) : std::nullopt;
}

std::optional<Vec3> voxel_of(const Reader& volume, const ProjectOptions& options) {
  const auto& stored = volume.info().metadata.voxel_size;
  return stored && !options.voxel_size ? Vec3{(*stored)[2], (*stored)[1], (*stored)[0]}
                                       : cube(options.voxel_size);
}

/// The scan to make, with the voxels that it is made from.
std::pair<StackInfo, Grid> planned_scan(const Reader& volume, const ProjectOptions& options,
                                        Monitor& monitor) {
  const Shape shape = volume.info().shape;
  std::optional<Vec3> voxel = voxel_of(volume, options);
  if (!options.orbit.geometry.empty()) {
    if (options.rows || options.columns)
      throw InputError("--geometry gives the detector; leave out --rows and --columns");
    const StackInfo scan = options.orbit.describe(1, 1, options.pixel_size);
    const std::optional<Grid>& given = scan.metadata.volume;
    if (!given)
      return {scan, Grid::centered(
                        shape, voxel ? *voxel : rays_of(scan.metadata, scan.shape).default_volume().voxel)};
    if (options.voxel_size) throw InputError("--geometry gives the volume; leave out --voxel-size");
    require_shape("the volume", shape, given->shape);
    return {scan, *given};
  }
  const Setup& setup = options.orbit.setup;
  const double magnification = setup.source_axis_distance && setup.source_detector_distance
                                   ? *setup.source_detector_distance / *setup.source_axis_distance
                                   : 1;
  if (!voxel && options.pixel_size) voxel = cube(*options.pixel_size / magnification);
  if (!voxel) monitor.note("no voxel size, so lengths are in voxels");
  const Grid grid = Grid::centered(shape, voxel.value_or(Vec3{1, 1, 1}));
  const double pixel = options.pixel_size.value_or(grid.voxel.x * magnification);
  const auto pixels = [&](double length, double side) {
    return static_cast<Index>(std::clamp(std::round(length * magnification / side), 1.0, 1e15));
  };
  return {
      options.orbit.describe(
          options.rows.value_or(pixels(shape.z * grid.voxel.z, setup.pixel_height.value_or(pixel))),
          options.columns.value_or(pixels(std::max(shape.x * grid.voxel.x, shape.y * grid.voxel.y), pixel)),
          voxel ? std::optional(pixel) : std::nullopt),
      grid};
}

/// Adds the projections of a slab to the rows that it reaches.
void add_projections(const Geometry& slab, const View<const float>& slices, Precision precision,
                     const View<float>& out) {
  const Range rows = slab.rows_reached(slab.volume());
  if (rows.size() == 0) return;
  const Projector a(out.device(), slab.crop(rows, {}), precision);
  const Array<float> piece(out.device(), a.range());
  const Array<float> sum(out.device(), a.range());
  a.apply(slices, piece);
  copy_box(out, {0, rows.begin, 0}, sum, {}, a.range());
  combine<float>(sum, 1, sum, 1, piece);
  copy_box(sum, {}, out, {0, rows.begin, 0}, a.range());
}

}  // namespace

void ProjectOptions::declare(Options& options) {
  options.group("Geometry");
  options.add("columns", columns, codec::integer(1, Geometry::longest_side),
              "The detector's width (default: that of a slice)");
  options.add("rows", rows, codec::integer(1, Geometry::longest_side),
              "The detector's height (default: that of the volume)");
  options.add("voxel-size", voxel_size, codec::length(),
              "The volume's voxels (default: the file's, else a pixel)");
  options.add("pixel-size", pixel_size, codec::length(),
              "A detector pixel (default: a voxel's width, magnified)");
  orbit.declare(options);
  options.group("Method");
  declare_precision(options, precision);
  resources.declare(options);
}

Report project(const std::shared_ptr<const Reader>& volume, const ProjectOptions& options,
               const OutputOptions& output, Monitor& monitor) {
  ProjectOptions used = validated(options);
  StackInfo info;
  Grid grid;
  std::tie(info, grid) = planned_scan(*volume, options, monitor);
  const Shape shape = info.shape;
  const Index columns = shape.x;
  const Geometry geometry = rays_of(info.metadata, shape).with_volume(grid);
  const bool is_level = geometry.is_level_parallel();
  if (!is_level) geometry.check();
  info.metadata.values = Values::attenuation;
  info.metadata.settings = settings_of("project", Options(&used));
  const std::unique_ptr<Writer> writer = create_stack(output.path, info, {.overwrite = output.overwrite});

  // Files take whole views, so the volume passes by in slabs once for each run of views that fits the memory.
  const Device device = Device::open(options.resources);
  const bool aligned = is_level && rows_are_slices(geometry);
  const auto part = [&](Range views, Range slices) {
    const Geometry slab = geometry.take_views(views.indices())
                              .with_volume(grid.part(slices, {0, grid.shape.y}, {0, grid.shape.x}));
    return is_level ? slab.with_rows_on_slices() : slab;
  };
  const auto memory = [&](Index views, Index slices) {
    const Index rows = is_level ? slices + (aligned ? 0 : grid.shape.z) : 2 * shape.y;
    const Index floats =
        Graph::items_in_flight * (slices * grid.shape.frame_size() + views * shape.frame_size()) +
        views * rows * columns;
    return floats * Index{sizeof(float)} + Projector::memory(device, part({0, views}, {0, slices}));
  };
  const Index height =
      options.resources.piece_size(device, grid.shape.z, best_slice_count(device), "slice",
                                   [&](Index slices) { return memory(std::min(slices, shape.z), slices); });
  const Index run = options.resources.piece_size(device, shape.z, shape.z, "view",
                                                 [&](Index views) { return memory(views, height); });
  const Index slabs = divide_up(grid.shape.z, height);
  const auto slices_of = [&](Index slab) {
    return Range{slab * height, std::min((slab + 1) * height, grid.shape.z)};
  };

  const auto project_slabs = [&](Ports& ports) {
    const Device& queue = ports.device();
    Array<float> sinograms;
    Array<float> all_sinograms;
    for (Index first = 0; first < shape.z; first += run) {
      const Range views{first, std::min(first + run, shape.z)};
      Slab out(queue, {views.size(), shape.y, columns});
      const bool maps_rows = is_level && !aligned;
      const View<float> joined =
          maps_rows ? all_sinograms.reserve(queue, {views.size(), grid.shape.z, columns}) : out.floats();
      if (!is_level) fill(joined, 0);
      for (Index slab = 0; slab < slabs; ++slab) {
        const View<float> slices = ports.pull()->floats().on(queue);
        check_finite<float>("the volume", slices);
        if (is_level) {
          const Projector a(queue, part(views, slices_of(slab)), options.precision);
          const View<float> piece = sinograms.reserve(queue, a.range());
          a.apply(slices, piece);
          copy_box(piece, {}, joined, {0, slab * height, 0}, piece.shape());
        } else {
          add_projections(part(views, slices_of(slab)), slices, options.precision, joined);
        }
        ports.monitor().progress((first + views.size() * (slab + 1.0) / slabs) / shape.z);
      }
      if (maps_rows)
        RowMap(queue, geometry, RowModel::projection, RowMap::To::rows).run(joined, out.floats());
      ports.push(std::move(out));
    }
  };
  Graph graph;
  const Graph::Node source =
      graph.add("read", read_task(volume, DataType::float32, divide_up(shape.z, run) * slabs, [&](Index i) {
                  return Region{slices_of(i % slabs).indices(), {0, grid.shape.y}, {0, grid.shape.x}};
                }));
  graph.add("write", write_task(*writer, shape.z), {graph.add("project", project_slabs, {source})});
  Report report{shape, device.info().name, graph.run(device, monitor)};
  writer->commit();
  return report;
}

}  // namespace tomolith
