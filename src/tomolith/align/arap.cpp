#include "tomolith/align/arap.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/align/arap/solvers.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/solve/common_options.hpp"

namespace tomolith {
namespace {

constexpr double farthest = 1e7;
constexpr double heaviest = 1e30;
/// Kernels number the nodes and the pins of a batch in 32 bits.
constexpr Index most_nodes = Index{1} << 28;
constexpr Index most_pins = Index{1} << 30;

bool is_near(double x, double y) { return std::abs(x) <= farthest && std::abs(y) <= farthest; }

void check_points(const char* what, std::span<const float> points, const ArapMeshes& meshes) {
  const Index size = meshes.rows * meshes.columns;
  arap::require_parts(what, points.size(), 2 * size, std::ssize(meshes.pins));
  for (Index mesh = 0; !points.empty() && mesh < std::ssize(meshes.pins); ++mesh) {
    const std::span<const float> own = arap::part_for(mesh, points, 2 * size);
    const std::span<const std::uint8_t> mask = arap::part_for(mesh, meshes.mask, size);
    for (Index node = 0; node < size; ++node) {
      if (is_near(own[2 * node], own[2 * node + 1]) || (!mask.empty() && mask[node] == 0)) continue;
      throw InputError(fmt::format(
          "the {} of mesh {} has ({}, {}) in row {}, column {}, but must lie within {:g} pixels", what, mesh,
          own[2 * node], own[2 * node + 1], node / meshes.columns, node % meshes.columns, farthest));
    }
  }
}

/// Returns the pins' greatest weight.
double check(const ArapMeshes& meshes) {
  const double side = 1.0 * std::max(meshes.rows, meshes.columns) * meshes.spacing;
  if (std::min({meshes.rows, meshes.columns, meshes.spacing}) < 1 || side > farthest ||
      meshes.rows * meshes.columns > most_nodes) {
    throw InputError(
        fmt::format("a mesh has 1 to {} nodes and spans at most {:g} pixels, not {} x {} nodes {} apart",
                    most_nodes, farthest, meshes.rows, meshes.columns, meshes.spacing));
  }
  const Shape shape{std::ssize(meshes.pins), meshes.rows, meshes.columns};
  arap::require_parts("mask", meshes.mask.size(), shape.frame_size(), shape.z);
  check_points("rest shape", meshes.rest, meshes);
  check_points("start", meshes.start, meshes);
  double weight = 0;
  for (const std::vector<Pin>& pins : meshes.pins) {
    if (std::ssize(pins) > most_pins)
      throw InputError(fmt::format("a mesh takes at most {} pins, not {}", most_pins, pins.size()));
    for (const Pin& pin : pins) weight = std::max(weight, pin.weight);
  }
  return weight;
}

/// Enough meshes to keep the device busy: more would only wait for the slowest of them, and leave the cache.
Index batch_size(const Device& device, const ArapMeshes& meshes) {
  const Index nodes = device.kind() == DeviceKind::cpu ? device.threads() << 15 : Index{1} << 21;
  const Index pins = std::ssize(*std::ranges::max_element(meshes.pins, {}, std::ranges::size));
  return std::max<Index>(
      1, std::min(nodes / arap::Grid({1, meshes.rows, meshes.columns}).stride, 8 * nodes / (pins + 1)));
}

}  // namespace

std::string objection_to(const Pin& pin, Shape grid, std::span<const std::uint8_t> mask, Index spacing) {
  const double x = pin.source.x / spacing;
  const double y = pin.source.y / spacing;
  const bool is_inside = x >= -0.5 && x <= grid.x - 0.5 && y >= -0.5 && y <= grid.y - 0.5;
  if (!is_inside) {
    return fmt::format(
        "its source ({}, {}) is outside the image, whose x runs from 0 to {} and y from 0 to {}",
        pin.source.x, pin.source.y, (grid.x - 1) * spacing, (grid.y - 1) * spacing);
  }
  if (!mask.empty() && mask[arap::nearest_node(y, grid.y) * grid.x + arap::nearest_node(x, grid.x)] == 0)
    return fmt::format("its source ({}, {}) is outside the mask", pin.source.x, pin.source.y);
  if (!is_near(pin.target.x, pin.target.y))
    return fmt::format("its target ({}, {}) must lie within {:g} pixels", pin.target.x, pin.target.y,
                       farthest);
  if (std::isnan(pin.weight) || pin.weight < 0 || pin.weight > heaviest)
    return fmt::format("its weight must be from 0 to {:g}, not {}", heaviest, pin.weight);
  return {};
}

void ArapOptions::declare(Options& options) {
  options.group("Warp");
  options.add("fit-weight", fit_weight, codec::real(1e-12, 1e12), "The weight of the pins' squared misses")
      .aliases = {"w-fit"};
  options
      .add("rigidity-weight", rigidity_weight, codec::real(1e-12, 1e12),
           "The weight of the edges' squared strains")
      .aliases = {"w-reg"};
  options.add(
      "method", method,
      codec::choice<ArapMethod>({{"lbfgs", ArapMethod::lbfgs}, {"gauss-newton", ArapMethod::gauss_newton}}),
      "The solver (default: lbfgs, which is far faster, unless CG iterations are given)");
  options.add("iterations", iterations, codec::integer(1, most_iterations),
              "The most steps (default: 2000 of L-BFGS, or 152 of Gauss-Newton)");
  options.add("cg-iterations", cg_iterations, codec::integer(1, most_iterations),
              "The most conjugate-gradient steps in one of Gauss-Newton (default: 400)");
  options.add("tolerance", tolerance, codec::real(0, 1),
              "Stop once steps lower the energy by less than this share");
}

ArapResult solve_arap(const Device& device, const ArapMeshes& meshes, const ArapOptions& options,
                      Monitor& monitor) {
  const double stiffness = validated(options).fit_weight / (2 * options.rigidity_weight);
  if (options.method == ArapMethod::lbfgs && options.cg_iterations)
    throw InputError("CG iterations belong to the method gauss-newton, not to lbfgs");
  const bool by_lbfgs = options.method != ArapMethod::gauss_newton && !options.cg_iterations;
  if (stiffness * check(meshes) > arap::most_stiffness) {
    monitor.warn(
        fmt::format("pins are held with at most {:g} times the rigidity weight, so the heaviest weigh alike",
                    2 * arap::most_stiffness));
  }
  const Interruptible scope(monitor);
  const Shape shape{std::ssize(meshes.pins), meshes.rows, meshes.columns};
  ArapResult result{shape, std::vector<float>(2 * shape.size()), std::vector<float>(shape.size())};
  if (shape.z == 0) return result;

  const Index size = by_lbfgs ? divide_up(shape.z, divide_up(shape.z, batch_size(device, meshes))) : 1;
  for (Index first = 0; first < shape.z; first += size) {
    const Index count = std::min(size, shape.z - first);
    PartMonitor part(monitor, 1.0 * first / shape.z, 1.0 * (first + count) / shape.z);
    arap::Batch batch(device, meshes, first, count, stiffness, by_lbfgs, result);
    const arap::Outcome outcome =
        by_lbfgs ? solve_by_lbfgs(batch, options.iterations.value_or(2000), options.tolerance, part)
                 : solve_by_gauss_newton(batch,
                                         {options.iterations.value_or(152),
                                          options.cg_iterations.value_or(400), options.tolerance},
                                         part);
    batch.deliver();
    for (const double energy : outcome.energies) {
      if (!std::isfinite(energy))
        throw InputError(
            fmt::format("the energy of mesh {} overflows; bring its pins nearer", result.energies.size()));
      result.energies.push_back(2 * options.rigidity_weight * energy);
    }
    result.iterations = std::max(result.iterations, outcome.iterations);
    result.stop_reason = std::max(result.stop_reason, outcome.stop_reason);
    part.progress(1);
  }
  return result;
}

}  // namespace tomolith
