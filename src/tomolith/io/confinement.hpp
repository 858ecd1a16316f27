#pragma once

#include <optional>

#include "tomolith/io/file.hpp"

namespace tomolith::io {

/// From now on, this process reads and writes stacks, lists and pictures only within `root`, or none without
/// it. HDF5 then follows no link or mapping to another file. Call it once, before other threads use files.
void confine_files(const std::optional<Path>& root);

bool is_confined();
/// With its links resolved.
bool is_allowed(const Path& path);
void require_allowed(const Path& path);

}  // namespace tomolith::io
