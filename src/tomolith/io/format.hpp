#pragma once

#include <cmath>
#include <functional>
#include <map>

#include "tomolith/io/angles.hpp"
#include "tomolith/io/file.hpp"
#include "tomolith/io/reader.hpp"
#include "tomolith/io/scan.hpp"

namespace tomolith::io {

/// A stack, and what its file holds beside it.
struct Contents {
  SharedReader stack;
  /// Unset where the file has none. They are opened on demand, so that an option can replace damaged ones.
  /// They give null for a placeholder.
  std::function<SharedReader()> flats;
  std::function<SharedReader()> darks;
  /// The angles as another program stored them, for a scan to check. Unset for those of the stack's metadata.
  std::optional<StoredAngles> angles;
  /// The field that "pixel size", "center" and so on came from, if it is not our own record.
  std::map<std::string, std::string> sources;
  /// The pixel size of what calls itself a volume, should it come with angles. MRC has one cell for both.
  std::optional<double> cell_width;
  /// Its angles are those that an electron microscope's stage reported.
  bool from_microscope = false;
  /// IMOD reverses its rows.
  bool upside_down = false;
  /// The stack gives the last row of its images first, so flats and darks from other files must too.
  bool has_reversed_rows = false;

  /// Set where flats and darks lie among the views: all of them, as stored. It is `stack` if none is a view.
  SharedReader all_frames;

  const SharedReader& as_stored() const { return all_frames ? all_frames : stack; }
  /// For IMOD's axis angle. Reversed rows show the specimen from its other side, with the same handedness.
  double axis_in_file_order(double angle) const {
    return upside_down ? std::remainder(std::numbers::pi - angle, 2 * std::numbers::pi) : angle;
  }
};

/// A kind of file. Each is defined in a source file of its own and listed in `formats()`.
struct Format {
  std::string_view name;
  std::vector<std::string_view> extensions;  ///< In lower case. The first is the usual one.
  std::vector<std::string_view> signatures;  ///< What such a file starts with.
  Contents (*open)(const Path& path, const std::string& dataset);
  std::unique_ptr<Writer> (*create)(const Path& path, const StackInfo& info, const WriterOptions& options);
  bool has_datasets = false;
  bool holds_flats = false;
  bool (*recognises)(const File& file) = nullptr;  ///< For a format without a signature at its start.
};

std::span<const Format> formats();
/// Whether an output of this name is a folder of slices.
bool names_folder(const Path& path);
/// The format that has the extension of `path`, or null.
const Format* format_named(const Path& path);

/// Opens one file, in the format of its signature or else its extension. With a shape in `raw`, one without
/// the extension of a format is bare samples.
Contents open_file(const Path& path, const std::string& dataset, const RawOptions& raw = {});

}  // namespace tomolith::io
