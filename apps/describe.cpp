#include "describe.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numbers>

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

void describe_projections(const Scan& scan, Result& result) {
  const Metadata& known = scan.metadata;
  result.json = stack_json(*scan.projections);
  const auto add = [&](const char* name, const char* key, Json value, const std::string& text) {
    const auto source = std::ranges::find(scan.sources, name, &std::pair<std::string, std::string>::first);
    if (key != nullptr) result.json[key] = std::move(value);
    // Only the last word of a long name fits its column.
    const std::string_view whole = name;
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
  add("geometry", "geometry", "parallel", "parallel beam (assumed)");
  add("pixel size", "pixel_size_mm", known.pixel_size ? Json(*known.pixel_size) : Json(),
      known.pixel_size ? format_length(*known.pixel_size) : "unknown; values will be per pixel");
  add("center", "center", known.center ? Json(*known.center) : Json(),
      known.center ? fmt::format("{:.6g}", *known.center) : "unknown; it will be searched for");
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

Result describe_scan(const Scan& scan) {
  Result result;
  is_volume(scan.metadata) ? describe_volume(scan, result) : describe_projections(scan, result);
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
