#include "tomolith/solve/tval3.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/linalg/map.hpp"
#include "tomolith/solve/progress.hpp"
#include "tomolith/solve/tval3.kernel.hpp"

namespace tomolith {
namespace {

// Zhang and Hager's line search, with the published constants.
constexpr int most_trials = 6;
constexpr double retreat = 0.6;
constexpr double sufficient_share = 1e-5;
constexpr double first_memory = 0.9995;
constexpr double memory_decay = 0.9;

/// The largest singular value, by power iteration in `x` and `y`. It only sets a scale, so it may be rough.
template <class T>
double estimate_norm(const BasicOperator<T>& a, const Vector<T>& x, const Vector<T>& y) {
  map(kernels::tval3_scatter<T>, x, x.shape(), Corner{});
  double length = norm(x);
  for (int k = 0; k < 30 && length > 0; ++k) {
    Interruptible::monitor().check();
    combine(x, 1 / length, x, 0, x);
    a.apply(x, y);
    a.adjoint(y, x);
    const double before = std::exchange(length, norm(x));
    if (k > 0 && length < 1.001 * before) break;
  }
  return std::sqrt(length);
}

/// The diagonal of the box that holds the real or complex values, or their magnitude if they are all equal.
template <class T>
double data_range(const Vector<const T>& b, int parts) {
  const Shape shape = b.local().shape();
  const Array<T> frame(b.device(), {1, shape.y, shape.x});
  std::vector<T> values(frame.size());
  std::array<double, 2> low{};
  std::array<double, 2> high{};
  for (int part = 0; part < parts; ++part) low[part] = INFINITY, high[part] = -INFINITY;
  for (Index z = 0; z < shape.z; ++z) {
    b.local().read(z, 0, frame);
    download(frame, values.data());
    for (int part = 0; part < parts; ++part) {
      for (Index i = part; i < frame.size(); i += parts) {
        low[part] = std::min<double>(low[part], values[i]);
        high[part] = std::max<double>(high[part], values[i]);
      }
    }
  }
  for (int part = 0; part < parts; ++part) {
    low[part] = std::ranges::min(ranks_of(b).gather(low[part]));
    high[part] = std::ranges::max(ranks_of(b).gather(high[part]));
  }
  return low == high ? std::hypot(high[0], high[1]) : std::hypot(high[0] - low[0], high[1] - low[1]);
}

/// The augmented Lagrangian, less the terms that depend only on the multipliers:
///
///     L = sum |w| + beta/2 |D u - w - nu/beta|^2 + mu/2 |A u - b - lambda/mu|^2
///
/// `w` is always the best for `u`, so it is not stored. The published scaling is put on `beta` and `mu`, and
/// `u` keeps the caller's unit.
template <class T>
class Tval3 {
 public:
  Tval3(const BasicOperator<T>& a, const Input<T>& b, const Vector<T>& u, const Tval3Options& options)
      : a_(a), b_(b), u_(u), options_(options) {}

  void keep_in(Progress<T>& progress) {
    progress.keep(state_, nu_[0], nu_[1], nu_[2], z_[0], z_[1], z_[2], gradient_, p_, round_start_, misfit_,
                  shift_);
  }

  /// Returns false, with `u = 0`, if `A` or `b` is zero.
  bool start() {
    const double sigma = estimate_norm(a_, scratch_, projected_);
    const double range = data_range(b_, parts_);
    if (sigma == 0 || range == 0) {
      fill(u_, 0);
      return false;
    }
    state_ = {.beta_unit = sigma / range,
              .mu_unit = 1 / (sigma * range),
              .beta = options_.beta0.value_or(options_.beta),
              .mu = options_.mu0.value_or(options_.mu)};
    state_.tau = 1 / beta();
    const bool is_published = norm(u_) == 0;
    if (is_published) a_.adjoint(b_, u_);
    map(kernels::tval3_project<T>, u_, is_published ? 1 / (sigma * sigma) : 1, least_, imaginary_);
    a_.apply(u_, misfit_);
    combine(misfit_, 1, misfit_, -1, b_);
    for (const Vector<T>& vector : {nu_[0], nu_[1], nu_[2], gradient_, p_}) fill(vector, 0);
    if (is_equality_) fill(shift_, 0);
    begin_round();
    return true;
  }

  /// Takes one step, and ends the round if that was small. Returns `|A u - b|`.
  double step() {
    a_.adjoint(misfit_, scratch_);
    const double bend = map(kernels::tval3_gradient<T>, gradient_, z_[0], z_[1], z_[2], mu(), scratch_, p_,
                            parts_, neighbours_);
    // Barzilai and Borwein's s.s / s.y, where s = share p.
    const bool has_length = state_.steps > 0 && state_.share > 0 && bend > 0;
    if (has_length) state_.tau = state_.share * state_.p_squares / bend;
    state_.p_squares = map(kernels::tval3_direction<T>, p_, u_, gradient_, state_.tau, least_, imaginary_);
    a_.apply(p_, projected_);

    const Trial trial = has_length ? search() : evaluate(safe_share());
    combine(u_, 1, u_, trial.share, p_);
    combine(misfit_, 1, misfit_, trial.share, projected_);
    state_.share = trial.share;
    const double remembered = state_.memory * state_.count;
    state_.count = remembered + 1;
    state_.reference = (remembered * state_.reference + trial.value) / state_.count;

    const double residual =
        std::sqrt(is_equality_ ? map(kernels::tval3_squares<T>, misfit_, 1, shift_) : trial.misfit_squares);
    const bool is_small = is_small_step(trial.share * std::sqrt(state_.p_squares));
    if (++state_.steps > 1 && is_small) end_round();
    return residual;
  }

  bool has_rounds_left() const { return state_.rounds < options_.rounds; }
  bool has_converged() const { return has_converged_; }
  double distance_to(const Input<T>& other) const {
    return std::sqrt(map(kernels::tval3_squares<T>, u_, -1, other));
  }
  const Vector<T>& range_scratch() const { return projected_; }

 private:
  struct State {
    double beta_unit = 0;
    double mu_unit = 0;
    double beta = 0;
    double mu = 0;
    double tau = 0;
    double share = 0;  ///< Of `p` in the last step.
    double p_squares = 0;
    double reference = 0;          ///< The paper's C,
    double count = 0;              ///< Q
    double memory = first_memory;  ///< and eta.
    double norm_bound = 0;         ///< At least `|u|`.
    Index steps = 0;               ///< In this round.
    Index rounds = 0;
  };

  struct Trial {
    double share;
    double value;
    double misfit_squares;
  };

  double beta() const { return state_.beta * state_.beta_unit; }
  double mu() const { return state_.mu * state_.mu_unit; }

  /// `L` at `u + share p`, for which it leaves `z`. Both terms are linear in the share, so this takes no
  /// product.
  Trial evaluate(double share) const {
    const auto& shrink = parts_ == 2 ? kernels::tval3_shrink_complex<T> : kernels::tval3_shrink<T>;
    const double variation = map(shrink, z_[0], z_[1], z_[2], nu_[0], nu_[1], nu_[2], u_, p_, share, beta(),
                                 options_.tv_norm == TvNorm::isotropic, neighbours_);
    const double squares = map(kernels::tval3_squares<T>, misfit_, share, share != 0 ? projected_ : misfit_);
    return {share, variation / beta() + mu() / 2 * squares, squares};
  }

  /// The minimum along `p` with `w` held, which cannot raise `L`. Without a bound, this is the published
  /// first step.
  double safe_share() const {
    const double curvature = beta() * map(kernels::tval3_roughness<T>, p_, parts_, neighbours_) +
                             mu() * dot(projected_, projected_);
    const double share = curvature != 0 ? -dot(gradient_, p_) / curvature : 0;
    return options_.nonneg ? std::min(share, 1.0) : share;
  }

  Trial search() {
    const double decrease = sufficient_share * state_.p_squares / state_.tau;
    for (int k = 0; k < most_trials; ++k) {
      const Trial trial = evaluate(std::pow(retreat, k));
      if (trial.value <= state_.reference - trial.share * decrease) return trial;
    }
    state_.memory *= memory_decay;
    return evaluate(safe_share());
  }

  /// Most steps are too long even against a bound on `|u|`, which saves a pass and a wait.
  bool is_small_step(double length) {
    state_.norm_bound += length;
    if (length > options_.inner_tolerance * state_.norm_bound) return false;
    state_.norm_bound = norm(u_);
    return length <= options_.inner_tolerance * state_.norm_bound;
  }

  void begin_round() {
    copy(u_, round_start_);
    state_.norm_bound = norm(u_);
    state_.reference = evaluate(0).value;
    state_.count = 1;
    state_.steps = 0;
  }

  /// A round may stand still short of the answer, while `lambda` or `mu` is too small to move it.
  bool honours_data(double tolerance) const {
    if (!is_equality_) return state_.mu == options_.mu;
    a_.apply(u_, projected_);
    return std::sqrt(map(kernels::tval3_squares<T>, projected_, -1, b_)) <= tolerance * norm(b_);
  }

  void end_round() {
    ++state_.rounds;
    const double tolerance = options_.tolerance.value_or(1e-6);
    has_converged_ = distance_to(round_start_) <= tolerance * state_.norm_bound && honours_data(tolerance);
    if (has_converged_ || !has_rounds_left()) return;

    const double old_mu = std::exchange(state_.mu, std::min(2 * state_.mu, options_.mu));
    state_.beta = std::min(2 * state_.beta, options_.beta);
    // nu -= beta (D u - w)
    for (int axis = 0; axis < 3; ++axis) combine(nu_[axis], -1, z_[axis], 0, z_[axis]);
    if (is_equality_) {
      // lambda -= mu (A u - b)
      combine(projected_, 1, misfit_, 1, shift_);
      combine(shift_, -old_mu / state_.mu, misfit_, 0, misfit_);
      combine(misfit_, 1, projected_, -1, shift_);
    }
    begin_round();
  }

  const BasicOperator<T>& a_;
  Vector<const T> b_;
  Vector<T> u_;
  const Tval3Options& options_;
  bool is_equality_ = options_.model != Tval3Model::l2;
  int parts_ = a_.is_complex() ? 2 : 1;
  int imaginary_ = a_.is_complex() && (options_.real_result || options_.nonneg) ? 1 : 0;
  double least_ = options_.nonneg ? 0 : -INFINITY;
  Neighbours neighbours_{options_.periodic};

  std::array<Vector<T>, 3> nu_{u_.like(), u_.like(), u_.like()};
  std::array<Vector<T>, 3> z_{u_.like(), u_.like(), u_.like()};  ///< `beta (D u - w) - nu`
  Vector<T> gradient_ = u_.like();
  Vector<T> p_ = u_.like();  ///< From `u` to the trial.
  Vector<T> round_start_ = u_.like();
  Vector<T> scratch_ = u_.like();
  Vector<T> misfit_ = b_.like();                              ///< `A u - b - lambda/mu`
  Vector<T> shift_ = is_equality_ ? b_.like() : Vector<T>();  ///< `lambda/mu`
  Vector<T> projected_ = b_.like();                           ///< `A p`
  State state_;
  bool has_converged_ = false;
};

void require_growth(const char* name, std::optional<double> first, double last) {
  if (first > last) throw InputError(fmt::format("--{0}0: {1} is above --{0}, {2}", name, *first, last));
}

}  // namespace

void Tval3Options::declare(Options& options) {
  declare_iterations(options, iterations);
  declare_tolerance(options, tolerance);
  declare_nonneg(options, nonneg);
  declare_tv_norm(options, tv_norm);
  options.group("TVAL3");
  options.add("model", model,
              codec::choice<Tval3Model>({{"equality", Tval3Model::equality}, {"l2", Tval3Model::l2}}),
              "Fit the data exactly, or weigh the residual by mu (default: equality, but l2 for a scan)");
  options.add("mu", mu, codec::positive(), "The weight of the residual; lower it for noisier data");
  options.add("mu0", mu0, codec::positive(), "The first round's mu, which then doubles (default: mu)");
  options.add("beta", beta, codec::positive(),
              "The penalty that ties the shrunk differences to the volume's");
  options.add("beta0", beta0, codec::positive(),
              "The first round's beta, which then doubles (default: beta)");
  options.add("rounds", rounds, codec::integer(1, 10'000'000),
              "The most rounds, between which the multipliers change");
  options.add("inner-tolerance", inner_tolerance, codec::real(0, 1),
              "A step with a relative change under this ends the round");
  options.add("periodic", periodic, codec::flag(), "Take opposite faces of the volume as neighbours");
  options.add("real-result", real_result, codec::flag(), "Seek a real volume for complex data");
}

template <class T>
Summary tval3(const BasicOperator<T>& a, const Input<T>& b, const std::type_identity_t<Vector<T>>& x,
              const Tval3Options& options, Monitor& monitor, const Input<T>& truth) {
  Progress<T> progress(a, b, x, validated(options).iterations.value_or(1025), monitor);
  require_growth("mu", options.mu0, options.mu);
  require_growth("beta", options.beta0, options.beta);
  const bool has_truth = truth.shape().size() > 0;
  if (has_truth) {
    require_shape("the true volume", truth.shape(), x.shape());
    check_finite("the true volume", truth);
  }
  const double truth_norm = has_truth ? norm(truth) : 0;

  Tval3<T> solver(a, b, x, options);
  const auto record = [&](double residual, bool converged) {
    if (has_truth) progress.record_error(solver.distance_to(truth) / (truth_norm > 0 ? truth_norm : 1));
    progress.record(residual, converged);
  };
  solver.keep_in(progress);
  if (!progress.resume() && !solver.start()) record(progress.data_norm(), true);
  while (progress.running() && solver.has_rounds_left()) {
    const double residual = solver.step();
    record(residual, solver.has_converged());
  }
  return progress.finish(solver.range_scratch());
}

template Summary tval3(const BasicOperator<float>&, const Input<float>&, const Vector<float>&,
                       const Tval3Options&, Monitor&, const Input<float>&);
template Summary tval3(const BasicOperator<double>&, const Input<double>&, const Vector<double>&,
                       const Tval3Options&, Monitor&, const Input<double>&);

}  // namespace tomolith
