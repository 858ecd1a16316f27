#pragma once

#include "tomolith/tasks/axis.hpp"
#include "tomolith/tasks/resources.hpp"
#include "tomolith/tasks/solver_files.hpp"
#include "tomolith/tomo/fbp.hpp"

namespace tomolith {

struct ReconOptions {
  SelectionOptions selection;
  bool invert = false;
  CenterChoice center;
  bool reverse = false;
  bool flip_columns = false;
  bool average_turns = false;
  Method method = Method::fbp;
  FbpOptions fbp;  ///< Its precision and mask serve every method.
  SolverOptions solver;
  SolverFiles files;
  bool statistical_weights = false;
  std::optional<Index> size;
  std::optional<std::array<Range, 3>> roi;  ///< x, y, z
  std::optional<Vec3> voxel_size;           ///< Millimetres.
  ResourceOptions resources;

  void declare(Options& options);
};

/// All that is settled before a device is needed.
struct ReconPlan {
  /// Checks the options against the scan, and finds the axis.
  ReconPlan(const Sinograms& its_sinograms, const ReconOptions& its_options, Monitor& monitor);

  /// The volume, with its voxel size and the settings that made it.
  StackInfo output() const;
  /// How a folder's slices are numbered.
  WriterOptions numbering() const;

  Sinograms sinograms;
  ReconOptions options;  ///< With the center filled in.
  Selection selection;
  Geometry geometry;  ///< The selected, binned projections, and the volume to write.
};

}  // namespace tomolith
