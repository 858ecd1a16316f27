#pragma once

#include "tomolith/linalg/sparse_rows.hpp"
#include "tomolith/tomo/geometry.hpp"
#include "tomolith/tomo/precision.hpp"

namespace tomolith {

/// A straight path, in the grid's unit of length. For a plane, use one slice and its `z` at both ends.
struct SoundPath {
  Vec3 emitter;
  Vec3 receiver;
};

/// The operator from `grid` to `{1, 1, paths}` whose entries are the length of each path in each voxel.
/// `Precision::fast` keeps them in 16 bits, which is within 5e-5 (L2). Throws if no path crosses the grid.
template <class T>
std::unique_ptr<BasicOperator<T>> path_operator(const Device& device, std::span<const SoundPath> paths,
                                                const Grid& grid, Precision precision = Precision::fast);

/// The same lengths as rows on the host.
template <class T>
SparseRows<T> trace_paths(const Device& device, std::span<const SoundPath> paths, const Grid& grid);

/// The smallest grid of `shape` with cubic voxels, centred on the transducers, that holds them all.
Grid grid_around(std::span<const SoundPath> paths, Shape shape);

// The unknown is the difference from the background, which also fills all space outside the grid. So voxels
// that no path meets stay background, and float keeps the small contrasts of tissue.

/// The data for `path_operator` from times of flight: `time - length / background_speed`. The unknown is then
/// `1 / speed - 1 / background_speed`. Throws for a time that is negative or not finite.
std::vector<double> delays(std::span<const SoundPath> paths, std::span<const double> times,
                           double background_speed);
/// The median of `length / time`, as a background speed where none is known.
double typical_speed(std::span<const SoundPath> paths, std::span<const double> times);
/// Turns that unknown into sound speed, in place. Speeds are capped at 100 times the background's.
template <class T>
void to_sound_speed(const Vector<T>& x, double background_speed);

/// The data from total attenuations, in dB or nepers: `attenuation - length * background`.
std::vector<double> excess_attenuations(std::span<const SoundPath> paths,
                                        std::span<const double> attenuations, double background);
/// Turns their unknown into attenuation per length, in place.
template <class T>
void to_attenuation(const Vector<T>& x, double background);

/// Every path from `emitters` to `receivers` points, which are spread evenly over a bowl: the half ellipsoid
/// that fits `grid`, with its rim in the top face. Round a single slice they lie on a ring. The defaults give
/// 1.6 million paths.
std::vector<SoundPath> bowl_paths(const Grid& grid, Index emitters = 1000, Index receivers = 1600);

}  // namespace tomolith
