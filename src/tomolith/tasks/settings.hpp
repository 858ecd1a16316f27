#pragma once

// What an output records of the job that made it, and how that is read back.

#include "tomolith/tasks/recon_plan.hpp"

namespace tomolith {

using Settings = std::vector<std::pair<std::string, std::string>>;

/// Adds the options that differ from their defaults, apart from the resources.
template <class Struct>
void add_changed(Struct fields, Settings& settings) {
  Struct defaults;
  const Options usual(&defaults);
  const Options given(&fields);
  for (std::size_t k = 0; k < given.all().size(); ++k) {
    const Option& option = given.all()[k];
    if (option.group != "Resources" && option.text() != usual.all()[k].text())
      settings.emplace_back(option.name, option.text());
  }
}

/// Empty if there is none of that name.
std::string value_of(const Settings& settings, std::string_view name);

/// A reconstruction as it was asked for, before anything was derived from the scan.
struct ReconRequest {
  ReconRequest(const std::filesystem::path& its_scan, const ScanOptions& input, const ReconOptions& recon,
               const EncodingOptions& encoding);
  /// That of a volume. It is empty if none was recorded.
  explicit ReconRequest(const Metadata& volume);

  void record(StackInfo& volume) const;

  std::string scan;
  Settings options;  ///< Those that differ from their defaults, and have a part in the volume.
};

/// Whether a volume has all the slices that its job made. A folder may not.
bool is_whole(const StackInfo& volume);

/// The options with which `recon` makes this volume again from its scan.
Settings options_that_made(const std::filesystem::path& volume);

}  // namespace tomolith
