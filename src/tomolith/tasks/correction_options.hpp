#pragma once

// The options of the corrections. `recon` has them all, and each task and Python call its own, by the same
// names.

#include "tomolith/core/options.hpp"
#include "tomolith/correct/distortion.hpp"
#include "tomolith/correct/stripes.hpp"

namespace tomolith {

struct Metadata;
struct Paganin;
struct Zingers;

struct ZingerOptions {
  std::optional<double> threshold;
  std::optional<Index> size;

  void declare(Options& options);
  Zingers settled() const;
};

struct DriftOptions {
  std::optional<Area> region;

  void declare(Options& options);
  /// Within frames of `shape`. Throws if there is none.
  Area settled(Shape shape) const;
};

struct DistortionOptions {
  /// A file is read at once, so that its numbers are what is recorded and sent.
  std::optional<Distortion> lens;

  void declare(Options& options);
};

struct RingOptions {
  Rings mode = Rings::none;
  std::optional<Index> size;

  void declare(Options& options);
  Stripes settled(double center) const;
};

struct PhaseOptions {
  std::optional<double> delta_beta;
  std::optional<double> energy;    ///< keV
  std::optional<double> distance;  ///< Millimetres.

  void declare(Options& options);
  /// With what the file knows in place of what is not given.
  PhaseOptions completed(const Metadata& file) const;
  /// The pixel's sides are those at the object. Throws, naming all that is missing.
  Paganin settled(std::optional<std::array<double, 2>> width_and_height, double magnification) const;
};

struct HardeningOptions {
  std::vector<double> terms;

  void declare(Options& options);
};

enum class FlatMode { mean, interpolate };
enum class Phase { none, paganin };

/// In the order in which they apply.
struct CorrectionOptions {
  bool removes_zingers = false;
  ZingerOptions zingers;
  FlatMode flat_mode = FlatMode::mean;
  DriftOptions drift;
  DistortionOptions distortion;
  RingOptions rings;
  Phase phase = Phase::none;
  PhaseOptions physics;
  HardeningOptions hardening;

  void declare(Options& options);
};

}  // namespace tomolith
