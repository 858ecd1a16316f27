#include "tomolith/tasks/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "tomolith/core/error.hpp"
#include "tomolith/core/json_limits.hpp"

namespace tomolith {
namespace {

// A name with a space is no option.
constexpr const char* scan_name = "made from";
constexpr const char* options_name = "options given";
constexpr const char* shape_name = "whole shape";

/// A volume from elsewhere must not choose files to write, either.
void keep_what_shapes_the_volume(Settings& settings) {
  std::erase_if(settings, [](const auto& setting) {
    const std::string& name = setting.first;
    return name == "command" || name == "plot" || name == "report" || name == "overwrite" ||
           name == "scratch" || name.starts_with("checkpoint") || name.find_first_of(" _") != name.npos;
  });
}

}  // namespace

std::string value_of(const Settings& settings, std::string_view name) {
  const auto found = std::ranges::find(settings, name, &Settings::value_type::first);
  return found != settings.end() ? found->second : "";
}

ReconRequest::ReconRequest(const std::filesystem::path& its_scan, const ScanOptions& input,
                           const ReconOptions& recon, const EncodingOptions& encoding)
    : scan(its_scan.string()) {
  add_changed(Both<ScanOptions, ReconOptions, EncodingOptions>{input, recon, encoding}, options);
  keep_what_shapes_the_volume(options);
  std::ranges::sort(options);
}

ReconRequest::ReconRequest(const Metadata& volume) : scan(value_of(volume.settings, scan_name)) {
  const std::string text = value_of(volume.settings, options_name);
  if (text.empty()) return;
  try {
    const auto given =
        nlohmann::json::parse(within_json_limits(text)).get<std::map<std::string, std::string>>();
    options.assign(given.begin(), given.end());
  } catch (const nlohmann::json::exception& error) {
    throw InputError(fmt::format("the recorded options are damaged: {}", error.what()));
  }
  keep_what_shapes_the_volume(options);
}

void ReconRequest::record(StackInfo& volume) const {
  Settings& settings = volume.metadata.settings;
  if (!scan.empty()) settings.emplace_back(scan_name, scan);
  const nlohmann::json given = std::map<std::string, std::string>(options.begin(), options.end());
  settings.emplace_back(options_name, given.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  settings.emplace_back(shape_name, to_string(volume.shape));
}

bool is_whole(const StackInfo& volume) {
  return value_of(volume.metadata.settings, shape_name) == to_string(volume.shape);
}

Settings options_that_made(const std::filesystem::path& volume) {
  const Metadata metadata = open_stack(volume)->info().metadata;
  if (value_of(metadata.settings, "command") != "recon")
    throw InputError(fmt::format("{} holds no settings of `tomolith recon`", volume.string()));
  Settings options = ReconRequest(metadata).options;
  // An alignment is found again, and its results would change where the search starts.
  // Poses leave nothing to find, and refuse the lengths that follow from them.
  if (!value_of(options, "align").empty() || !value_of(metadata.settings, "source of poses").empty())
    return options;
  options.insert(options.end(), metadata.settings.begin(), metadata.settings.end());
  keep_what_shapes_the_volume(options);
  return options;
}

}  // namespace tomolith
