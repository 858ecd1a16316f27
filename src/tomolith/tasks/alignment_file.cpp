#include "tomolith/tasks/alignment_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numbers>

#include "tomolith/core/error.hpp"
#include "tomolith/core/json_limits.hpp"
#include "tomolith/core/statistics.hpp"
#include "tomolith/io/imod.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/io/picture.hpp"

namespace tomolith {
namespace {

using Json = nlohmann::ordered_json;

constexpr int version = 1;
constexpr Index largest_file = Index{512} << 20;
constexpr double degree = std::numbers::pi / 180;

bool is_imod(const io::Path& path) { return io::extension_of(path) == ".xf"; }

/// Degrees beyond the axis's angle.
double rotation_of(const ViewAlignment& view, const Alignment& alignment) {
  const double rotation = std::remainder((view.motion.angle - alignment.axis_angle) / degree, 360);
  return std::abs(rotation) < 1e-10 ? 0 : rotation;
}

Json view_json(const Alignment& alignment, Index v) {
  const auto& [motion, stretch, warp, score, used] = alignment.views[v];
  Json view;
  if (!alignment.angles.empty()) view["angle"] = alignment.angles[v] / degree;
  view["shift_x"] = motion.x;
  view["shift_y"] = motion.y;
  view["rotation"] = rotation_of(alignment.views[v], alignment);
  view["score"] = score;
  view["used"] = used;
  if (stretch != Affine{}) view["stretch"] = {stretch.xx, stretch.xy, stretch.yx, stretch.yy};
  // A float's shortest digits, rather than those of the double that it becomes.
  for (const float move : warp) view["warp"].push_back(Json::parse(fmt::format("{}", move)));
  return view;
}

ViewAlignment view_from(const Json& view, double axis_angle) {
  const auto [xx, xy, yx, yy] = view.value("stretch", std::array<double, 4>{1, 0, 0, 1});
  return {{view.at("shift_x"), view.at("shift_y"), axis_angle + view.value("rotation", 0.0) * degree},
          {xx, xy, 0, yx, yy, 0},
          view.value("warp", std::vector<float>{}),
          view.value("score", 0.0),
          view.value("used", true)};
}

Alignment from_json(const Json& file, std::optional<Shape> raw) {
  if (const Json found = file.value("version", Json(version)); found != version)
    throw InputError(fmt::format("it has version {}, and this Tomolith reads {}", found.dump(), version));
  const auto side = [&](const char* name, Index Shape::* axis) {
    return raw && !file.contains(name) ? *raw.*axis : file.at(name).get<Index>();
  };
  Alignment alignment = Alignment::turned_by({0, side("rows", &Shape::y), side("columns", &Shape::x)},
                                             file.value("axis_angle", 0.0) * degree);
  alignment.is_turned = file.value("turned", alignment.is_turned);
  alignment.knows_center = file.contains("center");
  alignment.center = file.value("center", alignment.center);
  alignment.angle_offset = file.value("angle_offset", 0.0) * degree;
  alignment.x_tilt = file.value("x_tilt", 0.0) * degree;
  alignment.quality = file.value("quality", 0.0);
  if (file.contains("mesh")) {
    const Json& mesh = file["mesh"];
    alignment.mesh = {
        mesh.at("rows"), mesh.at("columns"), {mesh.at("first_x"), mesh.at("first_y")}, mesh.at("spacing")};
  }
  for (const Json& view : file.at("views")) {
    try {
      alignment.views.push_back(view_from(view, alignment.axis_angle));
      if (view.contains("angle")) alignment.angles.push_back(view["angle"].get<double>() * degree);
    } catch (const Json::exception& error) {
      throw InputError(fmt::format("in view {}: {}", alignment.views.size(), error.what()));
    }
  }
  if (alignment.angles.size() != alignment.views.size()) alignment.angles.clear();
  return alignment;
}

Alignment from_imod(const std::vector<ImodTransform>& transforms, Shape raw) {
  // The sides follow the first view's turn, and the axis is the median of all.
  const double first = std::atan2(transforms[0].a12, transforms[0].a11);
  Alignment alignment = Alignment::turned_by({std::ssize(transforms), raw.y, raw.x}, first);
  std::vector<double> turns;
  for (const auto& [a11, a12, a21, a22, dx, dy] : transforms) {
    const Index v = std::ssize(turns);
    alignment.set_middle_map(v, Affine{a11, a12, dx, a21, a22, dy}.inverse());
    turns.push_back(std::remainder(alignment.views[v].motion.angle - first, 2 * std::numbers::pi));
  }
  alignment.axis_angle += median(turns);
  alignment.require_valid();
  return alignment;
}

std::vector<ImodTransform> to_imod(const Alignment& alignment) {
  const Affine to_axis =
      Affine::shift(alignment.center - 0.5 * static_cast<double>(alignment.aligned_shape().x - 1), 0);
  std::vector<ImodTransform> transforms(alignment.views.size());
  for (Index v = 0; v < std::ssize(transforms); ++v) {
    const Affine m = (alignment.middle_map(v) * to_axis).inverse();
    transforms[v] = {m.xx, m.xy, m.yx, m.yy, m.x, m.y};
  }
  return transforms;
}

}  // namespace

Alignment parse_alignment(std::string_view json, std::optional<Shape> raw) {
  try {
    Alignment alignment = from_json(Json::parse(within_json_limits(json), nullptr, true, true), raw);
    alignment.require_valid();
    return alignment;
  } catch (const Json::exception& error) {
    throw InputError(error.what());
  }
}

std::string to_json(const Alignment& alignment) {
  Json head{{"format", "tomolith alignment"},
            {"version", version},
            {"rows", alignment.rows},
            {"columns", alignment.columns},
            {"turned", alignment.is_turned},
            {"axis_angle", alignment.axis_angle / degree},
            {"center", alignment.center},
            {"angle_offset", alignment.angle_offset / degree},
            {"x_tilt", alignment.x_tilt / degree},
            {"quality", alignment.quality}};
  if (!alignment.knows_center) head.erase("center");
  if (const auto& [rows, columns, first, spacing] = alignment.mesh; rows > 0)
    head["mesh"] = {{"rows", rows},
                    {"columns", columns},
                    {"first_x", first.x},
                    {"first_y", first.y},
                    {"spacing", spacing}};
  // One line for each view.
  std::string text = "{\n";
  for (const auto& [name, value] : head.items()) text += fmt::format("  \"{}\": {},\n", name, value.dump());
  text += "  \"views\": [";
  for (Index v = 0; v < std::ssize(alignment.views); ++v)
    text += fmt::format("{}\n    {}", v > 0 ? "," : "", view_json(alignment, v).dump());
  return text + "\n  ]\n}\n";
}

void write_alignment(const std::filesystem::path& path, const Alignment& alignment, bool overwrite) {
  if (is_imod(path)) return write_transforms(path, to_imod(alignment), overwrite);
  const std::string text = to_json(alignment);
  io::write_text(path, text, overwrite);
}

Alignment read_alignment(const std::filesystem::path& path, std::optional<Shape> raw) {
  try {
    if (is_imod(path) && !raw) throw InputError("an .xf needs the shape of its scan");
    if (is_imod(path)) return from_imod(read_transforms(path), *raw);
    const io::File file(path);
    if (file.size() > largest_file)
      throw InputError(fmt::format("it is over {}", format_bytes(largest_file)));
    return parse_alignment(file.text(0, file.size()), raw);
  } catch (const InputError& error) {
    throw InputError(fmt::format("the alignment {}: {}", path.string(), error.what()));
  }
}

void plot_alignment(const std::filesystem::path& path, const Alignment& alignment, bool overwrite) {
  const std::vector<double>& angles = alignment.angles;
  std::vector<Index> order = Range{0, std::ssize(alignment.views)}.indices();
  if (!angles.empty()) std::ranges::stable_sort(order, {}, [&](Index view) { return angles[view]; });
  // A view that is left out has a score, but no shift.
  const auto curve = [&](std::string label, bool all,
                         const std::function<double(const ViewAlignment&)>& value) {
    Series series{std::move(label)};
    for (const Index v : order) {
      series.x.push_back(angles.empty() ? static_cast<double>(v) : angles[v] / degree);
      series.y.push_back(all || alignment.views[v].used ? value(alignment.views[v]) : NAN);
    }
    return series;
  };
  const auto rotation = [&](const ViewAlignment& view) { return rotation_of(view, alignment); };
  std::vector<Chart> charts{{"Shift, in pixels",
                             {curve("x", false, [](const ViewAlignment& view) { return view.motion.x; }),
                              curve("y", false, [](const ViewAlignment& view) { return view.motion.y; })}}};
  if (std::ranges::any_of(alignment.views, rotation))
    charts.push_back({"Rotation, in degrees", {curve("", false, rotation)}});
  charts.push_back(
      {"Score", {curve("", true, &ViewAlignment::score)}, angles.empty() ? "View" : "Angle, in degrees"});
  write_charts(path, charts, overwrite);
}

}  // namespace tomolith
