#include "tomolith/tasks/axis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/core/error.hpp"
#include "tomolith/core/grid.hpp"
#include "tomolith/tasks/axis_cone.hpp"
#include "tomolith/tasks/scan_geometry.hpp"
#include "tomolith/tomo/angles.hpp"

namespace tomolith {
namespace {

constexpr double degree = std::numbers::pi / 180;

/// The search takes as many rows as hold about this many samples. It does not depend on the memory budget,
/// since the result would.
constexpr Index search_samples = Index{4} << 20;

std::vector<double> angles_of(const Sinograms& sinograms, const SelectionOptions& options) {
  return Selection(options, sinograms.shape()).take(sinograms.angles());
}

/// `slabs` are of equal size.
Center search_in(const Sinograms& sinograms, const Selection& selection, const std::vector<Range>& slabs,
                 const Device& cpu, Monitor& monitor) {
  const Shape shape = selection.shape();
  const Array<float> rows(cpu, {shape.z, std::ssize(slabs) * slabs.front().size(), shape.x});
  sinograms.load(selection, slabs, rows, monitor);
  const Interruptible scope(monitor);
  return find_center(rows, selection.take(sinograms.angles()), monitor).on_columns([&](double column) {
    return column + selection.columns.begin;
  });
}

/// All rows, and as many views as can help.
SelectionOptions widest_selection(const Sinograms& sinograms, SelectionOptions options) {
  options.rows.reset();
  if (options.views) options.views->step = 1;
  if (!can_search_center(sinograms, options)) options.views.reset();
  return options;
}

void note_roll(double roll, Monitor& monitor) {
  monitor.note(fmt::format("a detector roll of {:.3f} degrees found", roll / degree));
}

/// Why the views are not enough for the search, or nothing.
std::string obstacle(const Sinograms& sinograms, const SelectionOptions& selection) {
  const Metadata& scan = sinograms.scan().metadata;
  if (!scan.poses.empty()) return "the scan gives the pose of each view";
  const std::vector<double> angles = angles_of(sinograms, selection);
  const bool is_tilted = scan.setup.lamino_angle.value_or(0) != 0;
  const bool is_cone = scan.setup.source_axis_distance.has_value();
  if (is_tilted ? is_full_turn(angles) : is_cone ? shows_fan_center(angles) : shows_center(angles)) return "";
  return fmt::format("the views cover {:.4g} degrees, and finding the center takes {}",
                     covered_arc(angles) / degree,
                     is_tilted ? "a full turn in laminography"
                     : is_cone ? "about 180"
                               : "170");
}

}  // namespace

Alignment stored_alignment(const Sinograms& raw) {
  const Metadata& scan = raw.scan().metadata;
  Alignment alignment = Alignment::turned_by(raw.shape(), scan.axis_angle.value_or(0));
  alignment.knows_center = false;
  for (std::size_t view = 0; view < scan.column_shifts.size(); ++view) {
    alignment.views.at(view).motion.x = scan.column_shifts[view];
    alignment.views[view].motion.y = scan.row_shifts.at(view);
  }
  return alignment;
}

bool can_search_center(const Sinograms& sinograms, const SelectionOptions& selection) {
  return obstacle(sinograms, selection).empty();
}

void declare_center(Options& options, CenterChoice& center) {
  const Codec<CenterChoice> text{
      "auto|C",
      [](std::string_view word) {
        return word == "auto" ? CenterChoice{.search = true} : CenterChoice{codec::real().parse(word)};
      },
      [](const CenterChoice& choice) {
        return choice.column ? codec::real().format(*choice.column) : (choice.search ? "auto" : "");
      }};
  options.group("Geometry");
  options
      .add("center", center, text,
           "The detector column of the axis; the middle of n is (n-1)/2 (default: the file's, else found)")
      .aliases = {"rotation-axis"};
}

Center search_center(const Sinograms& sinograms, const SelectionOptions& selection, const Device& cpu,
                     Monitor& monitor) {
  if (const std::string why = obstacle(sinograms, selection); !why.empty())
    throw InputError(fmt::format("{}; compare some with `tomolith preview --sweep center=A:B:STEP`", why));
  if (!is_plain_beam(sinograms.scan().metadata)) return search_cone(sinograms, selection, cpu, monitor);
  Selection raw(selection, sinograms.shape());
  raw.row_bin = raw.column_bin = 1;
  const Shape shape = raw.shape();
  const Index count = std::min(shape.y, std::clamp<Index>(search_samples / (shape.z * shape.x), 2, 8));
  Center middle = search_in(sinograms, raw, {{(shape.y - count) / 2, (shape.y + count) / 2}}, cpu, monitor);
  if (middle.confidence >= Center::trusted || count == shape.y) return middle;
  std::vector<Range> spread;
  spread.reserve(count);
  for (Index k = 0; k < count; ++k)
    spread.push_back({(2 * k + 1) * shape.y / (2 * count), (2 * k + 1) * shape.y / (2 * count) + 1});
  return std::ranges::max(middle, search_in(sinograms, raw, spread, cpu, monitor), {}, &Center::confidence);
}

Center report_center(const Sinograms& raw, const SelectionOptions& selection, const Device& cpu,
                     Monitor& monitor) {
  const bool has_shifts = !raw.scan().metadata.column_shifts.empty();
  const Center center =
      search_center(has_shifts ? raw.aligned_by(stored_alignment(raw)) : raw, selection, cpu, monitor);
  if (center.roll) note_roll(*center.roll, monitor);
  check_direction(center, false, monitor);
  return center;
}

void check_direction(const Center& center, bool is_reversed, Monitor& monitor) {
  if (center.is_reversed.value_or(is_reversed) == is_reversed) return;
  monitor.warn(fmt::format("the views fit the other direction of rotation better; {}",
                           is_reversed ? "leave out --reverse or --flip-columns"
                                       : "add --reverse or, if the columns are mirrored, --flip-columns"));
}

Center settle_center(const Sinograms& sinograms, const SelectionOptions& selection, CenterChoice choice,
                     const Device& cpu, Monitor& monitor) {
  const Metadata& scan = sinograms.scan().metadata;
  if (!scan.poses.empty() && !choice.search)
    return {choice.column.value_or(center_of(rays_of(scan, sinograms.shape())))};
  if (!scan.poses.empty())
    throw InputError(
        "the scan gives the pose of each view, so --center auto does not apply; --align finds shifts");
  if (choice.column)
    return {
        *choice.column,
        1,
        {},
        fitting_direction(sinograms, widest_selection(sinograms, selection), *choice.column, cpu, monitor)};
  const double middle = middle_of(sinograms.shape().x);
  const double stored = choice.search ? middle : scan.center.value_or(middle);

  SelectionOptions wide = widest_selection(sinograms, selection);
  const bool searchable = can_search_center(sinograms, wide);
  Center found = searchable ? search_center(sinograms, wide, cpu, monitor) : Center{};
  if (found.roll) note_roll(*found.roll, monitor);
  if (stored != middle) {
    if (found.confidence >= Center::trusted && std::abs(found.column - stored) > 1) {
      monitor.warn(fmt::format(
          "the file's center {:.2f} is used, but the data suggests {:.2f}; --center auto takes that", stored,
          found.column));
    }
    monitor.note(fmt::format("center {:.2f} from the file", stored));
    found.column = stored;
    return found;
  }
  if (!searchable) {
    monitor.note(
        fmt::format("center {} at the middle, since {}", middle,
                    is_plain_beam(scan) ? "the views cover under 170 degrees" : obstacle(sinograms, wide)));
    return {middle};
  }
  if (found.confidence < Center::trusted && selection.rows) {
    wide.rows = selection.rows;
    found = search_center(sinograms, wide, cpu, monitor);
  }
  if (found.confidence < Center::trusted) {
    throw InputError(fmt::format(
        "the rotation axis was not found (best guess {:.1f}, confidence {:.2f}); compare some with "
        "`tomolith preview SCAN -o sweep.png --sweep center={:.0f}:{:.0f}:2`, then give --center",
        found.column, found.confidence, std::max(0.0, found.column - 12),
        std::min(2 * middle, found.column + 12)));
  }
  monitor.note(fmt::format("center {:.2f} found with confidence {:.2f}", found.column, found.confidence));
  return found;
}

}  // namespace tomolith
