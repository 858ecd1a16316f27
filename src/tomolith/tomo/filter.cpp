#include "tomolith/tomo/filter.hpp"

#include <cmath>
#include <numbers>

namespace tomolith {
namespace {

using std::numbers::pi;

/// `x` runs from 0 to 1 at the cutoff.
double window(Filter filter, double x) {
  if (x > 1) return 0;
  switch (filter) {
    case Filter::shepp_logan:
      return x == 0 ? 1 : std::sin(pi * x / 2) / (pi * x / 2);
    case Filter::cosine:
      return std::cos(pi * x / 2);
    case Filter::hamming:
      return 0.54 + 0.46 * std::cos(pi * x);
    case Filter::hann:
      return 0.5 + 0.5 * std::cos(pi * x);
    case Filter::parzen:
      return x <= 0.5 ? 1 - 6 * x * x * (1 - x) : 2 * std::pow(1 - x, 3);
    default:
      return 1;
  }
}

}  // namespace

void FilterOptions::declare(Options& options) {
  options.group("Filtered back-projection");
  options.add("filter", filter,
              codec::choice<Filter>({{"ramp", Filter::ramp},
                                     {"shepp-logan", Filter::shepp_logan},
                                     {"cosine", Filter::cosine},
                                     {"hamming", Filter::hamming},
                                     {"hann", Filter::hann},
                                     {"parzen", Filter::parzen},
                                     {"ram-lak", Filter::ramp},
                                     {"shepp", Filter::shepp_logan}}),
              "From the sharpest to the smoothest");
  options.add("cutoff", cutoff, codec::positive(1),
              "Where the filter ends, as a share of the Nyquist frequency");
}

// The ramp is the transform of its band-limited impulse response (Kak and Slaney, 1988, section 3.3.3).
// Sampling |f| itself would lose the mean.
std::vector<double> filter_response(const FilterOptions& options, Index length) {
  std::vector<double> cosines(length);
  std::vector<double> impulse(length / 2 + 1);
  for (Index k = 0; k < length; ++k) cosines[k] = std::cos(2 * pi * k / length);
  for (Index k = 1; 2 * k <= length; k += 2) impulse[k] = (2 * k == length ? -1 : -2) / (pi * pi * k * k);
  std::vector<double> response(length);
  for (Index frequency = 0; 2 * frequency <= length; ++frequency) {
    double ramp = 0.25;
    for (Index k = 1, phase = frequency; 2 * k <= length; k += 2) {
      ramp += impulse[k] * cosines[phase];
      phase += 2 * frequency - (phase + 2 * frequency >= length ? length : 0);
    }
    response[frequency] = response[(length - frequency) % length] =
        ramp * window(options.filter, 2.0 * frequency / length / options.cutoff);
  }
  return response;
}

}  // namespace tomolith
