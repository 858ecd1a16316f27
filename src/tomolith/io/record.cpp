#include "tomolith/io/record.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "tomolith/core/error.hpp"
#include "tomolith/core/json_limits.hpp"
#include "tomolith/core/version.hpp"
#include "tomolith/io/samples.hpp"

namespace tomolith::io {
namespace {

using Json = nlohmann::json;

/// JSON has no NaN, and stores null for it.
double number(const Json& value) { return value.is_null() ? NAN : value.get<double>(); }

Vec3 vector_at(std::span<const double> numbers, int first) {
  return {numbers[first], numbers[first + 1], numbers[first + 2]};
}

Metadata parse(const Path& name, const Json& record) {
  require_known_version(name, record.at("format").get<double>());
  Metadata metadata;
  if (record.contains("voxel_size_mm")) {
    const Json& size = record["voxel_size_mm"];
    metadata.voxel_size = {number(size.at(0)), number(size.at(1)), number(size.at(2))};
  }
  if (record.contains("pixel_size_mm")) metadata.pixel_size = number(record["pixel_size_mm"]);
  if (record.contains("center")) metadata.center = number(record["center"]);
  if (record.contains("values")) metadata.values = values_codec().parse(record["values"].get<std::string>());
  const auto list = [&](const char* key, auto& entries, auto read) {
    if (!record.contains(key)) return;
    for (const Json& entry : record[key]) entries.push_back(read(entry));
  };
  list("angles_rad", metadata.angles, number);
  list("prior_doses", metadata.prior_doses, number);
  list("column_shifts", metadata.column_shifts, number);
  list("row_shifts", metadata.row_shifts, number);
  list("poses", metadata.poses,
       [](const Json& numbers) { return pose_from(numbers.get<std::vector<double>>()); });
  each_setup_field(
      [&](const char* field, char unit, std::optional<double>& value) {
        if (const std::string key = setup_key(field, unit); record.contains(key)) value = number(record[key]);
      },
      metadata.setup);
  if (record.contains("volume")) metadata.volume = grid_from(record["volume"].get<std::vector<double>>());
  if (record.contains("white_level")) metadata.white_level = number(record["white_level"]);
  if (record.contains("energy_kev")) metadata.energy = number(record["energy_kev"]);
  if (record.contains("propagation_distance_mm"))
    metadata.propagation_distance = number(record["propagation_distance_mm"]);
  if (record.contains("range"))
    metadata.sample_range = {number(record["range"].at(0)), number(record["range"].at(1))};
  if (record.contains("flat_places")) record["flat_places"].get_to(metadata.flat_places);
  if (record.contains("axis_angle_rad")) metadata.axis_angle = number(record["axis_angle_rad"]);
  if (record.contains("acquisition_order")) record["acquisition_order"].get_to(metadata.acquisition_order);
  if (record.contains("settings")) record["settings"].get_to(metadata.settings);
  drop_placeholders(metadata);
  return metadata;
}

}  // namespace

void require_known_version(const Path& name, double version) {
  if (version > record_version) {
    throw FileError(
        fmt::format("{} has metadata of format {}, but this release reads up to {}; update Tomolith",
                    name.string(), version, record_version));
  }
}

std::string setup_key(std::string name, char unit) {
  std::ranges::replace(name, '-', '_');
  return name + (unit == 'l' ? "_mm" : unit == 'a' ? "_rad" : "");
}

std::vector<double> numbers_of(const Pose& pose) {
  std::vector<Vec3> vectors{pose.ray, pose.detector, pose.column, pose.row};
  if (pose.source) vectors.push_back(*pose.source);
  std::vector<double> numbers;
  for (const Vec3 vector : vectors) numbers.insert(numbers.end(), {vector.x, vector.y, vector.z});
  return numbers;
}

Pose pose_from(std::span<const double> numbers) {
  if (numbers.size() != 12 && numbers.size() != 15)
    throw InputError(fmt::format("a pose has {} numbers, not 12 or 15", numbers.size()));
  const auto at = [&](int first) { return vector_at(numbers, first); };
  return {at(0), at(3), at(6), at(9), numbers.size() > 12 ? std::optional(at(12)) : std::nullopt};
}

std::vector<double> numbers_of(const Grid& grid) {
  const auto& [shape, voxel, origin] = grid;
  return {1.0 * shape.z, 1.0 * shape.y, 1.0 * shape.x, voxel.x, voxel.y,
          voxel.z,       origin.x,      origin.y,      origin.z};
}

Grid grid_from(std::span<const double> numbers) {
  if (numbers.size() != 9) throw InputError(fmt::format("a volume has {} numbers, not 9", numbers.size()));
  return {{std::llround(numbers[0]), std::llround(numbers[1]), std::llround(numbers[2])},
          vector_at(numbers, 3),
          vector_at(numbers, 6)};
}

std::string to_record(const Metadata& metadata) {
  Json record{{"format", record_version}, {"version", version()}};
  if (metadata.voxel_size) record["voxel_size_mm"] = *metadata.voxel_size;
  if (metadata.pixel_size) record["pixel_size_mm"] = *metadata.pixel_size;
  if (metadata.center) record["center"] = *metadata.center;
  if (metadata.values) record["values"] = values_codec().format(*metadata.values);
  if (!metadata.angles.empty()) record["angles_rad"] = metadata.angles;
  if (metadata.axis_angle) record["axis_angle_rad"] = *metadata.axis_angle;
  if (!metadata.acquisition_order.empty()) record["acquisition_order"] = metadata.acquisition_order;
  if (!metadata.prior_doses.empty()) record["prior_doses"] = metadata.prior_doses;
  if (!metadata.column_shifts.empty()) record["column_shifts"] = metadata.column_shifts;
  if (!metadata.row_shifts.empty()) record["row_shifts"] = metadata.row_shifts;
  for (const Pose& pose : metadata.poses) record["poses"].push_back(numbers_of(pose));
  each_setup_field(
      [&](const char* field, char unit, std::optional<double> value) {
        if (value) record[setup_key(field, unit)] = *value;
      },
      metadata.setup);
  if (metadata.volume) record["volume"] = numbers_of(*metadata.volume);
  if (metadata.white_level) record["white_level"] = *metadata.white_level;
  if (metadata.energy) record["energy_kev"] = *metadata.energy;
  if (metadata.propagation_distance) record["propagation_distance_mm"] = *metadata.propagation_distance;
  if (metadata.sample_range) record["range"] = *metadata.sample_range;
  if (!metadata.flat_places.empty()) record["flat_places"] = metadata.flat_places;
  if (!metadata.settings.empty()) record["settings"] = metadata.settings;
  // Readers of ImageJ's description search it for "name=", so no setting may look like that.
  std::string text;
  for (const char letter : record.dump(-1, ' ', true, Json::error_handler_t::replace)) {
    text += letter == '=' ? "\\u003d" : std::string_view(&letter, 1);
  }
  return text;
}

Metadata from_record(const Path& name, std::string_view text) {
  try {
    return parse(name, Json::parse(within_json_limits(text)));
  } catch (const Json::exception&) {
    fail_damaged(name, "its metadata cannot be parsed");
  } catch (const InputError& error) {
    fail_damaged(name, fmt::format("in its metadata, {}", error.what()));
  }
}

std::optional<double> millimetres_per(std::string_view unit) {
  const std::string word = lower_case(std::string(unit));
  // ImageJ escapes the micro sign, or writes it in Latin-1.
  if (word.starts_with("micro") || word == "\\u00b5m" || word == "\xb5m") return 1e-3;
  if (word.starts_with("nanomet")) return 1e-6;
  if (word.starts_with("millimet")) return 1;
  if (word.starts_with("centimet")) return 10;
  if (word.starts_with("met")) return 1e3;
  if (word.starts_with("angstrom") || word == "\\u00c5") return angstrom;
  try {
    return codec::length().parse(fmt::format("1 {}", unit));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::array<double, 2> ends_of(DataType type) {
  return visit(type, []<class T>(T) {
    return std::array<double, 2>{static_cast<double>(std::numeric_limits<T>::lowest()),
                                 static_cast<double>(std::numeric_limits<T>::max())};
  });
}

Meaning meaning_of(const StackInfo& info) {
  const auto& range = info.metadata.sample_range;
  if (!range || kind_of(info.type) == 'f') return {};
  const auto [lowest, highest] = ends_of(info.type);
  const double scale = ((*range)[1] - (*range)[0]) / (highest - lowest);
  return {scale, (*range)[0] - lowest * scale};
}

void drop_placeholders(Metadata& metadata) {
  const auto is_length = [](double value) { return std::isfinite(value) && value > 0; };
  if (metadata.voxel_size && !std::ranges::all_of(*metadata.voxel_size, is_length))
    metadata.voxel_size.reset();
  for (std::optional<double>* value :
       {&metadata.pixel_size, &metadata.white_level, &metadata.energy, &metadata.propagation_distance}) {
    if (*value && !is_length(**value)) value->reset();
  }
  if (const auto& ends = metadata.sample_range; ends && !is_length((*ends)[1] - (*ends)[0]))
    metadata.sample_range.reset();
  if (metadata.center && !std::isfinite(*metadata.center)) metadata.center.reset();
  if (metadata.axis_angle && !std::isfinite(*metadata.axis_angle)) metadata.axis_angle.reset();
  if (!std::ranges::all_of(metadata.prior_doses, [&](double dose) { return dose == 0 || is_length(dose); }))
    metadata.prior_doses.clear();
  if (std::ranges::any_of(metadata.acquisition_order, [](Index place) { return place < 0; }))
    metadata.acquisition_order.clear();
}

}  // namespace tomolith::io
