#pragma once

#include <span>
#include <vector>

#include "tomolith/core/shape.hpp"

namespace tomolith {

/// `count` angles from 0 over `arc` radians, without the end.
std::vector<double> even_angles(Index count, double arc);

/// Throws for angles that were meant as degrees: over a turn, and all whole or evenly spread over 180 or 360.
void require_radians(std::span<const double> angles);

/// The views in the order of their angles, taken modulo `period`.
std::vector<Index> angle_order(std::span<const double> angles, double period);

/// The interval that each view stands for on a circle of length `period`. Equal angles share theirs.
/// A gap far wider than the others is missing data, and counts as one ordinary gap.
std::vector<double> angle_weights(std::span<const double> angles, double period);

/// The arc from the first view to the last, and one ordinary gap.
double covered_arc(std::span<const double> angles);
bool is_full_turn(std::span<const double> angles);
/// Whether the views cover the 170 degrees that it takes to tell the axis from a move of the object.
bool shows_center(std::span<const double> angles);

}  // namespace tomolith
