#pragma once

#include <array>

#include "tomolith/core/monitor.hpp"
#include "tomolith/linalg/operator.hpp"

namespace tomolith {

/// Measures the sizes in a weighted least-squares problem from which `tv` takes its defaults and its steps.
/// Each follows the units of the data, the weights and the operator.
template <class T>
struct TvScales {
  const BasicOperator<T>& a;
  Vector<const T> b;
  Vector<const T> weights;           ///< Empty if all are 1.
  std::array<Vector<T>, 2> volumes;  ///< Scratch.
  std::array<Vector<T>, 2> data;     ///< Scratch.

  /// The square of the mean root of the weights above 0. Throws for any that are negative or not finite.
  double usual_weight() const;
  /// `|A|^2`, a little too low.
  double squared_norm() const;
  /// `b` with 0 in the rows of no weight, which may hold anything. It lies in `data[0]`.
  Vector<T> used_data() const;
  /// The weight of the total variation that suits the noise. `monitor` is told how it was found.
  double default_weight(const Hints<T>& hints, Monitor& monitor) const;

 private:
  void whiten(const Vector<T>& y) const;
  Vector<T> probe() const;
  double unexplained(const Vector<T>& residual) const;
};

}  // namespace tomolith
