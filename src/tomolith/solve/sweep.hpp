#pragma once

#include <algorithm>
#include <optional>

#include "tomolith/linalg/operator.hpp"

namespace tomolith {

/// A problem dealt into ordered subsets, with what the methods that sweep through them share.
template <class T>
class Subsets {
 public:
  /// Throws for a complex operator.
  Subsets(const BasicOperator<T>& a, const Input<T>& b, std::optional<Index> count);

  Index size() const { return std::ssize(parts_); }
  const BasicOperator<T>& rows(Index s) const { return *parts_[s].rows; }
  const Vector<const T>& data(Index s) const { return parts_[s].data; }
  /// Uninitialised, of the subset's range. Subsets of one shape share it.
  const Vector<T>& scratch(Index s) const { return parts_[s].scratch; }

  /// `1 / (A_s 1)` and `1 / (A_s^T 1)`, and 0 where a sum is negligible. Index them with `repeated_index`.
  Vector<T> row_weights(Index s);
  Vector<T> column_weights(Index s);

  /// One SART pass: for each subset, `x += relaxation C A_s^T R (b_s - A_s x)`. `correction` is scratch like
  /// `x`. Returns the norm of the residuals met on the way.
  double sweep(const Vector<T>& x, const Vector<T>& correction, double relaxation, bool nonneg);

 private:
  struct Part {
    std::shared_ptr<const BasicOperator<T>> rows;
    Vector<const T> data;
    Vector<T> scratch;
    Vector<T> row_weights;
    Vector<T> column_weights;
  };

  std::vector<Part> parts_;
  Index spare_volumes_;
};

inline constexpr Index default_subsets = 16;

/// `chosen`, or else the default or as many as there can be.
template <class T>
Index subset_count(const BasicOperator<T>& a, std::optional<Index> chosen) {
  return chosen.value_or(std::min(default_subsets, a.most_subsets()));
}
/// Up to this many subsets keep their column weights, as far as there is room. The others recompute them.
inline constexpr Index most_kept_weights = 32;

}  // namespace tomolith
