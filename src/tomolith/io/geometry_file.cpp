#include "tomolith/io/geometry_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tomolith/core/error.hpp"
#include "tomolith/core/json_limits.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/io/record.hpp"

namespace tomolith::io {
namespace {

using Json = nlohmann::ordered_json;

constexpr int version = 1;
constexpr Index largest_file = Index{512} << 20;

/// Without its content, which may be nested deeper than the stack goes.
std::string spelled(const Json& value) {
  const bool is_flat = std::ranges::none_of(value, &Json::is_structured);
  return is_flat ? fmt::format("{:.60}", value.dump(-1, ' ', true, Json::error_handler_t::replace))
                 : fmt::format("a nested {}", value.type_name());
}

/// A JSON object that has no other fields than `known`, so that a misspelt one is not passed over.
class Fields {
 public:
  Fields(const Json& object, std::string name, std::initializer_list<std::string_view> known)
      : object_(object), name_(std::move(name)) {
    if (!object.is_object())
      throw InputError(fmt::format("{} is {}, but must be an object", name_, spelled(object)));
    for (const auto& item : object.items()) {
      if (std::ranges::count(known, item.key()) == 0)
        throw InputError(fmt::format("{} has the unknown field '{:.60}'; it takes {}", name_, item.key(),
                                     fmt::join(known, ", ")));
    }
  }

  bool has(const char* key) const { return object_.contains(key); }

  const Json& at(const char* key) const {
    if (!has(key)) throw InputError(fmt::format("{} lacks '{}'", name_, key));
    return object_.at(key);
  }

  Index count(const char* key) const { return count_in(key, at(key)); }

  Shape shape(const char* key) const {
    const Json& list = triple(key);
    return {count_in(key, list[0]), count_in(key, list[1]), count_in(key, list[2])};
  }

  Vec3 xyz(const char* key, double unit) const {
    const Json& list = triple(key);
    return unit * Vec3{list[0], list[1], list[2]};
  }

  Vec3 zyx(const char* key, double unit) const {
    const auto [z, y, x] = xyz(key, unit);
    return {x, y, z};
  }

  [[noreturn]] void refuse(const char* key, std::string_view wanted) const {
    throw InputError(fmt::format("'{}' of {} is {}, but must be {}", key, name_, spelled(at(key)), wanted));
  }

 private:
  const Json& triple(const char* key) const {
    const Json& list = at(key);
    if (!list.is_array() || list.size() != 3 || !std::ranges::all_of(list, &Json::is_number))
      refuse(key, "three numbers");
    return list;
  }

  Index count_in(const char* key, const Json& value) const {
    const double number = value.is_number() ? value.get<double>() : 0;
    if (number < 1 || number > 1e9 || number != std::round(number)) refuse(key, "whole and positive");
    return static_cast<Index>(number);
  }

  const Json& object_;
  std::string name_;
};

GeometryFile parse(const Json& json) {
  if (json.is_object() && json.contains("version") && json["version"] != version)
    throw InputError(
        fmt::format("it has version {}, and this Tomolith reads {}", spelled(json["version"]), version));
  const Fields file(json, "it", {"format", "version", "unit", "rows", "columns", "volume", "views"});
  file.at("version");
  const std::optional<double> unit =
      file.at("unit").is_string() ? millimetres_per(file.at("unit").get<std::string>()) : std::nullopt;
  if (!unit) file.refuse("unit", "that of its lengths, such as \"mm\"");
  GeometryFile geometry{file.count("rows"), file.count("columns")};
  if (file.has("volume")) {
    const Fields volume(file.at("volume"), "the volume", {"shape_zyx", "voxel_size_zyx", "origin_zyx"});
    geometry.volume = Grid::centered(volume.shape("shape_zyx"), volume.zyx("voxel_size_zyx", *unit));
    if (volume.has("origin_zyx")) geometry.volume->origin = volume.zyx("origin_zyx", *unit);
  }
  if (!file.at("views").is_array() || file.at("views").empty()) file.refuse("views", "a list of views");
  for (const Json& entry : file.at("views")) {
    const Fields view(entry, fmt::format("view {}", geometry.views.size()),
                      {"source", "ray", "first_pixel", "column_step", "row_step"});
    if (!view.has("source") && !view.has("ray"))
      throw InputError(
          fmt::format("view {} needs a 'source' or, in parallel beam, a 'ray'", geometry.views.size()));
    geometry.views.push_back({view.has("ray") ? view.xyz("ray", 1) : Vec3{}, view.xyz("first_pixel", *unit),
                              view.xyz("column_step", *unit), view.xyz("row_step", *unit),
                              view.has("source") ? std::optional(view.xyz("source", *unit)) : std::nullopt});
  }
  return geometry;
}

Json list_of(Vec3 a) { return {a.x, a.y, a.z}; }

}  // namespace

GeometryFile read_geometry_file(const Path& path) {
  const File file(path);
  try {
    if (file.size() > largest_file)
      throw InputError(fmt::format("it is over {}", format_bytes(largest_file)));
    return parse(Json::parse(within_json_limits(file.text(0, file.size())), nullptr, true, true));
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("the geometry {} is no JSON: {:.200}", path.string(), error.what()));
  } catch (const InputError& error) {
    throw InputError(fmt::format("the geometry {}: {}", path.string(), error.what()));
  }
}

void write_geometry_file(const Path& path, const GeometryFile& geometry, bool overwrite) {
  std::string text = fmt::format(
      "{{\n  \"format\": \"tomolith geometry\",\n  \"version\": {},\n  \"unit\": \"mm\",\n  \"rows\": {},\n  "
      "\"columns\": {},\n",
      version, geometry.rows, geometry.columns);
  if (geometry.volume) {
    const auto& [shape, voxel, origin] = *geometry.volume;
    const Json volume{{"shape_zyx", {shape.z, shape.y, shape.x}},
                      {"voxel_size_zyx", {voxel.z, voxel.y, voxel.x}},
                      {"origin_zyx", {origin.z, origin.y, origin.x}}};
    text += fmt::format("  \"volume\": {},\n", volume.dump());
  }
  // One line for each view.
  text += "  \"views\": [";
  for (const Pose& pose : geometry.views) {
    Json view;
    if (pose.source) view["source"] = list_of(*pose.source);
    view["ray"] = list_of(pose.ray);
    view["first_pixel"] = list_of(pose.detector);
    view["column_step"] = list_of(pose.column);
    view["row_step"] = list_of(pose.row);
    text += fmt::format("{}\n    {}", text.ends_with('[') ? "" : ",", view.dump());
  }
  text += "\n  ]\n}\n";
  write_text(path, text, overwrite);
}

}  // namespace tomolith::io
