#pragma once

#include <memory>
#include <type_traits>

#include "tomolith/linalg/share.hpp"
#include "tomolith/linalg/spill.hpp"

namespace tomolith {

/// What solvers compute on, in float or double. They reach its elements only through `map` and the functions
/// below, so they work alike on a vector that lies on the device, one that is spilled and passes through the
/// device in pieces, and one of which each rank holds a part. Copies share the elements.
template <class T>
class Vector {
 public:
  using Value = std::remove_const_t<T>;

  Vector() = default;
  /// Owns new, uninitialised elements: on the device or, given a `spill`, there. Given a `share` of `shape`,
  /// it owns only this rank's.
  Vector(const Device& device, Shape shape, std::shared_ptr<const Spill> spill = nullptr,
         std::shared_ptr<const Share> share = nullptr);
  /// Borrows the caller's.
  template <class U>
    requires std::is_convertible_v<View<U>, View<T>>
  Vector(const View<U>& view) : block_(view) {}
  template <class U>
    requires std::is_same_v<const U, T>
  Vector(const Vector<U>& other)
      : block_(other.block_),
        owner_(other.owner_),
        spill_(other.spill_),
        store_(other.store_),
        first_stored_(other.first_stored_),
        share_(other.share_) {}

  /// Of the whole, over all ranks.
  Shape shape() const { return share_ ? share_->whole : block_.shape(); }
  const Device& device() const { return block_.device(); }

  /// A new, uninitialised vector that lies where this one does. This is how solvers allocate.
  Vector<Value> like() const { return {device(), shape(), spill_, share_}; }

  // The rest is for operators, and for whoever fills a vector or takes the result.

  /// Like `like()`, but of another shape and this rank's alone.
  Vector<Value> like(Shape shape) const { return {device(), shape, spill_}; }
  /// Null for a vector on the device.
  const std::shared_ptr<const Spill>& spill() const { return spill_; }
  /// Null for a vector that one rank holds whole.
  const std::shared_ptr<const Share>& share() const { return share_; }
  /// The same elements as this rank's part of another share, or of none.
  Vector shared_as(std::shared_ptr<const Share> share) const;
  Vector local() const { return shared_as(nullptr); }
  /// Some of this rank's frames.
  Vector frames(Index first, Index count) const;
  /// The same elements for another queue of their device.
  Vector on(const Device& queue) const;
  /// Throws for a vector that is spilled or shared.
  const View<T>& block() const;

  // These take the whole rows that `part` spans from frame `z` and row `y`, wherever the vector lies. On a
  // shared vector, `read` and `add` are collective, and each rank names the rows that it wants, or none.
  // `write` changes only those that this rank holds.
  void read(Index z, Index y, const View<Value>& part) const;
  void write(Index z, Index y, const View<const Value>& part) const
    requires(!std::is_const_v<T>);
  void add(Index z, Index y, const View<const Value>& part) const
    requires(!std::is_const_v<T>);

 private:
  friend class Vector<const T>;

  View<T> block_;
  std::shared_ptr<void> owner_;
  std::shared_ptr<const Spill> spill_;
  std::shared_ptr<Store> store_;
  Index first_stored_ = 0;  ///< The store's frame that is this vector's first.
  std::shared_ptr<const Share> share_;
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

// Reductions add in double, and give all ranks the same.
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
