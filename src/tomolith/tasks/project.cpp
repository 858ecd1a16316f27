#include "tomolith/tasks/project.hpp"

#include <algorithm>
#include <cmath>

#include "tomolith/compute/elementwise.hpp"
#include "tomolith/tomo/gather.hpp"
#include "tomolith/tomo/projector.hpp"
#include "tomolith/tomo/row_map.hpp"

namespace tomolith {
namespace {

std::optional<Vec3> voxel_of(const Reader& volume, const ProjectOptions& options) {
  const auto& stored = volume.info().metadata.voxel_size;
  if (stored && !options.voxel_size) return Vec3{(*stored)[2], (*stored)[1], (*stored)[0]};
  const std::optional<double> side = options.voxel_size ? options.voxel_size : options.pixel_size;
  return side ? std::optional(Vec3{*side, *side, *side}) : std::nullopt;
}

}  // namespace

void ProjectOptions::declare(Options& options) {
  options.group("Geometry");
  options.add("columns", columns, codec::integer(1, Geometry::longest_side),
              "The detector's width (default: that of a slice)");
  options.add("voxel-size", voxel_size, codec::length(),
              "The volume's voxels (default: the file's, else a pixel)");
  options.add("pixel-size", pixel_size, codec::length(), "A detector pixel (default: a voxel's width)");
  orbit.declare(options);
  options.group("Method");
  declare_precision(options, precision);
  resources.declare(options);
}

Report project(const std::shared_ptr<const Reader>& volume, const ProjectOptions& options,
               const OutputOptions& output, Monitor& monitor) {
  ProjectOptions used = validated(options);
  const std::optional<Vec3> voxel = voxel_of(*volume, options);
  if (!voxel) monitor.note("no voxel size, so lengths are in voxels");
  const Grid grid = Grid::centered(volume->info().shape, voxel.value_or(Vec3{1, 1, 1}));
  const double pixel = options.pixel_size.value_or(grid.voxel.x);
  const auto pixels = [&](double length) {
    return static_cast<Index>(std::clamp(std::round(length / pixel), 1.0, 1e15));
  };
  const Index columns =
      options.columns.value_or(pixels(std::max(grid.shape.x * grid.voxel.x, grid.shape.y * grid.voxel.y)));
  const std::vector<double> angles = options.orbit.list_angles(columns);
  const Geometry geometry =
      Geometry::parallel(angles, {pixels(grid.shape.z * grid.voxel.z), columns, pixel, options.orbit.center})
          .with_volume(grid);
  const Shape shape = geometry.projection_shape();
  const StackInfo info{shape,
                       DataType::float32,
                       {.pixel_size = voxel ? std::optional(pixel) : std::nullopt,
                        .angles = angles,
                        .center = options.orbit.center.value_or((columns - 1) / 2.0),
                        .values = Values::attenuation,
                        .settings = settings_of("project", Options(&used))}};
  const std::unique_ptr<Writer> writer = create_stack(output.path, info, {.overwrite = output.overwrite});

  // Files take whole views, so the volume passes by in slabs once for each run of views that fits the memory.
  const Device device = Device::open(options.resources);
  const bool aligned = rows_are_slices(geometry);
  const auto part = [&](Range views, Range slices) {
    return geometry.take_views(views.indices())
        .with_volume(grid.part(slices, {0, grid.shape.y}, {0, grid.shape.x}))
        .with_rows_on_slices();
  };
  const auto memory = [&](Index views, Index slices) {
    const Index floats =
        Graph::items_in_flight * (slices * grid.shape.frame_size() + views * shape.frame_size()) +
        views * (slices + (aligned ? 0 : grid.shape.z)) * columns;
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
      const View<float> joined =
          aligned ? out.floats() : all_sinograms.reserve(queue, {views.size(), grid.shape.z, columns});
      for (Index slab = 0; slab < slabs; ++slab) {
        const Projector a(queue, part(views, slices_of(slab)), options.precision);
        const View<float> slices = ports.pull()->floats().on(queue);
        const View<float> piece = sinograms.reserve(queue, a.range());
        check_finite<float>("the volume", slices);
        a.apply(slices, piece);
        copy_box(piece, {}, joined, {0, slab * height, 0}, piece.shape());
        ports.monitor().progress((first + views.size() * (slab + 1.0) / slabs) / shape.z);
      }
      if (!aligned) RowMap(queue, geometry, RowModel::projection, RowMap::To::rows).run(joined, out.floats());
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
