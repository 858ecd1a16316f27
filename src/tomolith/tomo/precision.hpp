#pragma once

#include "tomolith/core/options.hpp"

namespace tomolith {

/// The bound on a projection's relative L2 error against float64.
enum class Precision {
  fast,       ///< 5e-4: half-precision operands on tensor cores, where there are some.
  exact,      ///< 5e-5: float32 throughout.
  reference,  ///< The plain element kernel, which the others are tested against.
};

inline void declare_precision(Options& options, Precision& precision) {
  options.add("precision", precision,
              codec::choice<Precision>({{"fast", Precision::fast}, {"exact", Precision::exact}}),
              "Relative error under 5e-4, with tensor cores where there are some, or under 5e-5");
}

struct PrecisionOption {
  Precision precision = Precision::fast;

  void declare(Options& options) { declare_precision(options, precision); }
};

}  // namespace tomolith
