#pragma once

#include "tomolith/io/matrices.hpp"
#include "tomolith/tasks/solve.hpp"
#include "tomolith/tomo/ultrasound.hpp"

namespace tomolith {

enum class Measured { time, attenuation };

struct UltrasoundOptions : SystemOptions, PrecisionOption {
  Measured measured = Measured::time;
  std::optional<double> length_unit;  ///< Millimetres.
  double time_unit = 1;               ///< Seconds.
  std::optional<double> background;
  std::optional<double> voxel_size;

  void declare(Options& options);
};

/// Sound speed in m/s, or attenuation per millimetre.
struct UltrasoundResult {
  Grid grid;  ///< In millimetres.
  std::vector<float> volume;
  SolveReport report;
};

UltrasoundResult reconstruct_paths(const io::PathTable& table, const UltrasoundOptions& options,
                                   Monitor& monitor = Monitor::silent());

/// The same, written to a file.
SolveReport reconstruct_paths(const io::PathTable& table, const UltrasoundOptions& options,
                              const OutputOptions& output, Monitor& monitor = Monitor::silent());

}  // namespace tomolith
