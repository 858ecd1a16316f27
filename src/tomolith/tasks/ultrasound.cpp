#include "tomolith/tasks/ultrasound.hpp"

#include <fmt/format.h>

#include "tomolith/core/error.hpp"
#include "tomolith/core/stopwatch.hpp"

namespace tomolith {
namespace {

/// From a gas to a hard solid, in m/s.
constexpr double slowest_sound = 100;
constexpr double fastest_sound = 20'000;

/// In millimetres.
std::vector<SoundPath> paths_of(const io::PathTable& table, const UltrasoundOptions& options) {
  if (!options.length_unit)
    throw InputError("the positions' unit is not known; give --length-unit, such as 1m or 1mm");
  if (table.values.empty() || table.emitters.size() != table.values.size() ||
      table.receivers.size() != table.values.size()) {
    throw InputError(
        fmt::format("there are {} emitters, {} receivers and {} values, but each path needs one of each",
                    table.emitters.size(), table.receivers.size(), table.values.size()));
  }
  if (table.dimensions == 2 && options.checked_shape().z > 1)
    throw InputError("the positions have no z; give --shape Y,X");
  const auto point = [&](const std::array<double, 3>& p) {
    return *options.length_unit * Vec3{p[0], p[1], p[2]};
  };
  std::vector<SoundPath> paths;
  paths.reserve(table.values.size());
  for (std::size_t i = 0; i < table.values.size(); ++i)
    paths.push_back({point(table.emitters[i]), point(table.receivers[i])});
  return paths;
}

Grid grid_for(std::span<const SoundPath> paths, const UltrasoundOptions& options) {
  const Grid fitted = grid_around(paths, options.checked_shape());
  if (!options.voxel_size) return fitted;
  Grid grid = Grid::centered(fitted.shape, *options.voxel_size * Vec3{1, 1, 1});
  grid.origin = grid.origin + fitted.origin + -1 * Grid::centered(fitted.shape, fitted.voxel).origin;
  return grid;
}

/// In milliseconds, so that speeds are m/s. Returns the background.
double to_delays(std::span<const SoundPath> paths, std::vector<double>& values,
                 const UltrasoundOptions& options, Monitor& monitor) {
  for (double& time : values) time *= 1e3 * options.time_unit;
  const double typical = typical_speed(paths, values);
  if (std::isnan(typical) || typical < slowest_sound || typical > fastest_sound) {
    throw InputError(fmt::format(
        "the paths give a sound speed of {:.3g} m/s; check --length-unit and --time-unit", typical));
  }
  if (!options.background)
    monitor.note(fmt::format("a background of {:.6g} m/s, the paths' median", typical));
  values = delays(paths, values, options.background.value_or(typical));
  return options.background.value_or(typical);
}

}  // namespace

void UltrasoundOptions::declare(Options& options) {
  options.group("Problem");
  options.add("measured", measured,
              codec::choice<Measured>({{"time", Measured::time}, {"attenuation", Measured::attenuation}}),
              "What each path's value is");
  options.add("length-unit", length_unit, codec::length(), "The unit of the positions, such as 1m or 1mm");
  options.add("time-unit", time_unit, codec::positive(), "The unit of the times, in seconds");
  options.add(
      "background", background, codec::real(0),
      "Of the water: m/s, or attenuation per mm (default: the paths' median speed, or no attenuation)");
  options.add("voxel-size", voxel_size, codec::length(),
              "A voxel's side (default: so that the volume holds the transducers)");
  PrecisionOption::declare(options);
  SystemOptions::declare(options);
}

UltrasoundResult reconstruct_paths(const io::PathTable& table, const UltrasoundOptions& options,
                                   Monitor& monitor) {
  const Stopwatch clock;
  const Interruptible scope(monitor);
  UltrasoundOptions used = validated(options);
  used.solver.tval3.model = used.solver.tval3.model.value_or(Tval3Model::l2);
  const std::vector<SoundPath> paths = paths_of(table, options);
  UltrasoundResult result{grid_for(paths, options), {}, {{*options.shape}}};
  std::vector<double> data = table.values;
  const bool timed = options.measured == Measured::time;
  const double background = timed ? to_delays(paths, data, options, monitor) : options.background.value_or(0);
  if (!timed) data = excess_attenuations(paths, data, background);

  // A path crosses about as many voxels as the volume is wide, and each is kept twice, in 4 or 6 bytes.
  const Device device = Device::open(options.resources);
  const Index entries =
      std::ssize(paths) * std::max({result.grid.shape.z, result.grid.shape.y, result.grid.shape.x});
  options.require_room(device, std::ssize(paths), entries * (options.precision == Precision::fast ? 2 : 3),
                       sizeof(float));
  const auto a = path_operator<float>(device, paths, result.grid, options.precision);
  result.report.timings.push_back({"trace", clock.seconds()});
  const Vector<float> x = solve_system<float>(*a, {data.begin(), data.end()}, used, result.report, monitor);
  timed ? to_sound_speed(x, background) : to_attenuation(x, background);
  result.volume = to_host(x.block());
  return result;
}

SolveReport reconstruct_paths(const io::PathTable& table, const UltrasoundOptions& options,
                              const OutputOptions& output, Monitor& monitor) {
  UltrasoundOptions used = options;
  const Grid grid = grid_for(paths_of(table, options), options);
  StackInfo info{grid.shape,
                 DataType::float32,
                 {.voxel_size = {{grid.voxel.z, grid.voxel.y, grid.voxel.x}},
                  .settings = settings_of("ultrasound", Options(&used))}};
  info.metadata.settings.emplace_back("origin (z, y, x) in mm",
                                      fmt::format("{},{},{}", grid.origin.z, grid.origin.y, grid.origin.x));
  const std::unique_ptr<Writer> writer = create_stack(output.path, info, {.overwrite = output.overwrite});
  options.files.check_plot(output.overwrite);
  const UltrasoundResult result = reconstruct_paths(table, options, monitor);
  writer->write(0, grid.shape.z, reinterpret_cast<const std::byte*>(result.volume.data()));
  writer->commit();
  options.files.write_plot(result.report.solver, output.overwrite);
  return result.report;
}

}  // namespace tomolith
