#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tomolith/core/data_type.hpp"
#include "tomolith/core/grid.hpp"
#include "tomolith/core/values.hpp"

namespace tomolith {

/// What a file says about its samples. Every writer records all of it, and every reader gives it back.
struct Metadata {
  std::optional<std::array<double, 3>> voxel_size;  ///< Of a volume: `(z, y, x)` in millimetres.
  std::optional<double> pixel_size;                 ///< Of projections, after any optics, in millimetres.
  std::vector<double> angles;                       ///< One per view, in radians.
  std::optional<double> center;                     ///< The detector column of the rotation axis.
  std::optional<Values> values;
  /// Of a tilt series: radians from the image's Y to the tilt axis, turning as X does towards Y.
  std::optional<double> axis_angle;
  /// For each view, its place in time among all that were taken, from 0. Empty if unknown.
  std::vector<Index> acquisition_order;
  /// For each view, the electrons per square Angstrom before it. Empty if unknown.
  std::vector<double> prior_doses;
  /// A reader sets the distances only where it knows the beam to be a cone. The pixel size is then the
  /// detector's.
  Setup setup;
  /// For each view, how many columns and rows its content has moved. Either is empty if it has not.
  std::vector<double> column_shifts;
  std::vector<double> row_shifts;
  /// Free poses, one per view. They stand in place of the angles, the center, the pixel size and the setup.
  std::vector<Pose> poses;
  std::optional<Grid> volume;         ///< The voxels that a scan is meant for, in place of the default ones.
  std::optional<double> white_level;  ///< The counts of the open beam, for a scan without flats.
  /// For each frame of a scan's flats, how many views were taken before it. Empty if unknown.
  std::vector<Index> flat_places;
  std::optional<double> energy;                ///< Of the beam, in keV.
  std::optional<double> propagation_distance;  ///< From the sample to the detector, in millimetres.
  /// The values that the lowest and the highest integer of the samples' type stand for.
  std::optional<std::array<double, 2>> sample_range;
  /// The names of the fields in a vendor's file that were read, and that were not. No writer records them.
  std::vector<std::string> fields_used;
  std::vector<std::string> fields_ignored;
  /// How the file was made, as names and values.
  std::vector<std::pair<std::string, std::string>> settings;
};

/// Calls `function` for each list that has one entry per view, with that list of each of `metadata`.
template <class Function, class... All>
void each_view_list(const Function& function, All&... metadata) {
  function(metadata.angles...);
  function(metadata.acquisition_order...);
  function(metadata.prior_doses...);
  function(metadata.column_shifts...);
  function(metadata.row_shifts...);
  function(metadata.poses...);
}

template <class T>
std::vector<T> taken_at(const std::vector<T>& values, std::span<const Index> places) {
  std::vector<T> taken;
  taken.reserve(places.size());
  for (const Index place : places) taken.push_back(values.at(place));
  return taken;
}

/// Keeps the entries of `views` in each list that is known.
inline void keep_views(Metadata& metadata, std::span<const Index> views) {
  each_view_list([&](auto& list) { list = list.empty() ? list : taken_at(list, views); }, metadata);
  for (Index& place : metadata.flat_places)
    place = std::count_if(views.begin(), views.end(), [&](Index view) { return view < place; });
}

/// A stack of equally sized frames. A single image is a stack of one.
struct StackInfo {
  Shape shape;
  DataType type = DataType::float32;
  Metadata metadata;
};

class Reader {
 public:
  virtual ~Reader() = default;

  virtual const StackInfo& info() const = 0;
  /// The format and the place in the file, for people: "HDF5 /exchange/data".
  virtual std::string description() const = 0;
  /// What was assumed or left out in opening it, such as gaps in a folder. A short phrase each.
  virtual std::vector<std::string> notes() const { return {}; }

  /// Fills `out` with `(frames, rows, columns)` samples of `info().type`. The ranges are closed and have
  /// step 1. Many threads may read at once, and a read uses no threads of its own.
  virtual void read(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const = 0;
  /// The same, converted to float32.
  void read_float(std::span<const Index> frames, Range rows, Range columns, float* out) const;
};

/// Output appears under its name only on `commit`. A writer destroyed before that leaves nothing behind.
class Writer {
 public:
  virtual ~Writer() = default;

  /// Writes `count` whole frames from `first`. Many threads may write at once, in any order.
  virtual void write(Index first, Index count, const std::byte* samples) = 0;
  /// Throws unless every frame was written.
  virtual void commit() = 0;
};

struct WriterOptions {
  bool overwrite = false;
  /// In a folder, frame `i` goes to the file numbered `first_number + i * number_step`.
  Index first_number = 0;
  Index number_step = 1;
  /// Stored beside the projections of a scan. Only HDF5 can hold them.
  std::shared_ptr<const Reader> flats;
  std::shared_ptr<const Reader> darks;
};

/// Opens a file, a folder of images or a pattern such as "proj_*.tif". `dataset` is a path inside HDF5
/// or Zarr.
std::shared_ptr<const Reader> open_stack(const std::filesystem::path& path, const std::string& dataset = "");

/// A reader over samples in memory, which `samples` keeps alive.
std::shared_ptr<const Reader> memory_stack(StackInfo info, std::shared_ptr<const void> samples);

/// Whether the format that `create_stack` picks for `path` can hold flats and darks. The others refuse them.
bool holds_flats(const std::filesystem::path& path);

/// The format follows the extension. A folder, or a name without an extension, gets one TIFF per frame.
std::unique_ptr<Writer> create_stack(const std::filesystem::path& path, const StackInfo& info,
                                     const WriterOptions& options = {});

}  // namespace tomolith
