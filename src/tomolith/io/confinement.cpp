#include "tomolith/io/confinement.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/core/error.hpp"

namespace tomolith::io {
namespace {

/// Unset until the process is confined, and empty if it may use no file.
std::optional<Path>& root_folder() {
  static std::optional<Path> root;
  return root;
}

}  // namespace

void confine_files(const std::optional<Path>& root) {
  root_folder() = root ? std::filesystem::canonical(*root) : Path();
}

bool is_confined() { return root_folder().has_value(); }

bool is_allowed(const Path& path) {
  const std::optional<Path>& root = root_folder();
  if (!root) return true;
  // The system would end the name at a null, and so see another path.
  if (root->empty() || path.native().find('\0') != std::string::npos) return false;
  std::error_code failure;
  const Path real = std::filesystem::weakly_canonical(std::filesystem::current_path() / path, failure);
  return !failure && std::ranges::mismatch(*root, real).in1 == root->end();
}

void require_allowed(const Path& path) {
  if (is_allowed(path)) return;
  throw FileError(fmt::format("{} is out of reach: {}", path.string(),
                              root_folder()->empty() ? "the daemon has no --root, and so uses no file"
                                                     : "it lies outside the daemon's --root"));
}

}  // namespace tomolith::io
