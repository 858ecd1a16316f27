#include "tomolith/io/scan_setup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numbers>

#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

Codec<double> signed_length() {
  const Codec<double> size = codec::length();
  return {size.hint,
          [size](std::string_view text) {
            return text.starts_with('-') ? -size.parse(text.substr(1)) : size.parse(text);
          },
          [size](double value) { return (value < 0 ? "-" : "") + size.format(std::abs(value)); }};
}

}  // namespace

void declare_distances(Options& options, Setup& setup) {
  options
      .add("source-axis-distance", setup.source_axis_distance, codec::length(),
           "From the source to the axis; with the next, the beam is a cone")
      .aliases = {"sod"};
  options
      .add("source-detector-distance", setup.source_detector_distance, codec::length(),
           "From the source to the detector")
      .aliases = {"sdd"};
}

void declare_setup(Options& options, Setup& setup) {
  options.group("Cone beam and tilts");
  declare_distances(options, setup);
  options.add("center-row", setup.center_row, codec::real(),
              "The detector row that is level with the source (default: the middle)");
  options.add("pixel-height", setup.pixel_height, codec::length(),
              "From row to row (default: the pixel size)");
  options
      .add("detector-roll", setup.detector_roll, codec::degrees(),
           "In its plane; above 0, the axis lies at larger columns in later rows")
      .aliases = {"roll"};
  options
      .add("detector-pitch", setup.detector_pitch, codec::degrees(),
           "Above 0, later rows lean away from the source")
      .aliases = {"pitch"};
  options
      .add("detector-yaw", setup.detector_yaw, codec::degrees(),
           "Above 0, later columns lean away from the source")
      .aliases = {"yaw"};
  options.add("lamino-angle", setup.lamino_angle, codec::degrees(),
              "Laminography: 0 is tomography, and above 0 the beam runs towards smaller z");
  options.add("helical-pitch", setup.helical_pitch, signed_length(),
              "How far the source moves along z in a turn, such as -4mm");
}

Setup overridden(Setup setup, const Setup& changes) {
  each_setup_field(
      [](const char*, char, auto& field, const auto& change) { field = change ? change : field; }, setup,
      changes);
  return setup;
}

namespace io {

void use_poses(std::vector<Pose> poses, Metadata& metadata) {
  metadata.angles.clear();
  for (const Pose& pose : poses) {
    const double last = metadata.angles.empty() ? 0 : metadata.angles.back();
    metadata.angles.push_back(last + std::remainder(pose.angle() - last, 2 * std::numbers::pi));
  }
  metadata.pixel_size = length(poses.front().column);
  metadata.center.reset();
  metadata.setup = {};
  metadata.poses = std::move(poses);
}

bool settle_poses(const ScanOptions& options, const std::optional<GeometryFile>& file, Scan& scan) {
  Metadata& metadata = scan.metadata;
  if (!file && metadata.poses.empty()) return false;
  const std::string source = file ? options.geometry : "the file's metadata";
  if (options.setup != Setup{} || options.arc || options.pixel_size || options.axis_angle ||
      !options.angles.empty() || !options.angle_list.empty()) {
    throw InputError(
        fmt::format("{} gives the pose of each view; leave out the options for angles, distances, tilts and "
                    "the pixel size",
                    source));
  }
  const Shape shape = scan.projections->info().shape;
  const Shape given = file ? Shape{std::ssize(file->views), file->rows, file->columns}
                           : Shape{std::ssize(metadata.poses), shape.y, shape.x};
  if (given != shape) {
    throw InputError(fmt::format("the poses in {} are for projections of {}, but these are {}", source,
                                 to_string(given), to_string(shape)));
  }
  use_poses(file ? file->views : metadata.poses, metadata);
  if (file) {
    metadata.volume = file->volume;
    metadata.column_shifts = metadata.row_shifts = {};
  }
  for (const char* field : {"poses", "angles", "pixel size"}) scan.sources.emplace_back(field, source);
  return true;
}

void settle_setup(const ScanOptions& options, const std::map<std::string, std::string>& sources, Scan& scan) {
  Metadata& metadata = scan.metadata;
  const auto list = [&](const char* field, bool is_option = false) {
    scan.sources.emplace_back(field, is_option                 ? fmt::format("--{}", field)
                                     : sources.contains(field) ? sources.at(field)
                                                               : "the file's metadata");
  };
  metadata.setup = overridden(metadata.setup, options.setup);
  each_setup_field(
      [&](const char* field, char, const auto& value, const auto& option) {
        if (value) list(field, option.has_value());
      },
      metadata.setup, options.setup);
  if (metadata.white_level) list("white level");
  if (metadata.energy) list("energy");
  if (metadata.propagation_distance) list("propagation distance");
  if (!metadata.flat_places.empty()) list("flat places");

  if (metadata.column_shifts.empty() && metadata.row_shifts.empty()) return;
  const Index views = scan.projections->info().shape.z;
  for (std::vector<double>* shifts : {&metadata.column_shifts, &metadata.row_shifts}) {
    if (shifts->empty()) shifts->resize(views);
    if (std::ssize(*shifts) != views ||
        !std::ranges::all_of(*shifts, [](double shift) { return std::isfinite(shift); }))
      throw InputError(fmt::format("the file has {} shifts, but needs a finite one for each of {} views",
                                   shifts->size(), views));
  }
  list("shifts");
}

}  // namespace io
}  // namespace tomolith
