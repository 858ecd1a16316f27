// SerialEM's "autodoc" files: lines of "key = value", in sections that start with "[kind = name]".
#include "tomolith/io/mdoc.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <numeric>

#include "tomolith/core/error.hpp"
#include "tomolith/io/angles.hpp"
#include "tomolith/io/record.hpp"
#include "tomolith/io/text_list.hpp"

namespace tomolith::io {
namespace {

constexpr auto nowhere = std::string_view::npos;

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blank = " \t\"";
  text.remove_prefix(std::min(text.find_first_not_of(blank), text.size()));
  return text.substr(0, text.find_last_not_of(blank) + 1);
}

std::optional<double> finite_number(std::string_view word) {
  const auto number = to_number(word);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

/// The number after "`key` =" in a title. `key` is in lower case.
std::optional<double> number_after(std::string_view title, std::string_view key) {
  const auto at = lower_case(std::string(title)).find(key);
  if (at == nowhere) return std::nullopt;
  const std::vector<std::string_view> words = split(title.substr(at + key.size()), {" \t=]\0", 5});
  return words.empty() ? std::nullopt : finite_number(words[0].substr(0, words[0].find_last_not_of(',') + 1));
}

struct Section {
  Index line = 0;
  double z = 0;
  std::map<std::string, std::string_view, std::less<>> values;  ///< By their keys in lower case.

  std::string_view text(std::string_view key) const {
    const auto found = values.find(key);
    return found == values.end() ? "" : found->second;
  }
  std::optional<double> number(std::string_view key, std::size_t place = 0) const {
    const std::vector<std::string_view> words = split(text(key), " \t");
    return place < words.size() ? finite_number(words[place]) : std::nullopt;
  }
};

struct Document {
  Document(const Path& path, std::string_view text) {
    Section other;
    Section* current = &global;
    for (std::size_t begin = 0, end = 0, number = 1; begin < text.size(); begin = end + 1, ++number) {
      end = std::min(text.find('\n', begin), text.size());
      std::string_view line = trimmed(text.substr(begin, end - begin));
      const bool heading = line.starts_with('[');
      if (heading) line = line.substr(1, line.rfind(']') - 1);
      const auto equals = line.find('=');
      if (equals == nowhere || line.starts_with('#')) continue;
      const std::string key = lower_case(std::string(trimmed(line.substr(0, equals))));
      const std::string_view value = trimmed(line.substr(equals + 1));
      if (key == "t") {
        titles.push_back(value);
      } else if (!heading) {
        current->values[key] = value;
      } else if (key != "zvalue") {
        current = &other;
      } else if (const auto z = finite_number(value)) {
        current = &sections.emplace_back(Section{static_cast<Index>(number), *z});
      } else {
        throw InputError(
            fmt::format("line {} of {}: '{:.40}' is no ZValue; correct it", number, path.string(), value));
      }
    }
  }

  /// A value from each section, or nothing if one lacks it.
  std::vector<double> column(std::string_view key, std::size_t place = 0) const {
    std::vector<double> numbers;
    numbers.reserve(sections.size());
    for (const Section& section : sections) {
      const auto number = section.number(key, place);
      if (!number) return {};
      numbers.push_back(*number);
    }
    return numbers;
  }

  Section global;
  std::vector<std::string_view> titles;
  std::vector<Section> sections;
};

/// Seconds for "30-Nov-15  15:21:38", in which the month may be a number.
std::optional<double> seconds_of(std::string_view text, bool year_first) {
  constexpr std::string_view months = "jan feb mar apr may jun jul aug sep oct nov dec ";
  const std::string lower = lower_case(std::string(text));
  const std::vector<std::string_view> words = split(lower, " \t-/:");
  std::array<double, 6> parts{};
  if (words.size() != parts.size()) return std::nullopt;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const auto named = i == 1 && words[i].size() == 3 ? months.find(words[i]) : nowhere;
    const std::size_t month = named / 4 + 1;
    parts.at(i) = named == nowhere ? finite_number(words[i]).value_or(-1) : static_cast<double>(month);
    if (parts.at(i) < 0 || parts.at(i) > 9999) return std::nullopt;
  }
  if (year_first) std::swap(parts[0], parts[2]);
  if (parts[0] > 31 || parts[1] > 12) return std::nullopt;
  const std::chrono::year_month_day date =
      std::chrono::year(static_cast<int>(parts[2])) / static_cast<int>(parts[1]) / static_cast<int>(parts[0]);
  if (!date.ok()) return std::nullopt;
  const auto days = static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count());
  return ((days * 24 + parts[3]) * 60 + parts[4]) * 60 + parts[5];
}

/// Some releases put the year first, in two digits. The reading that takes the least time is the right one.
std::vector<double> times_of(const Document& document) {
  const auto duration = [](const auto& times) { return std::ranges::max(times) - std::ranges::min(times); };
  std::vector<double> best;
  for (const bool year_first : {false, true}) {
    std::vector<double> times;
    for (const Section& section : document.sections) {
      if (const auto time = seconds_of(section.text("datetime"), year_first)) times.push_back(*time);
    }
    if (times.size() == document.sections.size() && (best.empty() || duration(times) < duration(best)))
      best = times;
  }
  return best;
}

bool varies(const std::vector<double>& values) {
  return std::ranges::adjacent_find(values, std::not_equal_to()) != values.end();
}

/// Thermo's "TiltAxisAngle" has had three meanings. As in IMOD, its relation to RotationAngle tells which.
void read_thermo_axis(double title, std::optional<double> rotation, Mdoc& mdoc) {
  for (const auto& [angle, expected] :
       {std::pair{-title - 90, -title - 90}, {title, title + 90}, {-title, 90 - title}}) {
    if (!rotation || std::abs(std::remainder(*rotation - expected, 360)) > 0.11) continue;
    mdoc.axis_angle = std::remainder(angle, 360) * one_degree;
    mdoc.notes.push_back(
        fmt::format("Thermo's TiltAxisAngle of {:g} is {:g} in IMOD's terms; check the handedness", title,
                    std::remainder(angle, 360)));
    return;
  }
  mdoc.notes.push_back(fmt::format("the meaning of TiltAxisAngle = {:g} in {} is unknown; give --axis-angle",
                                   title, mdoc.name.string()));
}

void read_globals(const Document& document, Mdoc& mdoc) {
  const Section& first = document.sections.empty() ? document.global : document.sections.front();
  const std::string_view file = document.global.text("imagefile");
  mdoc.image_file = file.substr(file.find_last_of("/\\") + 1);
  const double columns = document.global.number("imagesize", 0).value_or(0);
  const double rows = document.global.number("imagesize", 1).value_or(0);
  if (columns > 0 && rows > 0) mdoc.image_size = {columns, rows};
  const double pixel =
      document.global.number("pixelspacing").value_or(first.number("pixelspacing").value_or(0));
  if (pixel > 0) mdoc.pixel_size = pixel * angstrom;
  std::optional<double> thermo;
  for (const std::string_view title : document.titles) {
    if (const auto angle = axis_angle_in(title)) mdoc.axis_angle = angle;
    if (const auto angle = number_after(title, "tiltaxisangle")) thermo = angle;
  }
  if (thermo && !mdoc.axis_angle) read_thermo_axis(*thermo, first.number("rotationangle"), mdoc);
}

void read_sections(const Document& document, Mdoc& mdoc) {
  std::vector<double> lines;
  lines.reserve(document.sections.size());
  for (const Section& section : document.sections) {
    const auto fail = [&](const char* cause) {
      return InputError(fmt::format("line {} of {}: the section ZValue = {:g} {}; correct it", section.line,
                                    mdoc.name.string(), section.z, cause));
    };
    if (!lines.empty() && document.sections[lines.size() - 1].z == section.z) throw fail("occurs twice");
    const auto angle = section.number("tiltangle");
    if (!angle) throw fail("has no number for TiltAngle");
    mdoc.angles.push_back(*angle * one_degree);
    lines.push_back(static_cast<double>(section.line));
  }
  const std::vector<double> times = times_of(document);
  const std::vector<double> priors = document.column("priorrecorddose");
  const bool has_priors = varies(priors) && std::ranges::min(priors) >= 0;
  mdoc.acquisition_order = places_of(varies(times) ? times : has_priors ? priors : lines);
  mdoc.prior_doses =
      has_priors ? priors : doses_before(document.column("exposuredose"), mdoc.acquisition_order);
  mdoc.means = document.column("minmaxmean", 2);
}

}  // namespace

Mdoc::Mdoc(const Path& path) : name(path) {
  const std::string text = plain_text(File(path), Index{1} << 26, ".mdoc file, which is text");
  Document document(path, text);
  std::ranges::stable_sort(document.sections, {}, &Section::z);
  read_globals(document, *this);
  if (std::ranges::none_of(document.sections,
                           [](const Section& one) { return one.values.contains("tiltangle"); })) {
    objection = "has no ZValue section with a TiltAngle";
  } else if (varies(document.column("piececoordinates", 0)) ||
             varies(document.column("piececoordinates", 1))) {
    objection = "describes a montage, whose pieces must be blended first";
  } else {
    read_sections(document, *this);
  }
}

std::optional<double> axis_angle_in(std::string_view title) {
  const auto degrees = number_after(title, "tilt axis angle");
  return degrees ? std::optional(*degrees * one_degree) : std::nullopt;
}

std::vector<Index> places_of(std::span<const double> keys) {
  std::vector<Index> sorted(keys.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::stable_sort(sorted, {}, [&](Index i) { return keys[i]; });
  std::vector<Index> places(keys.size());
  for (Index place = 0; place < std::ssize(sorted); ++place) places[sorted[place]] = place;
  return places;
}

std::vector<double> doses_before(std::span<const double> doses, std::span<const Index> places) {
  if (doses.size() != places.size() ||
      !std::ranges::all_of(doses, [](double dose) { return dose > 0 && std::isfinite(dose); })) {
    return {};
  }
  std::vector<double> sums(doses.size());
  for (Index i = 0; i < std::ssize(doses); ++i) sums[places[i]] = doses[i];
  std::exclusive_scan(sums.begin(), sums.end(), sums.begin(), 0.0);
  return taken_at(sums, places);
}

}  // namespace tomolith::io
