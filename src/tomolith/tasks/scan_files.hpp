#pragma once

#include "tomolith/io/output.hpp"
#include "tomolith/io/scan.hpp"

namespace tomolith {

/// Throws if an output is a file that the scan was opened from, or another output.
inline void require_apart_from(const Scan& scan, const std::vector<std::filesystem::path>& outputs) {
  const ScanOptions& named = scan.options;
  std::vector<std::filesystem::path> inputs{scan.path, named.angles, named.mdoc, named.geometry};
  // These may name a dataset in a file.
  for (const std::string& frames : {named.flats, named.darks})
    inputs.insert(inputs.end(), {frames, frames.substr(0, frames.rfind(":/"))});
  io::require_distinct(inputs, outputs);
}

}  // namespace tomolith
