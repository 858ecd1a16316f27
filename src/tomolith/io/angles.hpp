#pragma once

#include <numbers>
#include <string>
#include <vector>

#include "tomolith/io/file.hpp"

namespace tomolith::io {

inline constexpr double one_degree = std::numbers::pi / 180;

/// Angles as a file has them.
struct StoredAngles {
  std::vector<double> values;
  std::string unit;  ///< As the file spells it. None means degrees.
  std::string source;
  bool trusted = false;  ///< Our own record, whose unit is beyond doubt.

  bool in_radians() const { return lower_case(unit).starts_with("rad"); }
  /// Why the unit cannot be believed, or nothing.
  std::string doubt() const;
  std::vector<double> radians() const;
};

/// Whether it has the name of IMOD's lists of tilt angles.
inline bool is_tilt_list(const Path& path) {
  return extension_of(path) == ".tlt" || extension_of(path) == ".rawtlt";
}

/// Reads a list of angles as text or .npy.
StoredAngles read_angles(const Path& path);

}  // namespace tomolith::io
