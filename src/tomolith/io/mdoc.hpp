#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "tomolith/io/file.hpp"

namespace tomolith::io {

/// The description of a tilt series that SerialEM and Thermo's Tomography write beside it.
struct Mdoc {
  explicit Mdoc(const Path& path);

  Path name;
  /// Why it describes no tilt series, or nothing. The lists are then empty.
  std::string objection;
  std::string image_file;                           ///< Without its folder.
  std::optional<std::array<double, 2>> image_size;  ///< Columns and rows.
  std::optional<double> pixel_size;                 ///< Of images of that size, in millimetres.
  std::optional<double> axis_angle;                 ///< As IMOD has it, in radians.
  std::vector<std::string> notes;

  // For each section, in the order of their ZValue. All but the first two may be empty.
  std::vector<double> angles;  ///< Radians.
  std::vector<Index> acquisition_order;
  std::vector<double> prior_doses;
  std::vector<double> means;
};

/// Radians, from a title with "Tilt axis angle = 85.3".
std::optional<double> axis_angle_in(std::string_view title);

/// For each key, its place among them. Equal ones keep their order.
std::vector<Index> places_of(std::span<const double> keys);

/// The sums of the `doses` that come earlier by `places`. Empty unless all are known, which 0 is not.
std::vector<double> doses_before(std::span<const double> doses, std::span<const Index> places);

}  // namespace tomolith::io
