#pragma once

#include <vector>

#include "tomolith/core/shape.hpp"

namespace tomolith::align {

using Matrix = std::vector<std::vector<double>>;

/// The mean of a few noisy values of a signal, taken at nearby places.
struct Sample {
  double place = 0;   ///< Their mean distance from the seam.
  double spread = 0;  ///< The variance of that distance.
  double count = 1;
};

/// Many signals, each sampled at the same few places on one side of a seam.
struct Side {
  std::vector<Sample> samples;  ///< From the seam outwards.
  Matrix steps;                 ///< Mean products of the differences between successive samples.
};

/// A weighted sum of one side's samples equals that of the other's if the signal is smooth across the seam.
struct Junction {
  std::vector<double> front;  ///< Weights that add up to 1.
  std::vector<double> back;
  double error = 0;  ///< The mean squared difference that the signal itself leaves, without noise.
};

/// Fits a Gaussian process to the two sides, each on its own, by maximum likelihood, and returns the weights
/// that leave the least difference under it (ordinary kriging). `shortest` is the least correlation length.
Junction join(const Side& front, const Side& back, double shortest);

}  // namespace tomolith::align
