#include "tomolith/tomo/ultrasound.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <utility>

#include "tomolith/core/error.hpp"
#include "tomolith/core/statistics.hpp"
#include "tomolith/linalg/map.hpp"
#include "tomolith/linalg/sparse_operator.hpp"
#include "tomolith/tomo/ultrasound.kernel.hpp"

namespace tomolith {
namespace {

using Axes = std::array<double, 3>;
template <class T>
using Chord =
    std::conditional_t<std::is_same_v<T, float>, dialect::with_float::Chord, dialect::with_double::Chord>;
template <class T>
using PathEntry = std::conditional_t<std::is_same_v<T, float>, dialect::with_float::PathEntry,
                                     dialect::with_double::PathEntry>;

Axes axes_of(Vec3 v) { return {v.z, v.y, v.x}; }
Axes axes_of(Shape shape) { return {1.0 * shape.z, 1.0 * shape.y, 1.0 * shape.x}; }

double length_of(const SoundPath& path) {
  const Vec3 way = path.receiver + -1 * path.emitter;
  return std::sqrt(way.x * way.x + way.y * way.y + way.z * way.z);
}

void require_paths(std::span<const SoundPath> paths) {
  if (paths.empty() || std::ssize(paths) > Matrix::longest_side)
    throw InputError(
        fmt::format("there are {} paths; give from 1 to {}", paths.size(), Matrix::longest_side));
  const auto bad =
      std::ranges::find_if(paths, [](const SoundPath& path) { return !std::isfinite(length_of(path)); });
  if (bad != paths.end()) {
    throw InputError(
        fmt::format("path {} (counting from 0) has a position that is NaN or infinite", bad - paths.begin()));
  }
}

void require_grid(const Grid& grid) {
  const Axes size = axes_of(grid.shape);
  if (std::ranges::min(size) < 1 || size[0] * size[1] * size[2] > Matrix::longest_side) {
    throw InputError(fmt::format("a grid of {} must have from 1 to {} voxels", to_string(grid.shape),
                                 Matrix::longest_side));
  }
  if (!std::ranges::all_of(axes_of(grid.voxel),
                           [](double side) { return side > 0 && std::isfinite(side); }) ||
      !std::isfinite(grid.origin.x + grid.origin.y + grid.origin.z)) {
    throw InputError("the grid needs a positive voxel size and a finite position");
  }
}

/// Clipping in double keeps the kernel's numbers small, wherever the transducers are.
template <class T>
Chord<T> clip(const SoundPath& path, const Grid& grid) {
  const double length = length_of(path);
  if (length == 0) return {};
  const Axes size = axes_of(grid.shape);
  Axes start{};  // In voxels from the grid's corner.
  Axes slope{};  // Voxels per length.
  double enter = 0;
  double leave = length;
  for (int k = 0; k < 3; ++k) {
    const double voxel = axes_of(grid.voxel)[k];
    start[k] = (axes_of(path.emitter)[k] - axes_of(grid.origin)[k]) / voxel + 0.5;
    slope[k] = (axes_of(path.receiver)[k] - axes_of(path.emitter)[k]) / voxel / length;
    if (slope[k] == 0) {
      if (start[k] < 0 || start[k] > size[k]) return {};
      continue;
    }
    const double low = -start[k] / slope[k];
    const double high = (size[k] - start[k]) / slope[k];
    enter = std::max(enter, std::min(low, high));
    leave = std::min(leave, std::max(low, high));
  }
  if (!(enter < leave)) return {};
  Chord<T> chord{.length = static_cast<T>(leave - enter)};
  for (int k = 0; k < 3; ++k) {
    const double at = start[k] + enter * slope[k];
    const double voxel = std::clamp(std::floor(at), 0.0, size[k] - 1);
    const double first = slope[k] == 0 ? length : (voxel + (slope[k] > 0 ? 1 : 0) - at) / slope[k];
    chord.voxel[k] = static_cast<int>(voxel);
    chord.first[k] = static_cast<T>(std::clamp(first, 0.0, length));
    chord.pitch[k] = static_cast<T>(std::copysign(std::min(1 / std::abs(slope[k]), length), slope[k]));
  }
  return chord;
}

/// `measured - length * background`, for values from `least` up.
std::vector<double> beyond_background(const char* what, std::span<const SoundPath> paths,
                                      std::span<const double> measured, double least, double background) {
  require_paths(paths);
  if (measured.size() != paths.size())
    throw InputError(fmt::format("there are {} paths, but {} values", paths.size(), measured.size()));
  std::vector<double> rest(paths.size());
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (!std::isfinite(measured[i]) || measured[i] < least)
      throw InputError(
          fmt::format("path {} (counting from 0) has the {} {}; leave it out", i, what, measured[i]));
    rest[i] = measured[i] - length_of(paths[i]) * background;
  }
  return rest;
}

double slowness_of(double speed) {
  if (!(speed > 0) || !std::isfinite(speed))
    throw InputError(fmt::format("the background speed is {}, but must be positive", speed));
  return 1 / speed;
}

/// Points of a Fibonacci spiral, which starts `turn` of the way round.
std::vector<Vec3> bowl_points(const Grid& grid, Index count, double turn) {
  const Vec3 side{grid.voxel.x * grid.shape.x, grid.voxel.y * grid.shape.y, grid.voxel.z * grid.shape.z};
  const Vec3 corner = grid.origin + -0.5 * grid.voxel;
  const bool is_ring = grid.shape.z == 1;
  std::vector<Vec3> points;
  for (Index i = 0; i < count; ++i) {
    const double depth = is_ring ? 0.5 : (i + 0.5) / count;
    const double radius = is_ring ? 1 : std::sqrt(1 - depth * depth);
    const double angle = 2 * std::numbers::pi * (is_ring ? (i + turn) / count : i * std::numbers::phi + turn);
    points.push_back(corner + Vec3{side.x * (1 + radius * std::cos(angle)) / 2,
                                   side.y * (1 + radius * std::sin(angle)) / 2, side.z * (1 - depth)});
  }
  return points;
}

}  // namespace

template <class T>
SparseRows<T> trace_paths(const Device& device, std::span<const SoundPath> paths, const Grid& grid) {
  require_paths(paths);
  require_grid(grid);
  const Index count = std::ssize(paths);
  const Array<Chord<T>> chords(device, {count, 1, 1});
  stream_in(chords.template as<std::byte>(), [&](Index first, Index some, std::byte* host) {
    for (Index i = 0; i < some; ++i) reinterpret_cast<Chord<T>*>(host)[i] = clip<T>(paths[first + i], grid);
  });
  const Array<Index> counts(device, {1, 1, count});
  launch(device, kernels::trace_chords<T>, counts.shape(), chords, grid.shape, false, counts, {});
  std::vector<Index> lengths(count + 1);
  download(counts, lengths.data());
  SparseRows<T> rows(Device::cpu(device.threads()), grid.shape.size(), std::move(lengths));
  upload(rows.offsets.data(), counts);

  static_assert(sizeof(PathEntry<T>) == sizeof(typename SparseRows<T>::Entry));
  const View<PathEntry<T>> on_host = rows.entries.template as<PathEntry<T>>();
  const bool in_place = device.kind() == DeviceKind::cpu;
  const Array<PathEntry<T>> traced(device, in_place ? Shape{} : on_host.shape());
  launch(device, kernels::trace_chords<T>, counts.shape(), chords, grid.shape, true, counts,
         in_place ? on_host : traced);
  download(traced, on_host.data());
  return rows;
}

template <class T>
std::unique_ptr<BasicOperator<T>> path_operator(const Device& device, std::span<const SoundPath> paths,
                                                const Grid& grid, Precision precision) {
  SparseRows<T> rows = trace_paths<T>(device, paths, grid);
  if (rows.entries.size() == 0) {
    throw InputError(
        fmt::format("none of the {} paths crosses the grid; check its position, and that positions and "
                    "voxels have the same unit",
                    paths.size()));
  }
  return sparse_operator(device, std::move(rows), grid.shape, false, precision == Precision::fast);
}

Grid grid_around(std::span<const SoundPath> paths, Shape shape) {
  require_paths(paths);
  require_grid({shape});
  Axes low = axes_of(paths.front().emitter);
  Axes high = low;
  for (const SoundPath& path : paths) {
    for (int k = 0; k < 3; ++k) {
      low[k] = std::min({low[k], axes_of(path.emitter)[k], axes_of(path.receiver)[k]});
      high[k] = std::max({high[k], axes_of(path.emitter)[k], axes_of(path.receiver)[k]});
    }
  }
  double side = 0;
  for (int k = 0; k < 3; ++k) side = std::max(side, (high[k] - low[k]) / axes_of(shape)[k]);
  if (side == 0) throw InputError("all transducers are in one place");
  Grid grid = Grid::centered(shape, {side, side, side});
  grid.origin = grid.origin + 0.5 * Vec3{low[2] + high[2], low[1] + high[1], low[0] + high[0]};
  return grid;
}

std::vector<double> delays(std::span<const SoundPath> paths, std::span<const double> times,
                           double background_speed) {
  return beyond_background("time of flight", paths, times, 0, slowness_of(background_speed));
}

double typical_speed(std::span<const SoundPath> paths, std::span<const double> times) {
  const std::vector<double> checked = beyond_background("time of flight", paths, times, 0, 0);
  std::vector<double> speeds;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (checked[i] > 0 && length_of(paths[i]) > 0) speeds.push_back(length_of(paths[i]) / checked[i]);
  }
  if (speeds.empty()) throw InputError("no path has both a length and a time of flight");
  return median(std::move(speeds));
}

template <class T>
void to_sound_speed(const Vector<T>& x, double background_speed) {
  const double slowness = slowness_of(background_speed);
  map(kernels::slowness_to_speed<T>, x, slowness, slowness / 100);
}

std::vector<double> excess_attenuations(std::span<const SoundPath> paths,
                                        std::span<const double> attenuations, double background) {
  if (!std::isfinite(background)) throw InputError("the background attenuation is NaN or infinite");
  return beyond_background("attenuation", paths, attenuations, -HUGE_VAL, background);
}

template <class T>
void to_attenuation(const Vector<T>& x, double background) {
  map(kernels::add_background<T>, x, background);
}

std::vector<SoundPath> bowl_paths(const Grid& grid, Index emitters, Index receivers) {
  require_grid(grid);
  if (emitters < 1 || receivers < 1 || emitters > Matrix::longest_side / receivers) {
    throw InputError(fmt::format("{} emitters and {} receivers must give from 1 to {} paths", emitters,
                                 receivers, Matrix::longest_side));
  }
  const std::vector<Vec3> ends = bowl_points(grid, receivers, 0.5);
  std::vector<SoundPath> paths;
  paths.reserve(emitters * receivers);
  for (const Vec3& emitter : bowl_points(grid, emitters, 0)) {
    for (const Vec3& receiver : ends) paths.push_back({emitter, receiver});
  }
  return paths;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define TOMOLITH_ULTRASOUND(T)                                                                        \
  template SparseRows<T> trace_paths(const Device&, std::span<const SoundPath>, const Grid&);         \
  template std::unique_ptr<BasicOperator<T>> path_operator(const Device&, std::span<const SoundPath>, \
                                                           const Grid&, Precision);                   \
  template void to_sound_speed(const Vector<T>&, double);                                             \
  template void to_attenuation(const Vector<T>&, double)
// NOLINTEND(bugprone-macro-parentheses)
TOMOLITH_ULTRASOUND(float);
TOMOLITH_ULTRASOUND(double);

}  // namespace tomolith
