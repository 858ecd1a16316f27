#pragma once

// The standard tasks, a file for each family.

#include "tomolith/pipeline/stage.hpp"
#include "tomolith/tasks/resources.hpp"
#include "tomolith/tasks/stream.hpp"

namespace tomolith::catalogue {

/// The files of one run.
struct Files {
  /// These throw if a file would be written twice, or read and written.
  void note_input(const std::filesystem::path& path);
  void note_output(const std::filesystem::path& path);

  bool overwrite;
  Monitor& monitor;
  std::vector<std::filesystem::path> inputs;
  std::vector<std::filesystem::path> outputs;
  Shape written;  ///< By the last task that writes.
};

/// What the tasks of one run share.
struct Context : Files {
  ResourceOptions resources;
  std::shared_future<std::vector<Device>> devices;
};

using Setting = std::shared_ptr<Context>;
using Inputs = std::span<const Items>;

void add_file_tasks(Catalogue& all, const Setting& setting);
void add_array_tasks(Catalogue& all, const Setting& setting);
void add_frame_tasks(Catalogue& all, const Setting& setting);
void add_grouping_tasks(Catalogue& all, const Setting& setting);
void add_fourier_tasks(Catalogue& all, const Setting& setting);
void add_tomography_tasks(Catalogue& all, const Setting& setting);
void add_correction_tasks(Catalogue& all, const Setting& setting);
void add_image_tasks(Catalogue& all, const Setting& setting);

/// The shape of the first input's items. Throws for complex ones, and with `images_only` for volumes.
Shape real_shape(Inputs in, bool images_only = false);
/// Throws unless all inputs have items of one shape.
void require_alike(Inputs in);

/// Items of the same kind with other values, so without what was recorded about the old ones.
inline Items like(const Items& items) { return {items.shape, items.count, items.is_complex}; }

/// For the sides of a frame and the counts of items.
Codec<Index> count_codec(Index least = 1);
Codec<double> float_codec();

}  // namespace tomolith::catalogue
