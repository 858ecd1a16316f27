#include "tomolith/tasks/axis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/core/error.hpp"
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
  Center center = find_center(rows, selection.take(sinograms.angles()), monitor);
  center.column += static_cast<double>(selection.columns.begin);
  return center;
}

/// All rows, and as many views as can help.
SelectionOptions widest_selection(const Sinograms& sinograms, SelectionOptions options) {
  options.rows.reset();
  if (options.views) options.views->step = 1;
  if (!shows_center(angles_of(sinograms, options))) options.views.reset();
  return options;
}

}  // namespace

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
  if (const std::vector<double> angles = angles_of(sinograms, selection); !shows_center(angles)) {
    throw InputError(
        fmt::format("the views cover {:.4g} degrees, and finding the center takes 170; compare some with "
                    "`tomolith preview --sweep center=A:B:STEP`",
                    covered_arc(angles) / degree));
  }
  Selection raw(selection, sinograms.shape());
  raw.row_bin = raw.column_bin = 1;
  const Shape shape = raw.shape();
  const Index count = std::min(shape.y, std::clamp<Index>(search_samples / (shape.z * shape.x), 2, 8));
  const Center middle =
      search_in(sinograms, raw, {{(shape.y - count) / 2, (shape.y + count) / 2}}, cpu, monitor);
  if (middle.confidence >= Center::trusted || count == shape.y) return middle;
  std::vector<Range> spread;
  spread.reserve(count);
  for (Index k = 0; k < count; ++k)
    spread.push_back({(2 * k + 1) * shape.y / (2 * count), (2 * k + 1) * shape.y / (2 * count) + 1});
  return std::ranges::max(middle, search_in(sinograms, raw, spread, cpu, monitor), {}, &Center::confidence);
}

double settle_center(const Sinograms& sinograms, const SelectionOptions& selection, CenterChoice choice,
                     const Device& cpu, Monitor& monitor) {
  if (choice.column) return *choice.column;
  const double middle = static_cast<double>(sinograms.shape().x - 1) / 2;
  const double stored = choice.search ? middle : sinograms.scan().metadata.center.value_or(middle);

  SelectionOptions wide = widest_selection(sinograms, selection);
  const bool searchable = shows_center(angles_of(sinograms, wide));
  Center found = searchable ? search_center(sinograms, wide, cpu, monitor) : Center{};
  if (stored != middle) {
    if (found.confidence >= Center::trusted && std::abs(found.column - stored) > 1) {
      monitor.warn(fmt::format(
          "the file's center {:.2f} is used, but the data suggests {:.2f}; --center auto takes that", stored,
          found.column));
    }
    monitor.note(fmt::format("center {:.2f} from the file", stored));
    return stored;
  }
  if (!searchable) {
    monitor.note(fmt::format("center {} at the middle, since the views cover under 170 degrees", middle));
    return middle;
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
  return found.column;
}

}  // namespace tomolith
