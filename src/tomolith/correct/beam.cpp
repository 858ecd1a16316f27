#include "tomolith/correct/beam.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "tomolith/compute/frame_sums.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/correct/beam.kernel.hpp"

namespace tomolith {

std::vector<double> beam_drift(const View<float>& region) {
  launch(region.device(), kernels::to_transmission, {1, 1, region.size()}, region);
  std::vector<double> levels = frame_sums(region);
  for (double& level : levels) {
    level = -std::log(level / static_cast<double>(region.shape().frame_size()));
    if (!std::isfinite(level))
      throw InputError("the region for the beam's drift holds values that are no line integrals");
  }
  return levels;
}

void correct_hardening(const View<const float>& in, std::span<const double> terms, const View<float>& out) {
  require_shape("the corrected line integrals", out.shape(), in.shape());
  if (std::ssize(terms) > most_hardening_terms)
    throw InputError(fmt::format("the polynomial has at most {} terms", most_hardening_terms));
  std::array<float, most_hardening_terms> all{};
  std::ranges::copy(terms, all.begin());
  launch(out.device(), kernels::apply_polynomial, {1, 1, out.size()}, out, in,
         std::bit_cast<dialect::Polynomial>(all));
}

}  // namespace tomolith
