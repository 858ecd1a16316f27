#include "tomolith/linalg/operator.hpp"

namespace tomolith {
namespace {

void require_fit(const Operator& a, const Vector<const float>& x, const Vector<const float>& y) {
  require_shape("the volume", x.shape(), a.domain());
  require_shape("the data", y.shape(), a.range());
  require_device(x.device(), a.device());
  require_device(y.device(), a.device());
}

}  // namespace

void Operator::apply(const Vector<const float>& x, const Vector<float>& y) const {
  require_fit(*this, x, y);
  multiply(x, y);
}

void Operator::adjoint(const Vector<const float>& y, const Vector<float>& x) const {
  require_fit(*this, x, y);
  multiply_adjoint(y, x);
}

Vector<float> Operator::row_sums() const {
  const Vector<float> sums(device_, range_);
  apply(filled(device_, domain_, 1), sums);
  return sums;
}

Vector<float> Operator::column_sums() const {
  const Vector<float> sums(device_, domain_);
  adjoint(filled(device_, range_, 1), sums);
  return sums;
}

}  // namespace tomolith
