#pragma once

#include "tomolith/io/format.hpp"

namespace tomolith::io {

enum class Role { projections, flats, darks };

/// The files that a name stands for, in order.
struct Selection {
  Path name;
  std::vector<Path> files;
  std::vector<std::string> notes;  ///< Gaps, and files left out.
};

/// In order, without folders and hidden files.
std::vector<Path> list_folder(const Path& folder);

/// One file, or from a folder or pattern those that belong to `role` and are not `taken` by another.
Selection select_files(const Path& name, Role role, std::span<const Path> taken = {});

Contents open_selection(const Selection& selection, const std::string& dataset, const RawOptions& raw = {});

}  // namespace tomolith::io
