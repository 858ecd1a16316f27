#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tomolith/core/options.hpp"
#include "tomolith/io/stack.hpp"

namespace tomolith {

void declare_setup(Options& options, Setup& setup);

/// `setup` with those fields that `changes` has.
Setup overridden(Setup setup, const Setup& changes);

/// How samples lie in a file that has no header to say so.
struct RawOptions {
  std::optional<Shape> shape;  ///< With one frame, a file holds as many as fit it.
  std::optional<DataType> type;
  Index offset = 0;  ///< The bytes before the samples.
  bool big_endian = false;

  void declare(Options& options);
};

/// What a scan's file leaves out, or what is to be used in place of what it says.
struct ScanOptions {
  std::string dataset;
  std::string flats;
  std::string darks;
  std::optional<Values> values;
  std::string angles;
  std::string mdoc;
  std::optional<double> arc;  ///< Radians.
  bool endpoint = false;
  std::optional<double> pixel_size;  ///< Millimetres.
  std::optional<double> axis_angle;  ///< Radians.
  Setup setup;
  std::string geometry;
  RawOptions raw;

  // For a caller that holds these already. They are no declared options.
  std::vector<double> angle_list;  ///< Radians.
  std::shared_ptr<const Reader> flat_frames;
  std::shared_ptr<const Reader> dark_frames;

  void declare(Options& options);
};

/// A scan on disk. Opening it reads no more than a few rows of images.
struct Scan {
  std::shared_ptr<const Reader> stack;        ///< As stored. A single image is not yet turned into views.
  std::shared_ptr<const Reader> projections;  ///< `(view, row, column)`
  std::shared_ptr<const Reader> flats;        ///< Null if there are none.
  std::shared_ptr<const Reader> darks;        ///< Null if there are none.
  /// The file's, overridden by the options. Each list is empty or has one finite entry per view.
  Metadata metadata;
  /// For each of "projections", "flats", "darks", "angles", "pixel size", "center", "values", "axis angle",
  /// "acquisition order", "prior doses", "shifts", "poses", "white level", "flat places", "energy",
  /// "propagation distance" and the setup's options that is known, the field, file or option that it came
  /// from.
  std::vector<std::pair<std::string, std::string>> sources;
  /// What was assumed or left out in reading it, a short phrase each.
  std::vector<std::string> notes;
  /// What it was opened with. The path is empty for a stack that was open already.
  std::filesystem::path path;
  ScanOptions options;
};

/// A single image is a sinogram `(view, column)`, and opens as a scan of one row. A tilt series takes what
/// the .mdoc, .tlt or .rawtlt beside it says, and `path` may be its .mdoc.
Scan open_scan(const std::filesystem::path& path, const ScanOptions& options = {});

/// The same for a stack that is open already.
Scan make_scan(std::shared_ptr<const Reader> stack, const ScanOptions& options = {});

/// Radians, from a list as `ScanOptions::angles` takes it.
std::vector<double> read_angle_list(const std::filesystem::path& path);

/// Whether a stack is known to be a volume: it has no angles, and a voxel size or the settings that made it.
bool is_volume(const Metadata& metadata);

}  // namespace tomolith
