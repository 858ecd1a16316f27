#include "tomolith/tasks/correction_options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tomolith/core/error.hpp"
#include "tomolith/core/json_limits.hpp"
#include "tomolith/correct/beam.hpp"
#include "tomolith/correct/outliers.hpp"
#include "tomolith/correct/phase.hpp"
#include "tomolith/io/stack.hpp"
#include "tomolith/io/text_list.hpp"

namespace tomolith {
namespace {

constexpr Index most_factors = 16;
constexpr Index drift_rows = 32;

/// Separated by commas.
std::vector<double> numbers_in(std::string_view text, Index least, Index most) {
  std::vector<double> numbers;
  for (const std::string_view word : io::split(text, ","))
    numbers.push_back(codec::real(-1e30, 1e30).parse(word));
  const Index count = std::ssize(numbers);
  if (count < least || count > most || count != std::ranges::count(text, ',') + 1)
    throw InputError(fmt::format("'{}' is not {} to {} numbers with commas between them", text, least, most));
  return numbers;
}

/// Discorpy writes the lines "xcenter = ...", "ycenter = ...", "factor0 = ..." and so on, or JSON.
std::string discorpy_numbers(const io::Path& path) {
  const char* complaint = "file of distortion coefficients";
  const std::string text = io::plain_text(io::File(path), 1 << 14, complaint);
  std::vector<std::string> numbers;
  if (text.find('{') != std::string::npos) {
    try {
      const auto file = nlohmann::json::parse(within_json_limits(text));
      auto list = file.at("list_fact").get<std::vector<double>>();
      list.insert(list.begin(), {file.at("xcenter").get<double>(), file.at("ycenter").get<double>()});
      return fmt::format("{}", fmt::join(list, ","));
    } catch (const nlohmann::json::exception&) {
      throw InputError(
          fmt::format("{} is no {}: it needs xcenter, ycenter and list_fact", path.string(), complaint));
    }
  }
  for (const std::string_view line : io::split(text, "\n")) {
    const std::vector<std::string_view> words = io::split(line, " \t=:");
    if (words.empty() || words[0].starts_with('#')) continue;
    const std::size_t place = numbers.size();
    const std::string name =
        place < 2 ? fmt::format("{}center", "xy"[place]) : fmt::format("factor{}", place - 2);
    const std::optional<double> number = io::to_number(words.back());
    if (!number || words.size() > 2 || (words.size() == 2 && io::lower_case(std::string(words[0])) != name))
      throw InputError(fmt::format("{} is no {}: '{} = NUMBER' is missing", path.string(), complaint, name));
    numbers.push_back(fmt::format("{}", *number));
  }
  return fmt::format("{}", fmt::join(numbers, ","));
}

Codec<Distortion> distortion_codec() {
  return {"FILE|X,Y,F0,F1,...",
          [](std::string_view text) {
            const bool is_list = text.find_first_not_of("0123456789+-.eE, ") == std::string_view::npos;
            const std::vector<double> all =
                numbers_in(is_list ? std::string(text) : discorpy_numbers(text), 3, most_factors + 2);
            return Distortion{all[0], all[1], {all.begin() + 2, all.end()}};
          },
          [](const Distortion& lens) {
            return fmt::format("{},{},{}", lens.x, lens.y, fmt::join(lens.factors, ","));
          }};
}

/// Rows that are not given have a step of 0.
Codec<Area> region_codec() {
  return {"X0:X1[,Y0:Y1]",
          [](std::string_view text) {
            const std::size_t comma = text.find(',');
            return Area{comma == std::string_view::npos ? Range{0, 0, 0}
                                                        : codec::range().parse(text.substr(comma + 1)),
                        codec::range().parse(text.substr(0, comma))};
          },
          [](const Area& area) {
            return to_string(area[1]) + (area[0].step == 0 ? "" : "," + to_string(area[0]));
          }};
}

}  // namespace

void ZingerOptions::declare(Options& options) {
  options.add("zinger-threshold", threshold, codec::real(0, 1e30),
              fmt::format("The least difference from the neighbours, as a line integral (default: {})",
                          Zingers{}.threshold));
  options.add("zinger-size", size, codec::integer(1, 8),
              fmt::format("The width of the largest spot, in pixels (default: {})", Zingers{}.size));
}

Zingers ZingerOptions::settled() const {
  return {threshold.value_or(Zingers{}.threshold), size.value_or(Zingers{}.size)};
}

void DriftOptions::declare(Options& options) {
  options.add(
      "drift-region", region, region_codec(),
      fmt::format("Scale each view so that these columns and rows, which see only the beam, transmit 1 "
                  "(default rows: the middle {})",
                  drift_rows));
}

Area DriftOptions::settled(Shape shape) const {
  if (!region) throw InputError("it needs a drift-region");
  const Index first = std::max<Index>(0, (shape.y - drift_rows) / 2);
  const Range rows =
      (*region)[0].step == 0 ? Range{first, std::min(first + drift_rows, shape.y)} : (*region)[0];
  return {rows.within(shape.y, "rows for --drift-region"),
          (*region)[1].within(shape.x, "columns for --drift-region")};
}

void DistortionOptions::declare(Options& options) {
  options.add("distortion", lens, distortion_codec(),
              "Undo a radial distortion: Discorpy's file, or its centre and factors");
}

void RingOptions::declare(Options& options) {
  options.add(
      "rings", mode,
      codec::choice<Rings>({{"none", Rings::none}, {"fast", Rings::fast}, {"full", Rings::full}}),
      "Remove stripes: by one offset for each column, or also wide, dead and non-linear ones by sorting");
  options.add(
      "ring-size", size, codec::integer(5, 301),
      fmt::format("The columns over which the object is taken to be smooth (default: {})", Stripes{}.size));
}

Stripes RingOptions::settled(double center) const { return {mode, size.value_or(Stripes{}.size), center}; }

void PhaseOptions::declare(Options& options) {
  options.add("delta-beta", delta_beta, codec::positive(1e9),
              "The material's ratio of refraction to absorption");
  options.add("energy", energy, codec::real(0.01, 2000), "Of the photons, in keV (default: the file's)");
  options.add("propagation-distance", distance, codec::length(),
              "From the object to the detector (default: the cone's, else the file's)");
}

PhaseOptions PhaseOptions::completed(const Metadata& file) const {
  return {delta_beta, energy ? energy : file.energy, distance ? distance : file.propagation_distance};
}

Paganin PhaseOptions::settled(std::optional<std::array<double, 2>> width_and_height,
                              double magnification) const {
  std::vector<std::string> missing;
  if (!delta_beta) missing.emplace_back("--delta-beta");
  if (!energy) missing.emplace_back("--energy");
  if (!distance) missing.emplace_back("--propagation-distance");
  if (!width_and_height) missing.emplace_back("--pixel-size");
  if (!missing.empty())
    throw InputError(fmt::format("phase retrieval needs {}", fmt::join(missing, " and ")));
  return {*delta_beta, *energy, *distance / magnification, (*width_and_height)[0], (*width_and_height)[1]};
}

void HardeningOptions::declare(Options& options) {
  options.add("beam-hardening", terms,
              {"C1,C2,...", [](std::string_view text) { return numbers_in(text, 1, most_hardening_terms); },
               [](const std::vector<double>& list) { return fmt::format("{}", fmt::join(list, ",")); }},
              "Turn each line integral p into C1 p + C2 p^2 + ...");
}

void CorrectionOptions::declare(Options& options) {
  options.group("Corrections");
  options.add("zingers", removes_zingers, codec::flag(), "Replace zingers, and hot and dead pixels");
  zingers.declare(options);
  options.add("flat-mode", flat_mode,
              codec::choice<FlatMode>({{"mean", FlatMode::mean}, {"interpolate", FlatMode::interpolate}}),
              "One flat for all views, or each view's own from those before and after it");
  drift.declare(options);
  distortion.declare(options);
  rings.declare(options);
  options.add("phase", phase, codec::choice<Phase>({{"none", Phase::none}, {"paganin", Phase::paganin}}),
              "Retrieve the phase of an object of one material");
  physics.declare(options);
  hardening.declare(options);
}

}  // namespace tomolith
