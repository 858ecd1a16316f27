#include "tomolith/align/blur.hpp"

#include <fmt/format.h>

#include <cmath>

#include "tomolith/align/blur.kernel.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

constexpr double widest = 1000;

/// Out to at least three deviations.
std::vector<dialect::Taps> passes(double sigma) {
  if (std::isnan(sigma) || sigma < 0 || sigma > widest)
    throw InputError(fmt::format("a blur is from 0 to {} pixels, not {}", widest, sigma));
  if (sigma == 0) return {{.middle = 1, .first = 1}};
  const int count = static_cast<int>(std::ceil(3 * sigma / 4));
  const auto gauss = [&](int reach) { return std::exp(-0.5 * std::pow(reach / sigma, 2)); };
  double total = 1;
  for (int reach = 1; reach <= 4 * count; ++reach) total += 2 * gauss(reach);
  const auto weight = [&](int reach) { return static_cast<float>(gauss(reach) / total); };
  std::vector<dialect::Taps> list;
  for (int k = 1; k < 4 * count; k += 4)
    list.push_back({k == 1 ? weight(0) : 0, weight(k), weight(k + 1), weight(k + 2), weight(k + 3), k});
  return list;
}

}  // namespace

void blur(const View<const float>& in, Point sigma, const View<float>& out) {
  require_shape("the blurred frames", out.shape(), in.shape());
  const Device& device = out.device();
  const Shape shape = in.shape();
  const std::vector<dialect::Taps> across = passes(sigma.x);
  const Index margin = 4 * std::ssize(across);
  const Array<float> padded(device, {shape.z, shape.y, shape.x + 2 * margin});
  for (const dialect::Taps& taps : passes(sigma.y))
    launch(device, kernels::blur_down, shape, padded, in, shape, margin, taps);
  launch(device, kernels::replicate_ends, {1, shape.z * shape.y, margin}, padded, shape.x, margin);
  for (const dialect::Taps& taps : across)
    launch(device, kernels::blur_across, shape, out, padded, shape, margin, taps);
}

}  // namespace tomolith
