#pragma once

#include "tomolith/core/codec.hpp"

namespace tomolith {

/// What the numbers in a projection mean.
enum class Values {
  counts,        ///< Detector counts: divided by the flats, then the logarithm.
  transmission,  ///< The share of the beam that passed: only the logarithm.
  attenuation,   ///< Line integrals of attenuation.
  linear,        ///< Line integrals of any sign, such as phase or dark field.
  tem,           ///< Electron micrographs: each view is normalised, and density stays dark.
};

inline Codec<Values> values_codec() {
  return codec::choice<Values>({{"counts", Values::counts},
                                {"transmission", Values::transmission},
                                {"attenuation", Values::attenuation},
                                {"linear", Values::linear},
                                {"tem", Values::tem}});
}

}  // namespace tomolith
