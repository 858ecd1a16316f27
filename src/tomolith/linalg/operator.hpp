#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <vector>

#include "tomolith/linalg/hints.hpp"
#include "tomolith/linalg/vector.hpp"

namespace tomolith {

/// A linear map between vectors of float or double. One thread at a time may use it.
///
/// A complex vector is a real one with the two parts of each element side by side, so twice as long in `x`.
/// The adjoint of a complex operator is then its conjugate transpose.
template <class T>
class BasicOperator {
 public:
  /// Some of the rows.
  struct Subset {
    std::shared_ptr<const BasicOperator> rows;
    /// Their entries of a vector in the whole range, which lie where that does.
    std::function<Vector<const T>(const Vector<const T>&)> take;
  };

  BasicOperator(Device device, Shape domain, Shape range, bool is_complex = false)
      : device_(std::move(device)), domain_(domain), range_(range), is_complex_(is_complex) {}
  virtual ~BasicOperator() = default;

  const Device& device() const { return device_; }
  Shape domain() const { return domain_; }
  Shape range() const { return range_; }
  bool is_complex() const { return is_complex_; }

  /// `y = A x`
  void apply(const Vector<const T>& x, const Vector<T>& y) const;
  /// `x = A^T y`
  void adjoint(const Vector<const T>& y, const Vector<T>& x) const;

  /// Gives the frames of a vector in the domain that belong to a piece.
  using Cut = std::function<Vector<T>(const Vector<T>&)>;
  using PieceUse = std::function<void(const Vector<T>& piece, const Cut& cut)>;
  /// Hands `A^T y` to `use` in one or more pieces, which saves a spilled problem from storing it. `scratch`
  /// is like `x`. `use` may run on another thread, and must make no collective call.
  virtual void use_adjoint(const Vector<const T>& y, const Vector<T>& scratch, const PieceUse& use) const;

  /// New, uninitialised vectors that lie where this operator needs them.
  virtual Vector<T> new_volume() const { return {device_, domain_}; }
  virtual Vector<T> new_data() const { return {device_, range_}; }
  /// How many more volumes a solver may keep to save products.
  virtual Index spare_volumes() const { return std::numeric_limits<Index>::max(); }

  /// `A 1` and `A^T 1`. An axis other than `x` along which the sums do not change may have length 1.
  virtual Vector<T> row_sums() const;
  virtual Vector<T> column_sums() const;

  /// They last as long as this operator. `spill` is that of the vectors that they will be given.
  virtual Hints<T> hints(const Spill* /*spill*/) const { return {}; }

  /// The most subsets that the rows can be dealt into.
  virtual Index most_subsets() const { return 1; }
  /// `count` subsets, in the order in which a solver converges soonest. They last as long as this operator.
  std::vector<Subset> split(Index count) const;

 private:
  virtual void multiply(const Vector<const T>& x, const Vector<T>& y) const = 0;
  virtual void multiply_adjoint(const Vector<const T>& y, const Vector<T>& x) const = 0;
  /// For a `count` from 2 to `most_subsets()`.
  virtual std::vector<Subset> deal(Index /*count*/) const { return {}; }

  Device device_;
  Shape domain_;
  Shape range_;
  bool is_complex_;
};

using Operator = BasicOperator<float>;

}  // namespace tomolith
