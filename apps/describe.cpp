#include "describe.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <numbers>

#include "tomolith/core/error.hpp"
#include "tomolith/io/picture.hpp"
#include "tomolith/io/record.hpp"
#include "tomolith/tasks/scan_geometry.hpp"
#include "tomolith/tomo/angles.hpp"

namespace tomolith::app {
namespace {

constexpr double degree = std::numbers::pi / 180;

std::string line(std::string_view name, std::string_view value, std::string_view source = "") {
  return source.empty() ? fmt::format("{:<13}{}\n", name, value)
                        : fmt::format("{:<13}{:<36} from {}\n", name, value, source);
}

Json stack_json(const Reader& stack) {
  const Shape shape = stack.info().shape;
  return {{"shape", {shape.z, shape.y, shape.x}}, {"dtype", to_string(stack.info().type)}};
}

std::string stack_text(const Reader& stack) {
  return fmt::format("{} {}", to_string(stack.info().shape), to_string(stack.info().type));
}

void describe_volume(const Scan& scan, Result& result) {
  result.json = stack_json(*scan.stack);
  result.text = line("volume", stack_text(*scan.stack), scan.stack->description());
  const auto& voxel = scan.metadata.voxel_size;
  result.json["voxel_size_mm"] = voxel ? Json(*voxel) : Json();
  result.text +=
      line("voxel size", voxel ? fmt::format("{} x {} x {}", format_length((*voxel)[0]),
                                             format_length((*voxel)[1]), format_length((*voxel)[2]))
                               : "unknown; values are per pixel");
  result.json["notes"] = scan.stack->notes();
}

/// `add(name, key, value, text, label)` shows one fact.
template <class Add>
void describe_scanner(const Metadata& known, const Add& add) {
  const std::map<std::string_view, const char*> labels{
      {"source-axis-distance", "sod"}, {"source-detector-distance", "sdd"},
      {"detector-roll", "roll"},       {"detector-pitch", "pitch"},
      {"detector-yaw", "yaw"},         {"helical-pitch", "helix"}};
  each_setup_field(
      [&](const char* name, char unit, std::optional<double> value) {
        if (!value) return;
        const std::string text = unit == 'l'   ? (*value < 0 ? "-" : "") + format_length(std::abs(*value))
                                 : unit == 'a' ? fmt::format("{:.6g} degrees", *value / degree)
                                               : fmt::format("{:.6g}", *value);
        add(name, io::setup_key(name, unit == 'l' ? unit : ' ').c_str(),
            unit == 'a' ? *value / degree : *value, text, labels.contains(name) ? labels.at(name) : name);
      },
      known.setup);
  if (!known.column_shifts.empty()) {
    double most = 0;
    for (std::size_t v = 0; v < known.column_shifts.size(); ++v)
      most = std::max(most, std::hypot(known.column_shifts[v], known.row_shifts[v]));
    add("shifts", "shifts", {{"x", known.column_shifts}, {"y", known.row_shifts}},
        fmt::format("up to {:.4g} pixels", most));
  }
  if (known.white_level)
    add("white level", "white_level", *known.white_level, fmt::format("{:.6g}", *known.white_level));
  if (known.energy) add("energy", "energy_kev", *known.energy, fmt::format("{:.6g} keV", *known.energy));
  if (const auto& distance = known.propagation_distance)
    add("propagation distance", "propagation_distance_mm", *distance, format_length(*distance),
        "propagation");
  if (std::vector<Index> places = known.flat_places; !places.empty()) {
    places.erase(std::unique(places.begin(), places.end()), places.end());
    add("flat places", "flat_places", known.flat_places,
        places.size() > 6 ? fmt::format("at {} places among the views", places.size())
                          : fmt::format("after {} views", fmt::join(places, ", ")));
  }
  if (!known.fields_used.empty())
    add("fields used", "fields_used", known.fields_used,
        fmt::format("{}", fmt::join(known.fields_used, ", ")));
  if (!known.fields_ignored.empty())
    add("fields ignored", "fields_ignored", known.fields_ignored,
        fmt::format("{}", fmt::join(known.fields_ignored, ", ")));
}

void describe_projections(const Scan& scan, Result& result) {
  const Metadata& known = scan.metadata;
  result.json = stack_json(*scan.projections);
  const auto add = [&](const char* name, const char* key, Json value, const std::string& text,
                       std::string_view label = {}) {
    const auto source = std::ranges::find(scan.sources, name, &std::pair<std::string, std::string>::first);
    if (key != nullptr) result.json[key] = std::move(value);
    // Only the last word of a long name fits its column.
    const std::string_view whole = label.empty() ? name : label;
    result.text += line(whole.size() > 12 ? whole.substr(whole.rfind(' ') + 1) : whole, text,
                        source != scan.sources.end() ? source->second : "");
  };
  add("projections", nullptr, {}, stack_text(*scan.projections));
  for (const auto& [name, frames] : {std::pair{"flats", scan.flats}, {"darks", scan.darks}}) {
    add(name, name, frames ? stack_json(*frames) : Json(), frames ? stack_text(*frames) : "none");
  }
  add("values", "values", known.values ? Json(values_codec().format(*known.values)) : Json(),
      known.values ? values_codec().format(*known.values) : "unknown; give --flats or --values");
  if (known.angles.empty()) {
    add("angles", "angles", {}, "none; give --angles or --arc");
  } else {
    const auto [low, high] = std::ranges::minmax(known.angles);
    add("angles", "angles",
        {{"count", known.angles.size()},
         {"lowest", low / degree},
         {"highest", high / degree},
         {"covered", covered_arc(known.angles) / degree}},
        fmt::format("{}, {:.6g} to {:.6g} degrees", known.angles.size(), low / degree, high / degree));
  }
  const Shape shape = scan.projections->info().shape;
  const std::string beam = beam_name(known, shape);
  add("poses", "geometry", beam,
      beam == "parallel" ? "parallel beam (assumed)" : beam + (beam.ends_with("graphy") ? "" : " beam"),
      "geometry");
  add("pixel size", "pixel_size_mm", known.pixel_size ? Json(*known.pixel_size) : Json(),
      known.pixel_size ? format_length(*known.pixel_size) : "unknown; values will be per pixel");
  add("center", "center", known.center ? Json(*known.center) : Json(),
      known.center          ? fmt::format("{:.6g}", *known.center)
      : known.poses.empty() ? "unknown; it will be searched for"
                            : "in the poses");
  describe_scanner(known, add);
  if (!is_plain_beam(known) && !known.angles.empty()) {
    const Grid grid = geometry_of(known, shape).volume();
    add("volume", "volume",
        {{"shape", {grid.shape.z, grid.shape.y, grid.shape.x}},
         {"voxel_size_mm", {grid.voxel.z, grid.voxel.y, grid.voxel.x}}},
        fmt::format("{} voxels{}", to_string(grid.shape),
                    known.pixel_size ? " of " + format_length(grid.voxel.x) : ""));
  }
  result.json["axis_angle"] = result.json["acquisition_order"] = result.json["prior_doses"] = Json();
  if (known.axis_angle) {
    add("axis angle", "axis_angle", *known.axis_angle / degree,
        fmt::format("{:.6g} degrees", *known.axis_angle / degree));
  } else if (known.values == Values::tem) {
    add("axis angle", nullptr, {}, "unknown; give --axis-angle");
  }
  if (const auto& order = known.acquisition_order; !order.empty()) {
    const std::span first = std::span(order).first(std::min<std::size_t>(order.size(), 6));
    add("acquisition order", "acquisition_order", order,
        fmt::format("{}{}", fmt::join(first, ", "), first.size() < order.size() ? ", ..." : ""));
  }
  if (const auto& doses = known.prior_doses; !doses.empty()) {
    add("prior doses", "prior_doses", doses,
        fmt::format("{:.4g} to {:.4g} electrons/A^2", std::ranges::min(doses), std::ranges::max(doses)));
  }
  for (const auto& [name, source] : scan.sources) result.json["sources"][name] = source;
  result.json["notes"] = scan.notes;
}

}  // namespace

void InfoOptions::declare(Options& options) {
  options.group("Output");
  options.add("plot", plot, codec::text("FILE"), "Draw the source, the detector and the volume as a PNG");
  options.add("save-geometry", save_geometry, codec::text("FILE"),
              "Write the pose of each view as JSON, for --geometry");
}

Result describe_scan(const Scan& scan, const InfoOptions& options, bool overwrite) {
  if (!options.plot.empty() || !options.save_geometry.empty()) {
    if (is_volume(scan.metadata))
      throw InputError("--plot and --save-geometry need a scan, and this is a volume");
    const Geometry geometry = geometry_of(scan.metadata, scan.projections->info().shape);
    if (!options.plot.empty()) require_picture_path(options.plot, overwrite);
    if (!options.save_geometry.empty()) save_geometry(options.save_geometry, geometry, overwrite);
    if (!options.plot.empty()) plot_geometry(options.plot, geometry, overwrite);
  }
  Result result;
  is_volume(scan.metadata) ? describe_volume(scan, result) : describe_projections(scan, result);
  if (const auto& range = scan.metadata.sample_range) {
    result.json["range"] = *range;
    result.text += line("range", fmt::format("{:.6g} to {:.6g}", (*range)[0], (*range)[1]));
  }
  for (const std::string note : result.json["notes"]) result.text += line("note", note);
  for (const auto& [name, value] : scan.metadata.settings) {
    result.json["settings"][name] = value;
    result.text +=
        line("setting", fmt::format("{} = {:.100}{}", name, value, value.size() > 100 ? "..." : ""));
  }
  return result;
}

Result describe_devices() {
  const std::string chosen = Device::open().info().name;
  Result result{{{"auto", chosen}}};
  for (const DeviceInfo& info : list_devices()) {
    result.json["devices"].push_back({{"name", info.name},
                                      {"usable", info.problem.empty()},
                                      {"description", info.description},
                                      {"memory", info.memory},
                                      {"problem", info.problem}});
    std::string text =
        info.description.empty() ? "" : fmt::format("{}, {}", info.description, format_bytes(info.memory));
    if (!info.problem.empty())
      text += fmt::format("{}cannot be used: {}", text.empty() ? "" : "; ", info.problem);
    result.text += line(info.name, text + (info.name == chosen ? " (auto picks this)" : ""));
  }
  return result;
}

}  // namespace tomolith::app
