#pragma once

#include "tomolith/linalg/operator.hpp"

namespace tomolith {

/// An operator made of the caller's two functions.
template <class T>
class CallbackOperator final : public BasicOperator<T> {
 public:
  /// Fills all of `out`. Both views lie on the operator's device, and work on `in` may still be queued there:
  /// a function that uses another queue calls `finish()` first, and waits for its own work before it returns.
  using Product = std::function<void(const View<const T>& in, const View<T>& out)>;

  CallbackOperator(Device device, Shape domain, Shape range, Product apply, Product adjoint,
                   bool is_complex = false)
      : BasicOperator<T>(std::move(device), domain, range, is_complex),
        apply_(std::move(apply)),
        adjoint_(std::move(adjoint)) {}

 private:
  void multiply(const Vector<const T>& x, const Vector<T>& y) const override { apply_(x.block(), y.block()); }
  void multiply_adjoint(const Vector<const T>& y, const Vector<T>& x) const override {
    adjoint_(y.block(), x.block());
  }

  Product apply_;
  Product adjoint_;
};

}  // namespace tomolith
