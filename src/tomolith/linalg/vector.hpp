#pragma once

#include <memory>
#include <type_traits>

#include "tomolith/linalg/spill.hpp"

namespace tomolith {

/// What solvers compute on, in float or double. They reach its elements only through `map` and the functions
/// below, so they work alike on a vector that lies on the device and on one that is spilled and passes
/// through the device in pieces. Copies share the elements.
template <class T>
class Vector {
 public:
  using Value = std::remove_const_t<T>;

  Vector() = default;
  /// Owns new, uninitialised elements: on the device or, given a `spill`, there.
  Vector(const Device& device, Shape shape, std::shared_ptr<const Spill> spill = nullptr);
  /// Borrows the caller's.
  template <class U>
    requires std::is_convertible_v<View<U>, View<T>>
  Vector(const View<U>& view) : block_(view) {}
  template <class U>
    requires std::is_same_v<const U, T>
  Vector(const Vector<U>& other)
      : block_(other.block_), owner_(other.owner_), spill_(other.spill_), store_(other.store_) {}

  Shape shape() const { return block_.shape(); }
  const Device& device() const { return block_.device(); }

  /// A new, uninitialised vector that lies where this one does. This is how solvers allocate.
  Vector<Value> like(Shape shape) const { return {device(), shape, spill_}; }
  Vector<Value> like() const { return like(shape()); }

  // The rest is for operators, and for whoever fills a vector or takes the result.

  /// Null for a vector on the device.
  const std::shared_ptr<const Spill>& spill() const { return spill_; }
  /// Throws for a spilled vector.
  const View<T>& block() const;
  /// Copy the whole rows that `part` spans from frame `z` and row `y`, wherever the vector lies.
  void read(Index z, Index y, const View<Value>& part) const;
  void write(Index z, Index y, const View<const Value>& part) const
    requires(!std::is_const_v<T>);

 private:
  friend class Vector<const T>;

  View<T> block_;
  std::shared_ptr<void> owner_;
  std::shared_ptr<const Spill> spill_;
  std::shared_ptr<Store> store_;
};

/// A parameter that takes any vector of `T` without deducing `T` from it.
template <class T>
using Input = std::type_identity_t<Vector<const std::remove_const_t<T>>>;

template <class T>
void fill(const Vector<T>& x, double value);
template <class T>
void copy(const Input<T>& from, const Vector<T>& to);
/// `out = a x + b y`. `out` may be `x` or `y`.
template <class T>
void combine(const Vector<T>& out, double a, const Input<T>& x, double b, const Input<T>& y);

// Reductions add in double.
template <class T>
double mean(const Vector<T>& x);
template <class T>
double dot(const Vector<T>& x, const Input<T>& y);
template <class T>
double norm(const Vector<T>& x);
template <class T>
Index count_not_finite(const Vector<T>& x);
/// Throws, naming `what` and the count, if `x` holds NaN or infinity.
template <class T>
void check_finite(const char* what, const Vector<T>& x);

template <class T>
Vector<T> filled(const Vector<T>& x, double value) {
  fill(x, value);
  return x;
}

inline Vector<float> filled(const Device& device, Shape shape, float value) {
  return filled(Vector<float>(device, shape), value);
}

}  // namespace tomolith
