#pragma once

#include <functional>
#include <type_traits>
#include <vector>

#include "tomolith/core/monitor.hpp"
#include "tomolith/linalg/operator.hpp"
#include "tomolith/solve/summary.hpp"

namespace tomolith {

/// What all solvers do besides their mathematics: check the problem, count and report iterations, save and
/// resume their state, and fall back to the best iterate if they diverge.
///
///     Progress progress(a, b, x, iterations, monitor);
///     progress.keep(direction, rho);
///     if (!progress.resume()) { ...start direction and rho... }
///     while (progress.running()) {
///       ...one iteration...
///       progress.record(residual_norm, is_converged);
///     }
///     return progress.finish();
template <class T>
class Progress {
 public:
  /// Throws for shapes that do not fit `a`, and for `b` or `x` that are not finite.
  Progress(const BasicOperator<T>& a, const Input<T>& b, const Vector<T>& x, Index iterations,
           Monitor& monitor);

  /// Names the vectors and plain values, besides `x`, that the next iteration depends on. They must outlive
  /// this.
  template <class... State>
  void keep(State&... state) {
    (keep_one(state), ...);
  }
  /// Loads `x` and all that is kept, if the monitor's checkpoint holds them.
  bool resume();

  /// Throws `Cancelled` if the monitor asks.
  bool running() const;
  /// The iterations done.
  Index iteration() const { return std::ssize(summary_.residuals); }
  double data_norm() const { return summary_.data_norm; }

  /// Ends an iteration. `residual` is `|b - A x|`, or an estimate met on the way.
  void record(double residual, bool converged = false);
  /// Adds to the summary's `errors`, before `record`.
  void record_error(double error) { summary_.errors.push_back(error); }

  /// Measures the result's true residual, in `scratch` of the range's shape, or in a vector of its own.
  Summary finish(const Vector<T>& scratch = {});

 private:
  using Transfer = std::function<void(void*, Index)>;

  template <class State>
  void keep_one(State& state) {
    if constexpr (std::is_trivially_copyable_v<State>) {
      parts_.emplace_back(
          [&state](const Transfer& transfer, bool /*saving*/) { transfer(&state, sizeof state); });
    } else {
      parts_.emplace_back(
          [&state](const Transfer& transfer, bool saving) { move_vector(state, transfer, saving); });
    }
  }
  static void move_vector(const Vector<T>& vector, const Transfer& transfer, bool saving);
  void move_state(const Transfer& transfer, bool saving);

  const BasicOperator<T>& a_;
  Vector<const T> b_;
  Vector<T> x_;
  Vector<T> best_;
  double least_residual_;
  Index iterations_;
  Monitor& monitor_;
  Interruptible scope_;
  Summary summary_;
  std::vector<std::function<void(const Transfer&, bool)>> parts_;
};

}  // namespace tomolith
