#pragma once

#include "tomolith/io/file.hpp"
#include "tomolith/io/stack.hpp"

namespace tomolith::io {

/// The version of what files record. It grows only when a field changes its meaning.
inline constexpr int record_version = 1;

inline constexpr double angstrom = 1e-7;  ///< In millimetres.

/// Throws for a record that a later release wrote.
void require_known_version(const Path& name, double version);

/// What a field of a `Setup` is called in files: "source_axis_distance_mm".
std::string setup_key(std::string name, char unit);

/// The ray, the first pixel, the two steps and, in cone beam, the source.
std::vector<double> numbers_of(const Pose& pose);
Pose pose_from(std::span<const double> numbers);
/// The shape as `(z, y, x)`, and the voxel and the origin as `(x, y, z)`.
std::vector<double> numbers_of(const Grid& grid);
Grid grid_from(std::span<const double> numbers);

/// One line of ASCII JSON without "=", which is safe in any header.
std::string to_record(const Metadata& metadata);
Metadata from_record(const Path& name, std::string_view text);

/// Millimetres per `unit` as files spell it, such as "microns". Nothing for "pixel" or an unknown word.
std::optional<double> millimetres_per(std::string_view unit);

/// From a sample to the value that it stands for.
struct Meaning {
  double scale = 1;
  double offset = 0;

  double operator()(double sample) const { return sample * scale + offset; }
};
/// By the recorded range, for integers that have one.
Meaning meaning_of(const StackInfo& info);
/// The lowest and the highest sample of a type.
std::array<double, 2> ends_of(DataType type);

/// Drops the values that cannot be real, such as the 0 that stands for an unset field.
void drop_placeholders(Metadata& metadata);

}  // namespace tomolith::io
