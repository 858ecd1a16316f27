#pragma once

#include <vector>

#include "tomolith/core/shape.hpp"

namespace tomolith::align {

using Matrix = std::vector<std::vector<double>>;

/// Many signals, each sampled at the same few places on one side of a seam.
struct Side {
  std::vector<double> distances;  ///< From the seam, ascending.
  std::vector<double> noise;      ///< The relative variance of each sample.
  Matrix steps;                   ///< Mean products of the differences between successive samples.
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
