#pragma once

#include "tomolith/align/scan.hpp"
#include "tomolith/tasks/axis.hpp"
#include "tomolith/tasks/correction_options.hpp"
#include "tomolith/tasks/resources.hpp"
#include "tomolith/tasks/slab.hpp"
#include "tomolith/tasks/solver_files.hpp"
#include "tomolith/tomo/fbp.hpp"

namespace tomolith {

struct ReconOptions {
  SelectionOptions selection;
  bool invert = false;
  CenterChoice center;
  Setup setup;  ///< In place of the scan's.
  bool reverse = false;
  bool flip_columns = false;
  bool average_turns = false;
  CorrectionOptions corrections;
  std::string alignment;
  std::optional<AlignMode> align;
  AlignOptions aligning;  ///< Its mode is `align`.
  /// For a caller that holds one already. It is no declared option.
  std::shared_ptr<const Alignment> known_alignment;
  SlabOptions slab;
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
  /// Without the resources.
  void declare_job(Options& options);
};

/// All that is settled before the reconstruction starts.
struct ReconPlan {
  /// Checks the options against the scan, finds the axis and aligns the views.
  ReconPlan(const Sinograms& raw, const ReconOptions& its_options, Monitor& monitor);

  /// The volume, with its voxel size and the settings that made it.
  StackInfo output() const;
  /// How a folder's slices are numbered.
  WriterOptions numbering() const;
  double pixel_size() const { return sinograms.scan().metadata.pixel_size.value_or(1); }

  ReconOptions
      options;  ///< With the center, the setup, the physics, the alignment and the levelling filled in.
  Sinograms sinograms;
  /// All that there is to reconstruct, in voxels of a raw pixel. It is empty where the selected rows are the
  /// slices.
  std::optional<Grid> frame;
  OutputLayout layout;
  Selection selection;  ///< With the further rows that levelling or a cone takes.
  Geometry geometry;    ///< The selected, binned projections, and the volume to reconstruct.
};

}  // namespace tomolith
