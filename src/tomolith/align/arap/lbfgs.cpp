#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "tomolith/align/arap/lbfgs.kernel.hpp"
#include "tomolith/align/arap/multigrid.hpp"
#include "tomolith/align/arap/solvers.hpp"
#include "tomolith/align/arap/stiff_pins.hpp"

namespace tomolith::arap {
namespace {

constexpr Index memory = dialect::lbfgs_memory;
constexpr Index basis_size = dialect::lbfgs_basis;
/// One mesh's step takes the host about as long as a pass over so many nodes.
constexpr Index search_cost = 100;

/// A number for each vector of the basis.
using Factors = std::array<double, basis_size>;

/// The basis holds the step from point `t` and the preconditioned gradient at it in these slots.
Index step_slot(Index t) { return t % memory; }
Index gradient_slot(Index t) { return memory + t % (memory + 1); }

/// L-BFGS for one mesh, on dot products alone: the vectors stay on the device, and one exchange with it
/// serves an iteration. With `g` the gradient, `z = M g` and `s` the steps, it needs `s_a . g_b` for `a <= b`
/// and `z_a . g_b`, which is symmetric. A step that overshoots is followed by one back along it.
class Search {
 public:
  Search(double tolerance, double noise) : tolerance_(tolerance), noise_(noise) {}

  bool is_done() const { return is_done_; }
  bool has_converged() const { return has_converged_; }

  /// Takes the energy at point `t` and the products of the basis with the gradient there. Returns the next
  /// step, which is zero once it is done.
  Factors advance(Index t, double energy, const Factors& products, bool must_end) {
    if (is_done_) return {};
    products_at(t) = products;
    const double negligible = tolerance_ * std::min(energy, least_) + noise_;
    Factors step{};
    if (energy <= least_) {
      least_ = energy;
      step = direction(t);
      gain_ = -slope(step, t);
      calm_ = gain_ <= negligible ? calm_ + 1 : 0;
      has_converged_ = calm_ == calm_iterations || gain_ <= noise_ + 1e-3 * negligible;
      is_done_ = has_converged_ || must_end;
      overshoot_ = 1;
      if (is_done_) return {};
    } else {
      gain_ *= shortening;
      has_converged_ = gain_ <= std::max(1e-2 * negligible, 1e-9 * least_);
      is_done_ = has_converged_ || must_end;
      step[step_slot(t - 1)] = overshoot_ * (is_done_ ? -1 : shortening - 1);
      overshoot_ = shortening / (shortening - 1);
    }
    slopes_[step_slot(t)] = slope(step, t);
    return step;
  }

 private:
  static constexpr int calm_iterations = 3;
  static constexpr double shortening = 0.3;

  Factors& products_at(Index t) { return products_[t % (memory + 1)]; }
  double slope(const Factors& step, Index t) {
    return std::inner_product(step.begin(), step.end(), products_at(t).begin(), 0.0);
  }
  double s_dot_g(Index a, Index b) { return a == b ? slopes_[step_slot(a)] : products_at(b)[step_slot(a)]; }
  double z_dot_g(Index a, Index b) { return products_at(std::max(a, b))[gradient_slot(std::min(a, b))]; }
  // `y_b = g_(b+1) - g_b`
  double s_dot_y(Index a, Index b) { return s_dot_g(a, b + 1) - s_dot_g(a, b); }
  double z_dot_y(Index a, Index b) { return z_dot_g(a, b + 1) - z_dot_g(a, b); }
  double y_dot_my(Index a, Index b) { return z_dot_y(a + 1, b) - z_dot_y(a, b); }

  /// The two-loop recursion, over the steps that met positive curvature.
  Factors direction(Index t) {
    std::array<Index, memory> pairs{};
    Index count = 0;
    for (Index a = t - 1; a >= std::max<Index>(t - memory, 0); --a) {
      if (s_dot_y(a, a) > 1e-4 * std::abs(s_dot_g(a, a)) && y_dot_my(a, a) > 0) pairs[count++] = a;
    }
    const double scale = count > 0 ? s_dot_y(pairs[0], pairs[0]) / y_dot_my(pairs[0], pairs[0]) : 1;
    Factors step{};
    step[gradient_slot(t)] = -scale;
    std::array<double, memory> alphas{};
    for (Index i = 0; i < count; ++i) {
      const Index a = pairs[i];
      double product = s_dot_g(a, t);
      for (Index j = 0; j < i; ++j) product -= alphas[j] * s_dot_y(a, pairs[j]);
      alphas[i] = product / s_dot_y(a, a);
      step[gradient_slot(a + 1)] += scale * alphas[i];
      step[gradient_slot(a)] -= scale * alphas[i];
    }
    for (Index i = count - 1; i >= 0; --i) {
      const Index a = pairs[i];
      double product = scale * z_dot_y(t, a);
      for (Index j = 0; j < count; ++j) product -= scale * alphas[j] * y_dot_my(pairs[j], a);
      for (Index j = i + 1; j < count; ++j) product -= step[step_slot(pairs[j])] * s_dot_y(pairs[j], a);
      step[step_slot(a)] = product / s_dot_y(a, a) - alphas[i];
    }
    if (slope(step, t) < 0) return step;
    // Rounding has spoilt the history.
    step = {};
    step[gradient_slot(t)] = -1;
    return step;
  }

  double tolerance_;
  double noise_;
  std::array<Factors, memory + 1> products_{};
  std::array<double, memory> slopes_{};
  double least_ = INFINITY;
  double gain_ = 0;       ///< What the slope promises for the point on trial.
  double overshoot_ = 1;  ///< From the best point to the one on trial, in units of the last step.
  int calm_ = 0;
  bool is_done_ = false;
  bool has_converged_ = false;
};

/// The device's part of an iteration.
class Stepper {
 public:
  explicit Stepper(const Batch& batch)
      : batch_(batch),
        grid_(batch.grid),
        multigrid_(grid_, batch.mesh,
                   [&](const View<float>& sinks) {
                     launch(batch.device, kernels::mesh_pin_diagonal, batch.pinned_nodes.shape(),
                            batch.steps(), batch.pinned_nodes, batch.pins, 1, sinks);
                   }),
        stiff_pins_(batch),
        storage_(zero_planes(batch.device, grid_, 2 * (basis_size + 2))),
        misses_(batch.device, {1, batch.pins.size(), 2}),
        factors_(batch.device, {1, grid_.nodes.z, basis_size}) {
    const Index rows = grid_.nodes.z * (basis_size + 1);
    Index length = grid_.stride / dialect::lbfgs_terms;
    parts_.emplace_back(batch.device, Shape{grid_.nodes.z, basis_size + 1, length});
    while (length > 1 && rows * length > most_downloaded) {
      length = divide_up(length, dialect::lbfgs_folded);
      parts_.emplace_back(batch.device, Shape{1, rows, length});
    }
  }

  /// For each mesh, the products of the basis with the gradient at point `t`, and then the energy.
  std::vector<double> measure(Index t) const {
    const Device& device = batch_.device;
    const dialect::MeshSteps n = batch_.steps();
    const View<float> gradient = vector(basis_size + 1);
    launch(device, kernels::mesh_rotate, grid_.sites, n, batch_.mesh, batch_.moves, batch_.rotations,
           vector(basis_size));
    launch(device, kernels::mesh_gradient, grid_.sites, n, batch_.mesh, batch_.moves, batch_.rotations,
           gradient);
    launch(device, kernels::mesh_pin_residuals, batch_.pins.shape(), n, batch_.pins, batch_.moves, 0,
           misses_);
    launch(device, kernels::mesh_pin_adjoint, batch_.pinned_nodes.shape(), n, batch_.pinned_nodes,
           batch_.pins, misses_, gradient, grid_.planes(storage_, 2 * basis_size + 1));
    multigrid_.apply(gradient, vector(gradient_slot(t)));
    stiff_pins_.correct(gradient, vector(gradient_slot(t)));
    const Index runs = grid_.sites.y % dialect::lbfgs_terms == 0 ? grid_.sites.y / dialect::lbfgs_terms : 1;
    const Index width = parts_[0].shape().x / runs;
    launch(device, kernels::lbfgs_products, {grid_.nodes.z, runs * (basis_size + 1), width}, runs, width,
           grid_.plane, vector(0), gradient, parts_[0]);
    for (std::size_t k = 1; k < parts_.size(); ++k) {
      launch(device, kernels::lbfgs_fold, parts_[k].shape(), parts_[k - 1], parts_[k - 1].shape().x,
             parts_[k].shape().x, parts_[k]);
    }
    const std::vector<float> parts = to_host(parts_.back());
    const Index length = parts_.back().shape().x;
    std::vector<double> sums(std::ssize(parts) / length);
    for (Index k = 0; k < std::ssize(sums); ++k)
      sums[k] = std::accumulate(parts.begin() + k * length, parts.begin() + (k + 1) * length, 0.0);
    return sums;
  }

  void step(Index t, const std::vector<float>& factors) const {
    upload(factors.data(), factors_);
    launch(batch_.device, kernels::lbfgs_step, grid_.sites, grid_.plane, factors_, vector(0), step_slot(t),
           batch_.moves);
  }

 private:
  static constexpr Index most_downloaded = 10'000;

  View<float> vector(Index slot) const { return grid_.planes(storage_, 2 * slot); }

  const Batch& batch_;
  Grid grid_;
  Multigrid multigrid_;
  StiffPins stiff_pins_;
  Array<float> storage_;
  Array<float> misses_;
  Array<float> factors_;
  std::vector<Array<float>> parts_;
};

}  // namespace

Outcome solve_by_lbfgs(const Batch& batch, Index iterations, double tolerance, Monitor& monitor) {
  const Index meshes = batch.grid.nodes.z;
  const Stepper stepper(batch);
  std::vector<Search> searches;
  searches.reserve(meshes);
  for (const double noise : batch.noise) searches.emplace_back(tolerance, noise);
  Outcome outcome{std::vector<double>(meshes)};
  std::vector<float> factors(meshes * basis_size);
  double first_energy = 0;
  bool is_stopped = false;

  for (Index t = 0;; ++t) {
    monitor.check();
    const std::vector<double> sums = stepper.measure(t);
    for (Index mesh = 0; mesh < meshes; ++mesh)
      outcome.energies[mesh] = sums[mesh * (basis_size + 1) + basis_size];
    if (std::ranges::all_of(searches, &Search::is_done)) break;
    const double energy = std::reduce(outcome.energies.begin(), outcome.energies.end());
    if (t == 0) {
      first_energy = energy;
    } else {
      monitor.iteration(t, std::sqrt(energy / first_energy));
      is_stopped = monitor.satisfied();
    }
    outcome.iterations = t;
    for_each_part(batch.device, meshes, search_cost, [&](Index mesh) {
      Factors products;
      std::copy_n(&sums[mesh * (basis_size + 1)], basis_size, products.begin());
      const Factors step =
          searches[mesh].advance(t, outcome.energies[mesh], products, is_stopped || t == iterations);
      std::ranges::transform(step, &factors[mesh * basis_size],
                             [](double x) { return static_cast<float>(x); });
    });
    if (std::ranges::none_of(factors, std::identity())) break;
    stepper.step(t, factors);
  }

  if (!std::ranges::all_of(searches, &Search::has_converged))
    outcome.stop_reason = is_stopped ? StopReason::stopped : StopReason::iteration_limit;
  launch(batch.device, kernels::mesh_angles, batch.grid.sites, batch.steps(), batch.rotations, batch.angles);
  return outcome;
}

}  // namespace tomolith::arap
