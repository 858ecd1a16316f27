#pragma once

#include <filesystem>
#include <span>
#include <vector>

namespace tomolith {

/// A line of IMOD's .xf. With points `(column, row)` measured from the middle `(n - 1) / 2` of their image,
/// it maps raw to aligned: `x' = a11 x + a12 y + dx` and `y' = a21 x + a22 y + dy`.
struct ImodTransform {
  double a11 = 1;
  double a12 = 0;
  double a21 = 0;
  double a22 = 1;
  double dx = 0;
  double dy = 0;
};

/// One for each view. All are finite and can be inverted.
std::vector<ImodTransform> read_transforms(const std::filesystem::path& path);
void write_transforms(const std::filesystem::path& path, std::span<const ImodTransform> transforms,
                      bool overwrite);

/// Writes a .tlt, in degrees. `read_angle_list` reads it.
void write_tilts(const std::filesystem::path& path, std::span<const double> radians, bool overwrite);

}  // namespace tomolith
