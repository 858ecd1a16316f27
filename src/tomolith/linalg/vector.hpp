#pragma once

#include <cmath>
#include <memory>
#include <type_traits>

#include "tomolith/compute/elementwise.hpp"
#include "tomolith/compute/launch.hpp"

namespace tomolith {

/// What solvers compute on. They reach its elements only through `map` and the reductions, so they do not
/// depend on where those lie; here that is one block on one device. Copies share the elements.
template <class T>
class Vector {
 public:
  Vector() = default;
  /// Owns new, uninitialised elements.
  Vector(const Device& device, Shape shape) : Vector(std::make_shared<Array<T>>(device, shape)) {}
  /// Borrows the caller's.
  template <class U>
    requires std::is_convertible_v<View<U>, View<T>>
  Vector(const View<U>& view) : block_(view) {}
  template <class U>
    requires std::is_same_v<const U, T>
  Vector(const Vector<U>& other) : block_(other.block_), owner_(other.owner_) {}

  Shape shape() const { return block_.shape(); }
  const Device& device() const { return block_.device(); }
  /// For operators, and for whoever takes the result.
  const View<T>& block() const { return block_; }

 private:
  friend class Vector<const T>;
  explicit Vector(const std::shared_ptr<Array<T>>& array) : block_(*array), owner_(array) {}

  View<T> block_;
  std::shared_ptr<void> owner_;
};

namespace detail {

template <class T>
const T& block_of(const T& value) {
  return value;
}
template <class T>
const View<T>& block_of(const Vector<T>& vector) {
  return vector.block();
}

}  // namespace detail

/// Runs an element kernel over the sites of `first`, and returns its sum if it has one.
template <class Signature, class T, class... Rest>
auto map(const Kernel<Signature>& kernel, const Vector<T>& first, const Rest&... rest) {
  return launch(first.device(), kernel, first.shape(), first.block(), detail::block_of(rest)...);
}

inline Vector<float> filled(const Device& device, Shape shape, float value) {
  const Vector<float> vector(device, shape);
  fill(vector.block(), value);
  return vector;
}

inline double mean(const Vector<const float>& x) {
  return sum(x.block()) / static_cast<double>(x.shape().size());
}
inline double norm(const Vector<const float>& x) { return std::sqrt(dot(x.block(), x.block())); }
inline void check_finite(const char* what, const Vector<const float>& x) { require_finite(what, x.block()); }

}  // namespace tomolith
