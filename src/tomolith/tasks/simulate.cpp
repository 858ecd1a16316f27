#include "tomolith/tasks/simulate.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/core/error.hpp"
#include "tomolith/tasks/scan_geometry.hpp"
#include "tomolith/tasks/simulate.kernel.hpp"

namespace tomolith {
namespace {

constexpr double usual_beam = 50'000;
constexpr double most_counts = 60'000;
constexpr double dark_level = 100;
/// More than this in one piece is no faster.
constexpr Index piece_samples = Index{32} << 20;

std::shared_ptr<const Reader> uniform_frame(Shape projections, double level) {
  const auto samples =
      std::make_shared<std::vector<float>>(projections.frame_size(), static_cast<float>(level));
  return memory_stack({{1, projections.y, projections.x}}, {samples, samples->data()});
}

std::vector<std::array<double, 2>> random_shifts(const SimulateOptions& options, Index views) {
  std::vector<std::array<double, 2>> shifts(options.shifts > 0 ? views : 0);
  for (Index view = 0; view < std::ssize(shifts); ++view) {
    for (const int axis : {0, 1})
      shifts[view].at(axis) =
          options.shifts * dialect::normal_draw(dialect::key_of(options.seed, -2 - axis, view));
  }
  return shifts;
}

Geometry shifted(const Geometry& geometry, const std::vector<std::array<double, 2>>& shifts) {
  std::vector<double> columns;
  std::vector<double> rows;
  for (const auto& [x, y] : shifts) columns.push_back(x), rows.push_back(y);
  return geometry.shift_content(columns, rows);
}

/// The radius round the axis that every view sees, in pixels there.
double radius_seen(const Geometry& geometry) {
  const Index columns = geometry.projection_shape().x;
  double seen = INFINITY;
  for (const Pose& pose : geometry.views()) {
    const double center = pose.column_of(pose.pivot());
    const double side = std::min(center, columns - 1 - center) + 0.5;
    seen = std::min(
        seen,
        pose.source ? side / std::hypot(1, side * pose.pitch() / length(*pose.source - pose.pivot())) : side);
  }
  if (!(seen > 0))
    throw InputError(
        fmt::format("--center {:.6g} lies outside the {} columns", center_of(geometry), columns));
  return std::round(seen * 1e9) / 1e9;
}

/// Streams `make(device, frames)` to `writer`, for ranges of frames that fit the memory.
std::vector<Timing> generate(const Device& device, const ResourceOptions& resources, Shape shape,
                             Writer& writer, const std::function<Slab(const Device&, Range)>& make,
                             Monitor& monitor) {
  const Index count =
      resources.piece_size(device, shape.z, piece_samples / shape.frame_size(), "frame", [&](Index frames) {
        return Graph::items_in_flight * frames * shape.frame_size() * Index{sizeof(float)};
      });
  Graph graph;
  const Graph::Node source = graph.add("simulate", [&](Ports& ports) {
    for (Index first = 0; first < shape.z; first += count)
      ports.push(make(ports.device(), {first, std::min(first + count, shape.z)}));
  });
  graph.add("write", write_task(writer, shape.z), {source});
  return graph.run(device, monitor);
}

}  // namespace

void SimulateOptions::declare(Options& options) {
  options.group("Phantom");
  options.add("phantom", phantom, phantom_codec(), "What to scan");
  options.add("radius", radius, codec::positive(1e6),
              "Its radius in pixels at the axis (default: 90% of what every view sees)");
  options.add("truth", truth, codec::text("FILE"), "Also write the phantom, on the grid that recon uses");
  options.group("Geometry");
  options.add("columns", columns, codec::integer(1, Geometry::longest_side), "The detector's width");
  options.add("rows", rows, codec::integer(1, Geometry::longest_side), "The detector's height");
  options.add("pixel-size", pixel_size, codec::length(), "A detector pixel, such as 0.69um");
  orbit.declare(options);
  options.group("Detector");
  options.add("values", values, values_codec(),
              "What to record (default: counts with a flat and a dark in HDF5, else attenuation)");
  options.add("photons", photons, codec::real(1, 1e12),
              "Add the Poisson noise of this many photons in the open beam");
  options.add("stripes", stripes, codec::real(0, 1),
              "Errors of the pixels' gains that the flat does not show, RMS");
  options.add("shifts", shifts, codec::real(0, 1e4), "Move each view at random, by this many pixels RMS");
  options.add("seed", seed, codec::integer(0, UINT32_MAX), "For all that is random");
  resources.declare(options);
}

SimulateReport simulate(const SimulateOptions& options, const OutputOptions& output, Monitor& monitor) {
  SimulateOptions used = validated(options);
  StackInfo scan = options.orbit.describe(options.rows, options.columns, options.pixel_size);
  const Shape shape = scan.shape;
  const double seen = radius_seen(rays_of(scan.metadata, shape));
  const Geometry nominal = geometry_of(scan.metadata, shape);
  used.radius = options.radius.value_or(0.9 * seen);
  used.orbit.center = scan.metadata.center;
  used.rows = shape.y, used.columns = shape.x;
  const Values values = *(
      used.values = options.values.value_or(holds_flats(output.path) ? Values::counts : Values::attenuation));
  if (values == Values::tem) throw InputError("--values tem is not simulated; transmission is the nearest");
  const bool counts = values == Values::counts;
  const double beam = options.photons.value_or(usual_beam);
  if (counts && beam > most_counts)
    throw InputError(fmt::format("16-bit counts hold up to {} photons; for more, give --values transmission",
                                 most_counts));

  SimulateReport report{
      {shape}, scan.metadata.center.value_or(center_of(nominal)), random_shifts(options, shape.z)};
  const Geometry geometry = shifted(nominal, report.shifts);
  const Phantom phantom =
      make_phantom(options.phantom, *used.radius * nominal.views().front().pitch(), options.seed);

  scan.type = counts ? DataType::uint16 : DataType::float32;
  scan.metadata.values = values;
  scan.metadata.settings = settings_of("simulate", Options(&used));
  StackInfo truth{geometry.volume().shape, DataType::float32, {.settings = scan.metadata.settings}};
  if (const Vec3 voxel = geometry.volume().voxel; scan.metadata.pixel_size)
    truth.metadata.voxel_size = {voxel.z, voxel.y, voxel.x};
  std::string listed;
  for (const auto& [x, y] : report.shifts)
    listed += fmt::format("{}{:.6g},{:.6g}", listed.empty() ? "" : " ", x, y);
  if (!listed.empty()) scan.metadata.settings.emplace_back("true shifts", listed);
  WriterOptions extras{.overwrite = output.overwrite};
  const std::unique_ptr<Writer> truth_writer =
      options.truth.empty() ? nullptr : create_stack(options.truth, truth, extras);
  const double dark = holds_flats(output.path) ? dark_level : 0;
  if (counts && holds_flats(output.path))
    extras.flats = uniform_frame(shape, beam + dark), extras.darks = uniform_frame(shape, dark);
  const std::unique_ptr<Writer> writer = create_stack(output.path, scan, extras);

  const auto make_views = [&](const Device& queue, Range views) {
    Slab integrals(queue, {views.size(), shape.y, shape.x});
    Slab recorded(queue, counts ? integrals.shape : Shape{}, DataType::uint16);
    project_phantom(phantom, geometry.take_views(views.indices()), integrals.floats());
    const dialect::Exposure exposure{views.begin,
                                     shape.x,
                                     static_cast<float>(beam),
                                     static_cast<float>(dark),
                                     static_cast<float>(options.stripes),
                                     static_cast<dialect::uint>(options.seed),
                                     options.photons.has_value(),
                                     values != Values::transmission,
                                     counts};
    launch(queue, kernels::expose, integrals.shape, integrals.floats(), recorded.bytes.as<dialect::ushort>(),
           exposure);
    return std::move(counts ? recorded : integrals);
  };
  const auto make_slices = [&](const Device& queue, Range slices) {
    Slab volume(queue, {slices.size(), truth.shape.y, truth.shape.x});
    sample_phantom(phantom, geometry.volume().part(slices, {0, truth.shape.y}, {0, truth.shape.x}),
                   volume.floats());
    return volume;
  };
  const Device device = Device::open(options.resources);
  report.device = device.info().name;
  PartMonitor first(monitor, 0, truth_writer ? 0.5 : 1);
  PartMonitor second(monitor, 0.5, 1);
  report.timings = generate(device, options.resources, shape, *writer, make_views, first);
  if (truth_writer) {
    generate(device, options.resources, truth.shape, *truth_writer, make_slices, second);
    truth_writer->commit();
  }
  writer->commit();
  return report;
}

}  // namespace tomolith
